import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { hasAnsible } from "../../support/needs.ts";
import { type Rig, shell, startRig } from "../../support/rig.ts";
import { hasTestbed, kubectl } from "../../support/testbed.ts";

const PLAYBOOK = `
- hosts: host1
  gather_facts: false
  tasks:
    - debug: {msg: "forks={{ ansible_forks }}"}
`;

async function startWith(runner: "local" | "kubernetes") {
  const rig = await startRig(runner);
  await rig.configMap("playbooks", { "forks.yml": PLAYBOOK });
  return rig;
}

async function forksOf(rig: Rig, name: string, hosts: number, more = {}) {
  await rig.cluster(name, { inventory: `host[1:${hosts}]` });
  const source = { actionSource: "configmap", actionSourceRef: { name: "playbooks" } };
  const status = await rig.run(name, {
    cluster: name,
    actionType: "playbook",
    action: "forks.yml",
    ...source,
    ...more,
  });
  const log = await rig.log(name, "?follow=true");
  expect(status.phase, log).toBe("Succeeded");
  return Number(/forks=(\d+)/.exec(log)?.[1]);
}

describe.skipIf(!hasAnsible)("a playbook's forks", () => {
  let rig: Rig;
  beforeAll(async () => {
    rig = await startWith("local");
  });
  afterAll(() => rig.stop());

  test.each([
    ["few", 3, {}, 5],
    ["more", 7, {}, 7],
    ["option", 7, { extraArgs: "-f 2" }, 2],
    ["variable", 7, { preHook: [shell("export ANSIBLE_FORKS=3")] }, 3],
    ["file", 7, { preHook: [shell("printf '[defaults]\\nforks = 5\\n' >ansible.cfg")] }, 5],
  ])("follow the hosts, unless the user has set them: %s", async (name, hosts, more, forks) => {
    expect(await forksOf(rig, name, hosts, more)).toBe(forks);
  });
});

describe.skipIf(!hasTestbed)("in a pod, the forks", () => {
  const requests = { cpu: "1m", memory: "1Mi" };
  let rig: Rig;
  beforeAll(async () => {
    rig = await startWith("kubernetes");
    const limit = { type: "Container", default: { cpu: "500m", memory: "1600Mi" }, defaultRequest: requests };
    const range = { apiVersion: "v1", kind: "LimitRange", metadata: { name: "limits" }, spec: { limits: [limit] } };
    await kubectl(["-n", rig.namespace, "create", "-f", "-"], JSON.stringify(range));
  });
  afterAll(() => rig.stop());

  // Each raises the other limit. The one that counts comes from the namespace, so only the pod can know it.
  test.each([
    ["processors", { memory: "3Gi" }, 12],
    ["memory", { cpu: "1" }, 10],
  ])("keep within its %s", async (name, limits, forks) => {
    expect(await forksOf(rig, name, 40, { resources: { limits, requests } })).toBe(forks);
  });
});
