import { once, setMaxListeners } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { ClientChannel } from "ssh2";
import type { Connection, Dialer } from "../../platform/ssh/dialer.ts";
import { HostFailure, type Login } from "../../platform/ssh/login.ts";
import { type Ending, type RemoteCommand, runCommand } from "../../platform/ssh/remote-command.ts";
import { openShell } from "../../platform/ssh/remote-shell.ts";
import { retryLimitFile } from "../../runners/protocol.ts";
import { report, runProgram } from "../programs/program.ts";
import { type HostProblem, HostResults, wasReached } from "./program/host-results.ts";
import { dialerFor, type Reach, withAnsiblesLogins } from "./program/reach.ts";

/** The hosts that this step is for. In a limited retry, they are those that it has not yet finished. */
function withinRetryLimit<Host extends { name: string }>(hosts: Host[]): Host[] {
  const { CONF_DIR = "", CLUSTEROPS_STEP_INDEX } = process.env;
  const path = join(CONF_DIR, retryLimitFile(Number(CLUSTEROPS_STEP_INDEX)));
  if (!existsSync(path)) return hosts;
  const names = new Set(readFileSync(path, "utf8").split("\n"));
  return hosts.filter(({ name }) => names.has(name));
}

export interface SshJob extends Reach {
  hosts: Login[];
  usesSudo: boolean;
  batchSize: number;
  maxFailures: number;
  /** The task's name in the results. */
  task: string;
  command: Omit<RemoteCommand, "environment" | "silenceSeconds">;
}

interface Run {
  job: SshJob;
  dialer: Dialer;
  results: HostResults;
  abort: AbortSignal;
}

/** More than the service keeps, so that it can mask a secret before it truncates. The log has the full output. */
const KEPT_CHARACTERS = 20_000;

runProgram<SshJob>(async (job, abort) => {
  const hosts = withinRetryLimit(withAnsiblesLogins(job.hosts, job.usesSudo));
  const run = { job, abort, dialer: dialerFor(job), results: new HostResults(hosts) };
  setMaxListeners(0, abort);
  const batches = Math.ceil(hosts.length / job.batchSize);
  let begun = 0;
  for (let batch = 1; batch <= batches && run.results.failures <= job.maxFailures && !abort.aborted; batch++) {
    const members = hosts.slice(begun, begun + job.batchSize);
    begun += members.length;
    report("progress", { task: `Batch ${batch} of ${batches}`, tasks: batch });
    await Promise.all(members.map((host) => runOn(host, run)));
  }
  const remark = begun < hosts.length ? ` It was not started on ${hosts.length - begun}.` : "";
  return run.results.conclude({ subject: "The command", remark });
});

async function runOn(host: Login, { job, dialer, results, abort }: Run): Promise<void> {
  const { name } = host;
  const began = Date.now();
  const output = { stdout: "", stderr: "" };
  const finish = (problem: HostProblem | undefined, exitCode?: number): void => {
    if (problem) results.fail(name, problem);
    else results.note({ name, status: "Succeeded", ok: 1, changed: 1 });
    const status = problem ? (wasReached(problem) ? "failed" : "unreachable") : "changed";
    const seconds = (Date.now() - began) / 1000;
    report("results", [
      { task: job.task, host: name, status, exitCode, seconds, message: problem?.message, ...output },
    ]);
    console.log(`${name}: ${problem ? `${problem.kind ?? "Failed"}. ${problem.message}` : "Succeeded."}`);
  };

  const session = await Promise.race([logIn(host, dialer, job), once(abort, "abort")]);
  if (abort.aborted || Array.isArray(session)) return;
  if (session instanceof HostFailure) return finish(session);
  results.note({ name, status: "Running" });
  // Report the host as running before the command is sent, in case this process is killed.
  results.flush();
  const print = (stream: keyof typeof output, line: string): void => {
    if (output[stream].length < KEPT_CHARACTERS) output[stream] += `${line.slice(0, KEPT_CHARACTERS)}\n`;
    console.log(`${name} | ${line}`);
  };
  const environment = { CLUSTER_NAME: process.env.CLUSTER_NAME ?? "", INVENTORY_HOSTNAME: name };
  const command = { ...job.command, environment, silenceSeconds: job.silenceSeconds };
  const ending = await runCommand(session, command, { print, abort });
  if ("exitCode" in ending) return finish(exitProblem(ending.exitCode, output.stderr), ending.exitCode);
  if (ending.cut !== "Cancelled") return finish(interruptionProblem(ending.cut, job));
  results.note({ name, status: "Unfinished" });
  console.log(`${name}: Stopped.`);
}

async function logIn(
  host: Login,
  dialer: Dialer,
  { timeoutSeconds }: SshJob,
): Promise<{ connection: Connection; shell: ClientChannel } | HostFailure> {
  let connection: Connection | undefined;
  try {
    connection = await dialer.connect(host);
    return {
      connection,
      shell: await openShell(connection.client, { shell: "bash", sudo: host.sudo, timeoutSeconds }),
    };
  } catch (error) {
    connection?.close();
    if (error instanceof HostFailure) return error;
    throw error;
  }
}

function exitProblem(exitCode: number, stderr: string): HostProblem | undefined {
  const isWhole = stderr.length < KEPT_CHARACTERS;
  const lastLine = isWhole ? stderr.trimEnd().split("\n").at(-1) : "";
  return exitCode === 0 ? undefined : { message: `Exit code ${exitCode}${lastLine ? `: ${lastLine}` : "."}` };
}

function interruptionProblem(cut: Extract<Ending, { cut: unknown }>["cut"], { command }: SshJob): HostProblem {
  if (cut === "TimedOut") return { message: `It was stopped after ${command.timeoutSeconds} s.` };
  if (cut === "Killed") return { message: "It was killed by a signal on the host." };
  return {
    kind: "Unreachable",
    message: "The connection was lost while it ran. It may have done some or all of its work.",
  };
}
