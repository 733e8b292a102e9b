// How long a running attempt has left, judged by earlier runs of the same job.

import { z } from "zod";
import { parseId, type ResourceId } from "../../model/envelope.ts";
import { keys } from "../../store/keys.ts";
import { terms } from "../../store/kind.ts";
import type { Engine } from "../engine.ts";
import { purposeOf } from "../record/purpose.ts";
import { clusterOf, operations, operationTerms, requireKept } from "../record/record.ts";
import type { Attempt, OperationRecord } from "../record/state.ts";
import type { Play } from "../reports/schemas.ts";

const MOST_CANDIDATES = 200;
const MOST_RUNS = 5;

export const estimateSchema = z
  .object({
    secondsLeft: z
      .int()
      .optional()
      .meta({ description: "Absent unless it runs, and the same job has succeeded before." }),
    basedOn: z.array(z.string()).meta({ description: "The operations that it is judged by." }),
  })
  .meta({ id: "Estimate" });

export type Estimate = z.infer<typeof estimateSchema>;

type Run = Pick<Attempt, "startTime" | "endTime" | "plays">;

const isUnderWay = ({ startTime, endTime }: Play): boolean => startTime !== undefined && endTime === undefined;

/** The time that `earlier` took from the point that `run` has reached. The point is a play, if both have it. */
function millisecondsLeft(run: Run, earlier: Run, now: number): number {
  const { startTime = 0, endTime = 0 } = earlier;
  const index = run.plays?.findIndex(isUnderWay) ?? -1;
  const [own, same] = [run.plays?.[index], earlier.plays?.[index]];
  if (!own?.startTime || !same?.startTime || !same.endTime || own.name !== same.name) {
    return endTime - startTime - (now - (run.startTime ?? now));
  }
  const [began, ended] = [Date.parse(same.startTime), Date.parse(same.endTime)];
  return Math.max(0, ended - began - (now - Date.parse(own.startTime))) + endTime - ended;
}

/** The median over the earlier runs. It is 0 once the run has taken longer than they did. */
export function secondsLeft(run: Run, earlier: Run[], now: number): number | undefined {
  const left = earlier.map((each) => millisecondsLeft(run, each, now)).sort((a, b) => a - b);
  const median = left[Math.floor(left.length / 2)];
  return median === undefined ? undefined : Math.max(0, Math.ceil(median / 1000));
}

function hostsReached({ hostCounts = {} }: Attempt): number {
  return Object.values(hostCounts).reduce((sum, count) => sum + count, 0) - (hostCounts.Skipped ?? 0);
}

const titlesOf = ({ steps }: Attempt): string => JSON.stringify(steps.map(({ stage, action }) => [stage, action]));

async function candidatesFor({ store }: Engine, record: OperationRecord): Promise<OperationRecord[]> {
  const succeeded = terms.within(record.metadata.namespace, terms.field("status.phase", "Succeeded"));
  const newest = (term: string): Promise<string[]> =>
    store.redis.zrevrange(keys.index(operations.plural, term), 0, MOST_CANDIDATES - 1);
  const ids = await Promise.all([operationTerms.finished(clusterOf(record)), succeeded].map(newest));
  return (await store.heads(operations, [...new Set(ids.flat())].map(parseId))).filter(
    ({ state: { attempt, isHistory } }) =>
      attempt.phase === "Succeeded" &&
      !isHistory &&
      !attempt.steps.some(({ fromAttempt }) => fromAttempt) &&
      titlesOf(attempt) === titlesOf(record.state.attempt),
  );
}

/** Prefers the runs that reached the nearest number of hosts, and among those the cluster's own. */
export async function estimate(engine: Engine, id: ResourceId): Promise<Estimate> {
  const { store } = engine;
  const purposeOfStored = async (record: OperationRecord): Promise<string | undefined> => {
    const found = await store.get(operations, record.metadata);
    return found && purposeOf(engine, record.state, found.shown);
  };
  const record = requireKept(await store.head(operations, id), id);
  const { attempt, cluster } = record.state;
  if (attempt.phase !== "Running") return { basedOn: [] };
  const candidates = await candidatesFor(engine, record);
  const [own, ...purposes] = await Promise.all([record, ...candidates].map(purposeOfStored));
  const alike = candidates.filter((_, index) => purposes[index] === own);
  const distanceOf = ({ state }: OperationRecord): number =>
    2 * Math.abs(hostsReached(state.attempt) - hostsReached(attempt)) + Number(state.cluster !== cluster);
  const least = Math.min(...alike.map(distanceOf));
  const runs = alike.filter((each) => distanceOf(each) === least).slice(0, MOST_RUNS);
  return {
    secondsLeft: secondsLeft(
      attempt,
      runs.map(({ state }) => state.attempt),
      store.now(),
    ),
    basedOn: runs.map(({ metadata }) => metadata.name),
  };
}
