import { onTestFinished } from "vitest";
import { startSshMachine } from "../../test/support/ssh-machine.ts";

export const HOSTS = 50;
const [PORTS_PER_SSHD, FIRST_PORT] = [10, 2200];

const SET_UP = `useradd -m -s /bin/bash -G sudo ops
echo ops:ops-password | chpasswd
install -D -o ops /root/.ssh/authorized_keys /home/ops/.ssh/authorized_keys
for first in $(seq ${FIRST_PORT} ${PORTS_PER_SSHD} ${FIRST_PORT + HOSTS - 1}); do
  sshd "$first" -o AddressFamily=inet $(seq -f '-p %g' "$first" $((first + ${PORTS_PER_SSHD - 1})))
done`;

/** Starts one machine with a port for each host, and returns their inventory. The user `ops` needs sudo. */
export async function startManyHosts(user: "root" | "ops"): Promise<string> {
  const machine = await startSshMachine(SET_UP);
  onTestFinished(() => machine.stop());
  const hosts = Array.from({ length: HOSTS }, (_, index) => `host${index} ansible_port=${FIRST_PORT + index}`);
  const shared = `ansible_host=${machine.address}\nansible_user=${user}\nansible_become_password=ops-password`;
  return `${hosts.join("\n")}\n[all:vars]\n${shared}\nansible_python_interpreter=/usr/bin/python3\n`;
}
