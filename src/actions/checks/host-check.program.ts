import { once } from "node:events";
import pLimit from "p-limit";
import type { CheckResult } from "../../clusters/hosts/last-checks.ts";
import { formatBytes } from "../../model/limits.ts";
import type { Dialer } from "../../platform/ssh/dialer.ts";
import { type Facts, gatherFacts } from "../../platform/ssh/facts.ts";
import { HostFailure, type Login } from "../../platform/ssh/login.ts";
import { openShell } from "../../platform/ssh/remote-shell.ts";
import { within } from "../../platform/time/within.ts";
import { report, runProgram } from "../programs/program.ts";
import { HostResults } from "../ssh/program/host-results.ts";
import { dialerFor, type Reach, withAnsiblesLogins } from "../ssh/program/reach.ts";

export interface HostCheckJob extends Reach {
  hosts: (Login & { stamp: string })[];
  parallel: number;
  /** The text of gather-facts.sh. */
  gatherFacts: string;
}

/** etcd warns about a peer whose clock is further off than this. */
const NOTABLE_SKEW_SECONDS = 1;

runProgram<HostCheckJob>(async (job, abort) => {
  const [dialer, results] = [dialerFor(job), new HostResults(job.hosts)];
  const checked = pLimit(job.parallel).map(withAnsiblesLogins(job.hosts), async (host) => {
    const { name } = host;
    results.note({ name, status: "Running" });
    const result = await check(host, dialer, job);
    const { status, message = "", facts, warnings = [] } = result;
    report("hostChecks", [result]);
    if (status === "Ready")
      results.note({ name, status: "Succeeded", ok: 1, message: warnings.join(" ") || undefined });
    else results.fail(name, { kind: status, message });
    console.log(`${name}: ${status}. ${[message || describe(facts), ...warnings].join(" ")}`);
  });
  await Promise.race([checked, once(abort, "abort")]);
  return results.conclude({ subject: "The check", reason: "HostCheckFailed" });
});

async function check(host: HostCheckJob["hosts"][number], dialer: Dialer, job: HostCheckJob): Promise<CheckResult> {
  const { timeoutSeconds } = job;
  const result: CheckResult = { name: host.name, stamp: host.stamp, status: "Ready" };
  try {
    const { client, hostKey, close } = await dialer.connect(host);
    result.presentedKey = hostKey;
    try {
      const shell = await openShell(client, { shell: "sh", timeoutSeconds });
      const late = (): Error => new HostFailure("Unreachable", `The host gave no facts within ${timeoutSeconds} s.`);
      result.facts = await within(timeoutSeconds, late, () => gatherFacts(shell, job.gatherFacts, host.python));
      result.warnings = warningsOf(result.facts, host);
      if (host.sudo) (await openShell(client, { shell: "sh", sudo: host.sudo, timeoutSeconds })).end();
    } finally {
      close();
    }
    return result;
  } catch (error) {
    if (!(error instanceof HostFailure)) throw error;
    return {
      ...result,
      status: error.kind,
      message: error.message,
      presentedKey: error.offered ?? result.presentedKey,
    };
  }
}

function warningsOf({ python, clockSkewSeconds: skew = 0 }: Facts, host: Login): string[] | undefined {
  const warnings = [
    ...(python ? [] : [`It has no Python${host.python ? ` at ${host.python}` : ""}, which most of Ansible needs.`]),
    ...(Math.abs(skew) > NOTABLE_SKEW_SECONDS
      ? [`Its clock is ${Math.abs(skew).toFixed(1)} s ${skew > 0 ? "ahead" : "behind"}.`]
      : []),
  ];
  return warnings.length > 0 ? warnings : undefined;
}

function describe({ os, kernel, arch, cpus, memoryBytes, diskFreeBytes, python }: Facts = {}): string {
  const parts = [
    os,
    kernel && `kernel ${kernel}`,
    arch,
    cpus && `${cpus} CPUs`,
    memoryBytes && `${formatBytes(memoryBytes)} of memory`,
    diskFreeBytes !== undefined && `${formatBytes(diskFreeBytes)} free on /`,
    python && `Python ${python}`,
  ];
  return `${parts.filter(Boolean).join(", ")}.`;
}
