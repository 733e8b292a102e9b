import type { WorkerEngine } from "../src/operations/engine.ts";
import { reconcile } from "../src/operations/reconcile.ts";
import type { WakeUps } from "../src/queue/wake-ups.ts";
import { formatId, type ResourceId } from "../src/resources/envelope.ts";
import { reportFailure } from "./repeat.ts";

/** Takes wake-ups from BullMQ, and moves their clusters on. Returns a function that stops it. */
export function startReconciler(engine: WorkerEngine, wakeUps: WakeUps): () => Promise<void> {
  // Two passes over one cluster are safe but wasteful, so a wake-up that comes during one only asks for another.
  const busy = new Map<string, { again: boolean }>();

  return wakeUps.consume(async (cluster: ResourceId) => {
    const id = formatId(cluster);
    const running = busy.get(id);
    if (running) {
      running.again = true;
      return;
    }
    const turn = { again: true };
    busy.set(id, turn);
    while (turn.again) {
      turn.again = false;
      // The cluster stays due, so the sweep brings it back.
      await reconcile(engine, cluster).catch((error: unknown) =>
        reportFailure(engine.logger, `reconcile ${id}`, error),
      );
    }
    busy.delete(id);
  });
}
