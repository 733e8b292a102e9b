import type { ResourceId } from "../resources/envelope.ts";
import { conflict } from "../resources/problem.ts";
import type { Engine } from "./engine.ts";
import { callWorker } from "./lane.ts";
import { clusterOf, type OperationRecord, operations, requireKept, save, withAttempt } from "./record.ts";

/** Lets an operation that a restore held back take its turn. */
export function resume(engine: Engine, id: ResourceId): Promise<OperationRecord> {
  return engine.store.transact(async (tx) => {
    const record = requireKept(await tx.read(operations, id), id);
    const { isHeld, phase } = record.state.attempt;
    if (!isHeld || phase !== "Queued") throw conflict("NotHeld", `Operation "${id.name}" is not held after a restore.`);
    callWorker(engine, tx, clusterOf(record));
    return save(tx, withAttempt(record, { isHeld: undefined, reason: undefined, message: undefined }));
  });
}
