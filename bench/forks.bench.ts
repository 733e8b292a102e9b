import { expect, test } from "vitest";
import { storeKey } from "../test/actions/ssh/site.ts";
import { folderOf } from "../test/support/folder.ts";
import { testbedEnv } from "../test/support/testbed.ts";
import { inTurns, milliseconds, record } from "./support/figures.ts";
import { rigFor } from "./support/fleet.ts";
import { run } from "./support/machine.ts";
import { HOSTS, startManyHosts } from "./support/many-hosts.ts";

const [ROUNDS, TASKS] = [3, 5];

const PLAYBOOK = `- hosts: all
  gather_facts: false
  tasks:
${"    - command: sleep 2\n".repeat(TASKS)}`;

/** As Kubespray connects, but a connection does not outlast the pause between two rounds. */
const SETTINGS = `[defaults]
host_key_checking = false
[ssh_connection]
pipelining = true
ssh_args = -o ControlMaster=auto -o ControlPersist=30s -o UserKnownHostsFile=/dev/null
`;

test(`a playbook whose tasks wait, on ${HOSTS} hosts`, async () => {
  const inventory = await startManyHosts("root");
  const installer = folderOf({ "ansible.cfg": SETTINGS, "wait.yml": PLAYBOOK, "hosts.ini": inventory });
  const rig = await rigFor("local", ["--installer-dir", installer, "--extra-playbooks", "wait.yml"]);
  await storeKey(rig, "key");
  await rig.cluster("bench", { inventory, sshAuthRef: { name: "key" } });
  const seconds = async (work: () => Promise<void>) => (await milliseconds(work)) / 1000;

  const times = await inTurns(ROUNDS, {
    ours: (round) =>
      seconds(async () => {
        const status = await rig.run(`wait-${round}`, { cluster: "bench", actionType: "playbook", action: "wait.yml" });
        expect(status).toMatchObject({ phase: "Succeeded", hostCounts: { Succeeded: HOSTS } });
      }),
    baseline: () =>
      seconds(async () => {
        // A new home has no open connections.
        const env = { PATH: process.env.PATH, HOME: folderOf({}), LANG: "C.UTF-8" };
        const words = ["-i", "hosts.ini", "-b", "--private-key", testbedEnv.TESTBED_SSH_KEY, "wait.yml"];
        const { stdout } = await run("ansible-playbook", words, { cwd: installer, env });
        expect(stdout.match(new RegExp(`ok=${TASKS} `, "g"))).toHaveLength(HOSTS);
      }),
  });
  record(`${TASKS} tasks that wait 2 s on ${HOSTS} hosts, beside Ansible's five forks`, {
    ...times,
    unit: "s",
    atMost: 0.3,
  });
});
