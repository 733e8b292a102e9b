import { readFileSync } from "node:fs";
import { createNamespace, deleteNamespace, kubectl, testbedEnv } from "./testbed.ts";

/** `sshd NAME OPTION...` starts a server with an Ed25519 key of its own, in /keys/NAME. */
const PREPARE = `mkdir -p /run/sshd /root/.ssh /keys
echo "$KEY" >/root/.ssh/authorized_keys
key() { rm -f "/keys/$1" "/keys/$1.pub"; ssh-keygen -q -t "\${2:-ed25519}" -N '' -f "/keys/$1"; }
sshd() { [ -f "/keys/$1" ] || key "$1"; name=$1; shift; /usr/sbin/sshd -h "/keys/$name" -o PidFile=none "$@"; }
`;

/**
 * A pod like the testbed's hosts, but the caller's own: it may have any users and servers, and be changed freely.
 * `setUp` is bash text. root logs in with the testbed's key.
 */
export async function startSshMachine(setUp: string) {
  const namespace = await createNamespace();
  const container = {
    name: "sshd",
    image: "testbed.local/base:1",
    env: [{ name: "KEY", value: readFileSync(`${testbedEnv.TESTBED_SSH_KEY}.pub`, "utf8") }],
    // As process 1, bash reaps what the servers leave.
    command: ["bash", "-c", "while :; do sleep 3600; done"],
  };
  const spec = { terminationGracePeriodSeconds: 0, automountServiceAccountToken: false, containers: [container] };
  const here = (...words: string[]) => ["-n", namespace, ...words];
  const run = (script: string) => kubectl(here("exec", "-i", "machine", "--", "bash", "-es"), script);
  const stop = () => deleteNamespace(namespace);
  try {
    await kubectl(
      here("create", "-f", "-"),
      JSON.stringify({ apiVersion: "v1", kind: "Pod", metadata: { name: "machine" }, spec }),
    );
    await kubectl(here("wait", "--for=condition=Ready", "--timeout=120s", "pod/machine"));
    const [address] = await Promise.all([
      kubectl(here("get", "pod/machine", "-o", "jsonpath={.status.podIP}")),
      run(PREPARE + setUp),
    ]);
    return { address, run, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

export type SshMachine = Awaited<ReturnType<typeof startSshMachine>>;
