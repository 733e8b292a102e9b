import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { messageOf } from "../../../src/model/problem.ts";
import { Changes } from "./changes.ts";
import { describe, type Fault } from "./faults/kinds.ts";
import { judge, type Verdicts } from "./judge.ts";
import { findLeftovers } from "./leftovers.ts";
import { allEnded, CHANGED_CLUSTER, type Rig, startRig } from "./rig/rig.ts";
import { playRound } from "./round.ts";
import { operationsOf, type Round, type RunnerName, type Scenario, scheduleOf } from "./schedule.ts";
import { Workload } from "./workload.ts";

/** This one's schedule on Kubernetes has a first install that fails and is retried. The long run draws its own. */
export const SEED = process.env.CHAOS_SEED ?? "823264";

/** `mishaps`: a process crashed, the API gave a wrong answer, or a round did not come to its end. */
export type Findings = Verdicts & Record<"leftBehind" | "mishaps", string[]>;

export const NO_FINDINGS: Findings = {
  lost: [],
  startedTwice: [],
  overlapping: [],
  outOfDate: [],
  stuck: [],
  damaged: [],
  leftBehind: [],
  mishaps: [],
};

export interface Result {
  runner: RunnerName;
  operations: number;
  runs: number;
  /** The stages of changes. */
  stages: number;
  repeats: number;
  resolved: number;
  /** Those of the rounds that were played to their end. */
  faults: Fault[];
  takeoversMs: number[];
  findings: Findings;
}

async function playRounds(
  rig: Rig,
  { workload, changes }: { workload: Workload; changes?: Changes },
  rounds: Round[],
  note: (line: string) => void,
) {
  const played = { faults: [] as Fault[], takeoversMs: [] as number[], mishaps: [] as string[] };
  for (const [index, round] of rounds.entries()) {
    const faults = round.faults.map(({ fault }) => fault);
    const ids = operationsOf(round).map(({ id }) => id);
    const title = `round ${index + 1}/${rounds.length}, ${ids.toSorted().join(" ")}: ${faults.map(describe).join(", ")}`;
    note(title);
    try {
      const playing = playRound(rig, workload, round);
      await allEnded([playing, ...(changes ? [changes.playStage()] : [])]);
      const takeoverMs = await playing;
      played.faults.push(...faults);
      if (takeoverMs === undefined) continue;
      played.takeoversMs.push(takeoverMs);
      note(`the longest standstill was ${takeoverMs} ms`);
    } catch (error) {
      played.mishaps.push(`${title}: ${messageOf(error)}`);
      break;
    }
  }
  return played;
}

/** Deletes the clusters and their sources, and returns what is left of them. */
async function clearAway(rig: Rig, { caller }: Workload, clusters: Set<string>): Promise<string[]> {
  let isEmptied = true;
  for (const name of clusters) {
    const { status } = await caller.call("DELETE", `/clusters/${name}`, { expect: [200, 404, 409] });
    if (status === 409) isEmptied = false;
  }
  for (const [plural, { metadata }] of Object.entries(rig.releases?.sources ?? {})) {
    await caller.call("DELETE", `/${plural}/${metadata.name}`, { expect: [200, 404, 409] });
  }
  return isEmptied ? findLeftovers(rig) : ["a cluster that is still in use"];
}

async function play(rig: Rig, scenario: Scenario, folder: string): Promise<Result> {
  const rounds = scheduleOf(SEED, scenario);
  const clusters = new Set(rounds.flatMap(operationsOf).map(({ cluster }) => cluster));
  const workload = new Workload(rig);
  const sources = Object.entries(rig.releases?.sources ?? {});
  for (const [plural, body] of sources) await workload.caller.call("POST", `/${plural}`, { body, expect: [201] });
  for (const name of clusters) await workload.createCluster(name);
  const note = (line: string): void =>
    writeFileSync(join(folder, "rounds.log"), `${new Date().toISOString()} ${line}\n`, { flag: "a" });
  const changes = rig.simulated && new Changes(workload.caller, rig.simulated);
  const { faults, takeoversMs, mishaps } = await playRounds(rig, { workload, changes }, rounds, note);
  const changed = await changes?.account().catch((error: unknown) => void mishaps.push(messageOf(error)));
  if (changes) clusters.add(CHANGED_CLUSTER);

  const accepted = await workload.account();
  const leftBehind = await clearAway(rig, workload, clusters);
  // Judged last: a pod that should not exist may start as late as the clean-up.
  const { runs } = rig.ledger;
  writeFileSync(join(folder, "ledger.json"), JSON.stringify(runs, undefined, 1));
  mishaps.push(...[...rig.apis, ...rig.workers].flatMap((member) => member.crashes));
  const verdicts = judge(accepted, runs);
  for (const kind of ["lost", "startedTwice", "outOfDate"] as const) verdicts[kind].push(...(changed?.[kind] ?? []));
  return {
    runner: scenario.runner,
    operations: accepted.length,
    runs: runs.length,
    stages: changed?.stages ?? 0,
    repeats: workload.caller.repeats,
    resolved: workload.resolved,
    faults,
    takeoversMs,
    findings: { ...verdicts, leftBehind, mishaps },
  };
}

/** The folder, with the ledger and every log, is kept if anything was found. */
export async function runScenario(scenario: Scenario): Promise<Result> {
  const folder = mkdtempSync(join(tmpdir(), `clusterops-chaos-${scenario.runner}-`));
  console.log(`CHAOS_SEED=${SEED} replays this ${scenario.runner} run. Its logs go to ${folder}.`);
  const cleanUps: (() => unknown)[] = [];
  let result: Result;
  try {
    result = await play(await startRig(scenario.runner, folder, (cleanUp) => cleanUps.push(cleanUp)), scenario, folder);
  } finally {
    for (const cleanUp of cleanUps.toReversed()) await cleanUp();
  }
  if (Object.values(result.findings).flat().length === 0) rmSync(folder, { recursive: true, force: true });
  return result;
}
