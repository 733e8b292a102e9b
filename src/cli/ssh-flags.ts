import { Option } from "commander";
import type { Hook } from "../client/index.ts";
import { wholeNumberFrom, wholeSeconds } from "./flags.ts";

export interface SshFlags {
  ssh?: string;
  hostCheck?: boolean;
  hosts?: string;
  batchSize?: number;
  maxFailedHosts?: number;
  sudo?: boolean;
  hostTimeout?: number;
  connectTimeout?: number;
}

const OTHER_ACTIONS = ["playbook", "shell", "helm"];

export function connectTimeoutOption(): Option {
  return new Option("--connect-timeout <duration>", "for logging in to a host (default: 10s)").argParser(wholeSeconds);
}

export function sshOptions(): Option[] {
  const notForChecks = [
    new Option("--ssh <text>", "the bash text to run on each of --hosts"),
    new Option("--batch-size <count>", "with --ssh, hosts at a time (default: 10)").argParser(wholeNumberFrom(1)),
    new Option("--max-failed-hosts <count>", "with --ssh, go on past so many (default: 0)").argParser(
      wholeNumberFrom(0),
    ),
    new Option("--no-sudo", "with --ssh, run it as the user who logs in"),
    new Option("--host-timeout <duration>", "with --ssh, stop it on a host where it takes longer").argParser(
      wholeSeconds,
    ),
  ];
  return [
    new Option("--host-check", "check SSH, host keys and sudo"),
    new Option("--hosts <pattern>", "the hosts and groups of --ssh or --host-check, such as kube_node,!node2"),
    connectTimeoutOption(),
    ...notForChecks.map((option) => option.conflicts("hostCheck")),
  ].map((option) => option.conflicts(OTHER_ACTIONS));
}

export function sshActionFrom(flags: SshFlags): Hook | undefined {
  const { ssh: action, hosts, batchSize, maxFailedHosts: maxFailures, connectTimeout: connectTimeoutSeconds } = flags;
  if (flags.hostCheck) return { actionType: "hostCheck", hostCheck: { hosts, connectTimeoutSeconds } };
  if (action === undefined) return undefined;
  if (hosts === undefined) throw new Error("Say where to run it, such as with --hosts all.");
  const become = flags.sudo === false ? false : undefined;
  const ssh = { hosts, batchSize, maxFailures, become, timeoutSeconds: flags.hostTimeout, connectTimeoutSeconds };
  return { actionType: "ssh", action, ssh };
}

/** Reads `hostCheck`, `hostCheck:HOSTS` and `ssh:HOSTS TEXT`. */
export function readSshHook(text: string): Hook | undefined {
  const check = /^hostCheck(?::\s*(\S.*))?$/s.exec(text);
  if (check) return { actionType: "hostCheck", hostCheck: { hosts: check[1] } };
  const [, hosts, action] = /^ssh:\s*(\S+)\s+(\S.*)$/s.exec(text) ?? [];
  return hosts ? { actionType: "ssh", action, ssh: { hosts } } : undefined;
}
