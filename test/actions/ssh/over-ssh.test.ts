import { afterAll, beforeAll, describe } from "vitest";
import { hasAnsible } from "../../support/needs.ts";
import { hasTestbed } from "../../support/testbed.ts";
import { checks } from "./checks.ts";
import { commands } from "./commands.ts";
import { logins } from "./logins.ts";
import { manyHosts } from "./many-hosts.ts";
import { onKubernetes } from "./on-kubernetes.ts";
import { pins } from "./pins.ts";
import { CARELESS_PLAYBOOK, type Site, startSite } from "./site.ts";

describe.skipIf(!hasTestbed || !hasAnsible).concurrent("over SSH", () => {
  let site: Site;
  beforeAll(async () => {
    site = await startSite();
    await site.rig.configMap("playbooks", CARELESS_PLAYBOOK);
  });
  afterAll(() => site.stop());

  for (const suite of [onKubernetes, commands, pins, logins, checks, manyHosts]) suite(() => site);
});
