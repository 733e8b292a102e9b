import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { storeKey } from "../test/actions/ssh/site.ts";
import { folderOf } from "../test/support/folder.ts";
import { type Rig, startRig } from "../test/support/rig.ts";
import { testbedEnv } from "../test/support/testbed.ts";
import { loadToolsImage } from "../test/support/tools-image.ts";
import { median, milliseconds, record } from "./support/figures.ts";
import { run } from "./support/machine.ts";
import { HOSTS, startManyHosts } from "./support/many-hosts.ts";

const ROUNDS = 3;
const TARGET = 0.333;

interface Contender {
  name: string;
  /** Not timed. */
  prepare?: () => Promise<void>;
  work: () => Promise<void>;
}

/** As it comes, it logs in anew, as a check does. Tuned, it pipelines, and keeps its connections between rounds. */
function ansibleOn(inventory: string, form: "as it comes" | "tuned"): Contender {
  const folder = folderOf({ "hosts.ini": inventory, "sockets/.keep": "" });
  const sockets = join(folder, "sockets");
  const env = {
    PATH: process.env.PATH,
    HOME: folder,
    LANG: "C.UTF-8",
    ANSIBLE_TIMEOUT: "60",
    ANSIBLE_SSH_CONTROL_PATH_DIR: sockets,
    ANSIBLE_SSH_COMMON_ARGS: "-o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null",
    ...(form === "tuned" && {
      ANSIBLE_PIPELINING: "true",
      ANSIBLE_SSH_ARGS: "-o ControlMaster=auto -o ControlPersist=10m",
    }),
  };
  const hangUp = async (): Promise<void> => {
    for (const name of readdirSync(sockets)) {
      await run("ssh", ["-O", "exit", "-S", join(sockets, name), "localhost"]).catch(() => undefined);
    }
  };
  onTestFinished(hangUp);
  const words = [
    "all",
    "-m",
    "setup",
    "-f",
    String(HOSTS),
    "-i",
    "hosts.ini",
    "--private-key",
    testbedEnv.TESTBED_SSH_KEY,
  ];
  return {
    name: `Ansible's setup of ${HOSTS} hosts, ${form}`,
    prepare: form === "tuned" ? undefined : hangUp,
    async work() {
      const { stdout } = await run("ansible", words, { cwd: folder, env, maxBuffer: 1 << 28 });
      expect(stdout.match(/^host\d+ \| SUCCESS/gm)).toHaveLength(HOSTS);
    },
  };
}

/** From the submission until the results have been listed. */
async function checkOn(rig: Rig, inventory: string): Promise<() => Promise<void>> {
  onTestFinished(() => rig.stop());
  await storeKey(rig, "key");
  await rig.cluster("bench", { inventory, sshAuthRef: { name: "key" } });
  let round = 0;
  return async () => {
    const name = `check-${++round}`;
    await rig.run(name, { cluster: "bench", actionType: "hostCheck", hostCheck: { connectTimeoutSeconds: 60 } });
    const ready = await rig.service.client.clusters.allHosts("bench", { fieldSelector: "status=Ready" });
    expect(ready.filter(({ check }) => check?.operation === name && check.facts?.python)).toHaveLength(HOSTS);
  };
}

test(`a check of ${HOSTS} hosts takes at most a third of the time of Ansible's setup`, async () => {
  // The user is not root, so that the check has sudo to try as well.
  const inventory = await startManyHosts("ops");
  const onKubernetes = await startRig("kubernetes", ["--tools-image", await loadToolsImage()]);
  const checks: Contender[] = [
    { name: `A check of ${HOSTS} hosts on Kubernetes`, work: await checkOn(onKubernetes, inventory) },
    { name: "The same on the local runner", work: await checkOn(await startRig("local"), inventory) },
  ];
  const [plain, tuned] = [ansibleOn(inventory, "as it comes"), ansibleOn(inventory, "tuned")];
  const times = new Map([plain, tuned, ...checks].map((each) => [each, [] as number[]]));

  // They take turns, so that a change in the machine's load meets them all.
  for (let round = 0; round < ROUNDS; round++) {
    for (const [{ prepare, work }, seconds] of times) {
      await prepare?.();
      seconds.push((await milliseconds(work)) / 1000);
    }
  }
  const secondsOf = (contender: Contender): number => median(times.get(contender) ?? []);
  const besidePlain = (contender: Contender) => ({ ours: secondsOf(contender), baseline: secondsOf(plain), unit: "s" });
  for (const check of checks) record(check.name, { ...besidePlain(check), atMost: TARGET });
  record(tuned.name, besidePlain(tuned));
});
