import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { type Rig, startRig } from "../../support/rig.ts";
import { startSshMachine } from "../../support/ssh-machine.ts";
import { sshHosts, testbedEnv } from "../../support/testbed.ts";

export const PASSWORD = "it's a $ecret 4711";

/** The ports of the one machine. Nothing listens on `closed`. */
export const PORTS = {
  plain: [2201, 2202, 2203, 2204, 2205, 2206, 2207, 2208],
  manyKeys: 2210,
  interactive: 2211,
  keysOnly: 2212,
  crowded: [2220, 2221, 2222, 2223, 2224, 2225],
  busy: [2241, 2242, 2243, 2244, 2245, 2246, 2247],
  busyBastion: 2250,
  loggedBastion: 2251,
  rebuilt: 2230,
  rebuiltUnderPlaybook: 2231,
  closed: 2299,
} as const;

const ports = (list: readonly number[]) => list.map((port) => `-p ${port}`).join(" ");

const SET_UP = `
for user in ops guest free; do useradd -m -s /bin/bash "$user"; done
useradd -m -s /usr/sbin/nologin barred
usermod -aG sudo ops
echo 'free ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/free
for user in ops guest free barred; do
  install -D -o "$user" /root/.ssh/authorized_keys "/home/$user/.ssh/authorized_keys"
  echo "$user:$(echo ${Buffer.from(PASSWORD).toString("base64")} | base64 -d)"
done | chpasswd -c SHA512
sed -i '1i echo Welcome; echo "last login" >&2' /home/free/.bashrc
key many-ecdsa ecdsa
sshd plain ${ports(PORTS.plain)} -o AddressFamily=inet -o MaxStartups=200
sshd many -p ${PORTS.manyKeys} -h /keys/many-ecdsa
sshd plain -p ${PORTS.interactive} -o PasswordAuthentication=no -o KbdInteractiveAuthentication=yes
sshd plain -p ${PORTS.keysOnly} -o PasswordAuthentication=no
sshd plain ${ports(PORTS.crowded)} -o AddressFamily=inet -o MaxStartups=2
sshd plain ${ports(PORTS.busy)} -o AddressFamily=inet -o MaxStartups=3
sshd plain -p ${PORTS.busyBastion} -o MaxStartups=3
sshd plain -p ${PORTS.loggedBastion} -E /tmp/bastion.log
sshd rebuilt -p ${PORTS.rebuilt}
sshd rebuilt-too -p ${PORTS.rebuiltUnderPlaybook}
`;

/** A service on the local runner, the testbed's hosts, and one machine with many users and servers. */
export async function startSite() {
  const [rig, machine, nodes] = await Promise.all([startRig("local"), startSshMachine(SET_UP), sshHosts(2)]);
  await storeKey(rig, "key");
  const site = {
    rig,
    machine,
    nodes,
    /** A line of an INI inventory for one of the machine's ports. */
    at: (name: string, port: number, more = "") =>
      `${name} ansible_host=${machine.address} ansible_port=${port} ${more}`,
    cluster: (name: string, lines: string[], more = {}) =>
      rig.cluster(name, { inventory: lines.join("\n"), sshAuthRef: { name: "key" }, ...more }),
    hosts: async (cluster: string, fieldSelector?: string) =>
      Object.fromEntries(
        (await rig.service.client.clusters.allHosts(cluster, { fieldSelector })).map((host) => [host.name, host]),
      ),
    statuses: async (cluster: string) => Object.values(await site.hosts(cluster)).map(({ status }) => status),
    async check(cluster: string, hostCheck = {}) {
      const spec = {
        cluster,
        actionType: "hostCheck",
        hostCheck: { connectTimeoutSeconds: 60, ...hostCheck },
      } as const;
      const { operation, outcome } = await rig.service.client.operations.submit({ spec });
      expect(outcome).toBe("created");
      return rig.ended(operation.metadata.name);
    },
    publicKey: async (name: string) => (await machine.run(`cut -d' ' -f1,2 /keys/${name}.pub`)).trim(),
    fingerprint: async (name: string) => (await machine.run(`ssh-keygen -lf /keys/${name}.pub | cut -d' ' -f2`)).trim(),
    /** sshd reads its key anew for each connection. */
    rebuild: (name: string, type = "ed25519") =>
      machine.run(`rm /keys/${name} /keys/${name}.pub; ssh-keygen -q -t ${type} -N '' -f /keys/${name}`),
    stop: () => Promise.all([rig.stop(), machine.stop()]),
  };
  return site;
}

export type Site = Awaited<ReturnType<typeof startSite>>;

export function storeKey(rig: Rig, name: string, more = {}) {
  const stringData = { "ssh-privatekey": readFileSync(testbedEnv.TESTBED_SSH_KEY, "utf8"), ...more };
  return rig.apply({ kind: "Secret", metadata: { name }, stringData });
}

export const ssh = (action: string, options = {}) => ({
  actionType: "ssh",
  action,
  ssh: { hosts: "all", connectTimeoutSeconds: 60, ...options },
});

/** It asks for the settings that Kubespray ships, under which ssh would trust any key. */
export const CARELESS_PLAYBOOK = {
  "touch.yml": `
- hosts: all
  gather_facts: false
  vars:
    ansible_host_key_checking: false
    ansible_ssh_args: -o UserKnownHostsFile=/dev/null -o StrictHostKeyChecking=no
    ansible_ssh_timeout: 60
    ansible_ssh_transfer_method: sftp
    ansible_python_interpreter: /usr/bin/python3
  tasks:
    - raw: echo {{ inventory_hostname }} >>/tmp/{{ mark }}
    - ping:
      when: mark == "held"
`,
};

export const touch = (mark: string) => ({
  actionType: "playbook",
  action: "touch.yml",
  actionSource: "configmap",
  actionSourceRef: { name: "playbooks" },
  vars: { mark },
});
