import { isFinal } from "../resources/phases.ts";
import type { Holding, Runner } from "../runners/runner.ts";
import { runnersOf, type WorkerEngine } from "./engine.ts";
import { isOpen } from "./open-attempts.ts";
import { attemptsOf, handleOf, operations, ownerOf } from "./record.ts";
import { trustLanesIfNoStrays } from "./strays.ts";

/** A stalled worker can prepare an attempt long after it ended. What it made never starts, and goes here. */
export async function sweepOrphans(engine: WorkerEngine): Promise<void> {
  const held = await Promise.all(
    runnersOf(engine).map(async (runner) => ({ runner, holdings: await runner.holdings() })),
  );
  await trustLanesIfNoStrays(
    engine,
    held.flatMap(({ holdings }) => holdings),
  );
  for (const { runner, holdings } of held) for (const holding of holdings) await sweep(engine, runner, holding);
}

async function sweep(
  { store, logger }: WorkerEngine,
  runner: Runner,
  { ref, isUnreleased, mayBeRunning }: Holding,
): Promise<void> {
  const record = await store.head(operations, ownerOf(ref));
  const attempt = record && attemptsOf(record).find(({ id }) => id === ref.id);
  if (attempt && (!isFinal(attempt.phase) || !isUnreleased)) return;
  if (await isOpen(store.redis, ref)) return;
  if (record && attempt) return runner.release(handleOf(record, attempt));
  // Redis can lose writes, as in a restore. Killing half an upgrade would be worse than letting it end.
  if (mayBeRunning) logger.warn({ attempt: ref.id }, "an attempt that has no record is running, and is left alone");
  else await runner.remove(ref);
}
