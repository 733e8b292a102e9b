// An entrypoint asks for its inputs before its steps, and offers its artifacts after them. It repeats the request in its
// output until a worker answers, so a worker that takes over its log also takes over the transfer.
import { ARTIFACT_UNREADABLE } from "../../artifacts/parts.ts";
import { formatId } from "../../model/envelope.ts";
import { errorCode, messageOf } from "../../model/problem.ts";
import { hasStatus } from "../../platform/kubernetes/errors.ts";
import { backOff, pause } from "../../platform/time/pause.ts";
import { ArtifactChannel, type Direction } from "../../runners/artifact-channel.ts";
import type { Request } from "../../runners/protocol.ts";
import type { AttemptRef } from "../../runners/runner.ts";
import { outageOf } from "../../store/connection.ts";
import { requireRunner, type WorkerEngine } from "../engine.ts";
import { callWorker } from "../lanes/lane.ts";
import { frozenArtifactsOf } from "../planning/frozen-plan.ts";
import { artifactsNotKept, inputsNotDelivered } from "../record/outcome.ts";
import { handleOf, readAttempt, refOf, save, withAttempt } from "../record/record.ts";
import type { Attempt, OperationRecord } from "../record/state.ts";
import { deliverInputs, keepArtifacts, type Transfer, TransferRefused } from "./move-artifacts.ts";

/** Serves a request. If the answer is lost, the entrypoint's next request gets it. */
export async function serveRequest(
  engine: WorkerEngine,
  { record, attempt, request }: { record: OperationRecord; attempt: Attempt; request: Request },
  abort: AbortSignal,
): Promise<void> {
  const [ref, handle, runner] = [refOf(record, attempt), handleOf(record, attempt), requireRunner(engine, attempt)];
  const channel = new ArtifactChannel(runner, handle, abort);
  const transfer: Transfer = { engine, ref, channel, abort };
  const about = (error: unknown): object => ({ operation: formatId(record.metadata), cause: messageOf(error) });
  let [failures, giveUpTime] = [0, Infinity];
  while (!abort.aborted) {
    // Read in a transaction: the answer lets the attempt go on, so the transfer's record must be on the replicas first.
    const current = await engine.store.transact((tx) => readAttempt(tx, ref));
    if (!current) return;
    const answer = answerTo(request.type, current.state.attempt);
    if (answer) {
      // The attempt may end before the answer is confirmed.
      return channel.answer(request.type, answer).catch((error) => engine.logger.debug(about(error), "cannot answer"));
    }
    try {
      if (!["starting", "running"].includes((await runner.observe(handle)).kind)) return;
      if (request.type === "inputs") await deliverInputs(transfer, await frozenArtifactsOf(engine.store, attempt));
      else await keepArtifacts(transfer, request.exitCode === 0);
    } catch (error) {
      if (abort.aborted || outageOf(error)) throw error;
      engine.logger.warn(about(error), "cannot transfer artifacts");
      giveUpTime = Math.min(giveUpTime, Date.now() + engine.settings.artifactRetrySeconds * 1000);
      if (isLasting(error) || Date.now() >= giveUpTime) await recordFailure(engine, ref, request.type, error);
      else await pause(backOff(failures++, 200, 10_000), abort);
    }
  }
}

function answerTo(direction: Direction, attempt: Attempt): "done" | "failed" | undefined {
  if (attempt.transferFailure) return "failed";
  return (direction === "inputs" ? attempt.hasInputs : attempt.artifacts) ? "done" : undefined;
}

function isLasting(error: unknown): boolean {
  return error instanceof TransferRefused || errorCode(error) === ARTIFACT_UNREADABLE || hasStatus(error, 403);
}

/** Records a failed transfer, which stops the attempt. Does nothing if another worker has settled it meanwhile. */
function recordFailure(engine: WorkerEngine, ref: AttemptRef, direction: Direction, error: unknown): Promise<void> {
  const advice = hasStatus(error, 403) ? " The worker's account needs get and create on pods/exec." : "";
  const cause = `${messageOf(error).slice(0, 1000).replace(/\.$/, "")}.${advice}`;
  const transferFailure = direction === "inputs" ? inputsNotDelivered(cause) : artifactsNotKept(cause);
  return engine.store.transact(async (tx) => {
    const record = await readAttempt(tx, ref);
    if (!record || answerTo(direction, record.state.attempt)) return;
    tx.essential = true;
    save(tx, withAttempt(record, { transferFailure }));
    callWorker(engine, tx, ref.cluster);
  });
}
