import { readFileSync } from "node:fs";
import { expect, onTestFinished } from "vitest";
import { splitWords } from "../../../src/model/shell-words.ts";
import { folderOf, sharedFolderOf } from "../../support/folder.ts";
import { MAIN } from "../../support/process.ts";
import { startRig } from "../../support/rig.ts";
import { startService, type TestService } from "../../support/service.ts";
import { type SshMachine, startSshMachine } from "../../support/ssh-machine.ts";
import { createNamespace, deleteNamespace, testbedEnv } from "../../support/testbed.ts";
import { runBash } from "./bash.ts";

/** In place of each of Kubespray's playbooks. It reaches no host. */
export const STAND_IN =
  "- {hosts: all, gather_facts: false, tasks: [{debug: {msg: 'ran on {{ inventory_hostname }}'}}]}\n";

/** It fails on node3, unless the run is limited to some hosts. */
const UPGRADE = `
- name: Upgrade workers
  hosts: all
  gather_facts: false
  tasks:
    - name: "kubelet : Restart"
      shell: echo No space left on device >&2; exit 1
      when: inventory_hostname == "node3" and ansible_limit is not defined
`;

const MACHINE = `
sshd node -p 2201 -p 2202 -p 2203 -p 2204
printf '#!/bin/sh\\necho "systemctl was told: $*"\\n' >/usr/local/bin/systemctl
chmod +x /usr/local/bin/systemctl
useradd -m -s /bin/bash ubuntu
install -D -o ubuntu /root/.ssh/authorized_keys /home/ubuntu/.ssh/authorized_keys
echo 'ubuntu ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/ubuntu
`;

const inventoryOf = (host: (number: number) => string) =>
  `[kube_control_plane]\n${host(1)}\n[etcd]\nnode1\n[kube_node]\n${[2, 3, 4].map(host).join("\n")}\n`;

/** Puts the test's own addresses and names in place of an example's. Each must be there. */
export function swap(text: string, changes: Record<string, string>): string {
  return Object.entries(changes).reduce((result, [from, to]) => {
    expect(result).toContain(from);
    return result.replaceAll(from, () => to);
  }, text);
}

export async function namespaceForTest() {
  const name = await createNamespace();
  onTestFinished(() => deleteNamespace(name));
  return name;
}

/** A further service, for one test, with the flags of a `clusterops serve` command. */
export async function serve(command = "clusterops serve", env: NodeJS.ProcessEnv = {}) {
  const [program, verb, ...args] = splitWords(command);
  expect([program, verb]).toEqual(["clusterops", "serve"]);
  const service = await startService({ args, env });
  onTestFinished(() => service.stop());
  return service;
}

interface ShellOptions {
  /** It is the home folder too. */
  cwd?: string;
  env?: NodeJS.ProcessEnv;
  service?: Pick<TestService, "url" | "dataDir">;
  /** How many of the commands are meant to fail. */
  failures?: number;
}

/** Call it as the suite is collected, since it goes with the suite. */
export function installerFolder() {
  const names = ["cluster", "scale", "remove-node", "reset", "ping", "cluster-info", "renew-certs"];
  const standIns = Object.fromEntries(names.map((name) => [`${name}.yml`, STAND_IN]));
  return sharedFolderOf({ ...standIns, "upgrade-cluster.yml": UPGRADE });
}

/** What the manual's examples take for granted: a service, an installer, and on request the cluster edge-1. */
export async function startSite(installer: string) {
  // An address that a test forgot to swap must not be called.
  const args = ["--installer-dir", installer, "--allowed-addresses", "loopback,10.77.0.0/24"];
  const rig = await startRig("local", args, { PATH: testbedEnv.PATH });
  let machine: Promise<SshMachine> | undefined;

  const site = {
    ...rig,
    client: rig.service.client,
    /** Runs a block in bash, and returns all that it printed. */
    async sh(text: string, { cwd = folderOf(), env, service = rig.service, failures = 0 }: ShellOptions = {}) {
      const script = `clusterops() { "${process.execPath}" "${MAIN}" "$@"; }
        set -uo pipefail; trap 'echo "[exit $?]"' ERR\n${text}`;
      const { code, output: printed } = await runBash(script, {
        cwd,
        url: service.url,
        env: { ...testbedEnv, HOME: cwd, CLUSTEROPS_DATA_DIR: service.dataDir, ...env },
      });
      const output = code !== 0 && !/\[exit \d+\]\n$/.test(printed) ? `${printed}[exit ${code}]\n` : printed;
      expect(output.match(/\[exit \d+\]$/gm) ?? [], output).toHaveLength(failures);
      return output;
    },
    /** Applies YAML, and returns the outcome's items. */
    async applyText(body: string, query = "") {
      const answer = await rig.call("POST", `/apply${query}`, { body });
      expect(answer.status, answer.text).toBe(200);
      return answer.body.items;
    },
    async latest() {
      const [operation] = (await site.client.operations.list()).items;
      return site.client.operations.wait(operation?.metadata.name ?? "");
    },
    /** Four hosts that are this machine, for playbooks that change nothing. */
    localEdge: (namespace = "default") =>
      rig.apply({
        kind: "Cluster",
        metadata: { name: "edge-1", namespace },
        spec: { inventory: inventoryOf((number) => `node${number} ansible_connection=local`) },
      }),
    machine: () => (machine ??= startSshMachine(MACHINE)),
    /** Four hosts that are ports of a machine on the testbed. */
    async sshEdge() {
      const { address } = await site.machine();
      const inventory = inventoryOf((n) => `node${n} ansible_host=${address} ansible_port=220${n} ansible_user=root`);
      await site.storeKey();
      await rig.cluster("edge-1", { inventory, sshAuthRef: { name: "edge-1-ssh" } });
    },
    storeKey: () =>
      rig.apply({
        kind: "Secret",
        metadata: { name: "edge-1-ssh" },
        stringData: { "ssh-privatekey": readFileSync(testbedEnv.TESTBED_SSH_KEY, "utf8") },
      }),
    async clear() {
      for (const plural of ["automations", "notifiers", "operations", "clusters", "configmaps", "secrets"]) {
        const list = async () => (await rig.call("GET", `/${plural}`)).body.items;
        const items = await list();
        for (const { metadata } of items) {
          const query = plural === "operations" ? "?cancel=true" : "";
          await rig.call("DELETE", `/namespaces/${metadata.namespace}/${plural}/${metadata.name}${query}`);
        }
        if (items.length > 0) await expect.poll(list).toEqual([]);
      }
    },
    async stop() {
      await Promise.all([rig.stop(), machine?.then(({ stop }) => stop())]);
    },
  };
  return site;
}

export type Site = Awaited<ReturnType<typeof startSite>>;
