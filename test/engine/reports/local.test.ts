import { afterAll, beforeAll, describe } from "vitest";
import { removeFolder } from "../../support/folder.ts";
import { hasAnsible } from "../../support/needs.ts";
import { type Rig, startRig } from "../../support/rig.ts";
import { hasTestbed } from "../../support/testbed.ts";
import { causes } from "./causes.ts";
import { handover } from "./handover.ts";
import { facts, makeInstaller } from "./installer.ts";
import { rolling } from "./rolling.ts";
import { sending } from "./sending.ts";
import { sshResults } from "./ssh.ts";
import { verdicts } from "./verdicts.ts";

describe("reports on the local runner", () => {
  const rig = {} as Rig;
  let installer: string;
  beforeAll(async () => {
    installer = makeInstaller();
    Object.assign(rig, await startRig("local", ["--installer-dir", installer]));
  });
  afterAll(async () => {
    await rig.stop();
    await removeFolder(installer);
  });
  describe.skipIf(!hasAnsible).concurrent("with Ansible", () => {
    for (const suite of [facts, causes, rolling, verdicts, sending]) suite(rig);
  });
  describe.skipIf(!hasTestbed)("an ssh action's results", () => sshResults(rig));
  describe.skipIf(!hasAnsible)("across a restart", () => handover(rig));
});
