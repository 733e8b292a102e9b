import type { MaskContext } from "../logs/log-masker.ts";
import { appendIfTurn, type LogState, readLogState } from "../logs/log-store.ts";
import { requireRunner, type WorkerEngine } from "./engine.ts";
import { secretsOf } from "./frozen-plan.ts";
import { Progress } from "./progress.ts";
import { type Attempt, handleOf, type OperationRecord, refOf } from "./record.ts";
import { GAP_NOTICE, Transcript } from "./transcript.ts";

interface Cursor {
  output: string;
  mask?: MaskContext;
}

/** `overtaken`: another worker is collecting this log. */
export type Collected = "closed" | "interrupted" | "overtaken";

/** Follows an attempt's output into its log, for as long as one connection to the runner lasts. */
export async function collectLog(
  engine: WorkerEngine,
  record: OperationRecord,
  attempt: Attempt,
  abort: AbortSignal,
): Promise<Collected> {
  const { store, settings } = engine;
  const runner = requireRunner(engine, attempt);
  const log = await readLogState(store.redis, attempt.id);
  if (!log || log.closed) return "closed";
  if (!attempt.instance) return closeLog(engine, attempt, log, "");

  const cursor: Cursor = log.cursor ? (JSON.parse(log.cursor) as Cursor) : { output: "" };
  const transcript = new Transcript(attempt, await secretsOf(engine, attempt), cursor.mask);
  const progress = new Progress(store, refOf(record, attempt));
  let { turn } = log;
  try {
    for await (const output of runner.output(handleOf(record, attempt), cursor.output, abort)) {
      const { text, news } = transcript.read(output);
      const next = JSON.stringify({ output: output.cursor, mask: transcript.context } satisfies Cursor);
      const closing = output.isLast === true;
      // Reported first: if this worker dies in between, the next one reads the same news again.
      await progress.report(news);
      const append = { turn: turn++, cursor: next, text, closing, mostBytes: settings.maxLogBytes };
      if (!(await appendIfTurn(store.redis, attempt.id, append))) return "overtaken";
      if (closing) return "closed";
    }
    return "interrupted";
  } finally {
    progress.flush();
  }
}

/** Ends a log whose rest cannot be read. */
export async function abandonLog(engine: WorkerEngine, attempt: Attempt): Promise<Collected> {
  const log = await readLogState(engine.store.redis, attempt.id);
  return !log || log.closed ? "closed" : closeLog(engine, attempt, log, `${GAP_NOTICE}\n`);
}

async function closeLog(engine: WorkerEngine, attempt: Attempt, log: LogState, text: string): Promise<Collected> {
  const append = { turn: log.turn, cursor: log.cursor, text, closing: true, mostBytes: engine.settings.maxLogBytes };
  return (await appendIfTurn(engine.store.redis, attempt.id, append)) ? "closed" : "overtaken";
}
