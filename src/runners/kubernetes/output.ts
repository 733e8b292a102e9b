import { LineSplitter } from "../../logs/lines.ts";
import type { Call } from "../../platform/kubernetes/api.ts";
import { hasStatus, KubernetesError, Silence } from "../../platform/kubernetes/errors.ts";
import { backOff, pause } from "../../platform/time/pause.ts";
import type { Handle, Observation, Output } from "../runner.ts";
import { classifyPod } from "./classify.ts";
import { HeartbeatFilter, SILENCE_MS } from "./heartbeats.ts";
import { isStamped, LogReading, timeOf } from "./log-cursor.ts";
import { type Peek, SkipFinder, type Stretch } from "./log-skips.ts";
import { CONTAINER } from "./marks.ts";
import type { Objects } from "./objects.ts";

const MOST_FAILURES = 5;
const STAMP_BYTES = 64;

/** The kubelet sends these messages instead of the log, often with status 200. */
const LOG_GONE = /unable to retrieve container logs|no such file or directory/;

interface Request {
  objects: Objects;
  podName: string;
  hasExited: boolean;
  abort: AbortSignal;
}

function logCall({ objects, podName, abort }: Request, query: Call["query"]): Call {
  const path = `${objects.path("pods", podName)}/log`;
  return { path, query: { container: CONTAINER, timestamps: true, ...query }, signal: abort };
}

async function peek(request: Request, line: Parameters<Peek>[0]): ReturnType<Peek> {
  const call = logCall(request, { limitBytes: STAMP_BYTES, tailLines: line === "last" ? 1 : undefined });
  let text = "";
  try {
    for await (const chunk of request.objects.api.stream(call)) text += chunk.toString("latin1");
  } catch {
    // Ignore the error: dropping the followed connection would lose output that only it can still deliver.
  }
  return timeOf({ text });
}

async function* readStretches(
  request: Request,
  since: string | undefined,
  splitter: LineSplitter,
): AsyncGenerator<Stretch> {
  const { objects, hasExited, abort } = request;
  const call = logCall(request, { follow: !hasExited, sinceTime: since });
  // Unless it is followed, the kubelet reads one file.
  const skips = hasExited ? undefined : new SkipFinder((line) => peek(request, line), since === undefined);
  const heartbeats = new HeartbeatFilter();
  try {
    for await (const received of objects.api.stream({ ...call, timeoutMs: SILENCE_MS })) {
      const chunk = heartbeats.push(received);
      if (chunk.length === 0) continue;
      const lines = splitter.push(chunk);
      const stretches = (await skips?.split(lines, chunk.length)) ?? [{ lines }];
      // A peek that was aborted must not be reported as a possible gap.
      abort.throwIfAborted();
      yield* stretches;
      skips?.wait();
    }
    splitter.push(heartbeats.end());
  } finally {
    skips?.stopWaiting();
  }
}

/** Reads until the server ends the response. Only for a container that has exited can that be the log's end. */
async function* readOnce(request: Request, cursor: string): AsyncGenerator<Output> {
  const reading = new LogReading(cursor);
  const splitter = new LineSplitter();
  let hasNews = false;
  let complaint: string | undefined;
  for await (const { lines, mayFollowGap } of readStretches(request, reading.sinceTime, splitter)) {
    const last = lines.at(-1);
    if (last) complaint = isStamped(last) ? undefined : last.text;
    const output = reading.take(lines, mayFollowGap);
    if (output.lines.length === 0) continue;
    hasNews = true;
    yield output;
  }
  // A response also ends cleanly when the kubelet dies, so the log ends only when a read returns nothing new.
  if (!request.hasExited || hasNews) return;
  const rest = splitter.end();
  complaint = rest.find((line) => !isStamped(line))?.text ?? complaint;
  if (complaint) throw new KubernetesError(500, "", `The kubelet cannot read the log: ${complaint.slice(0, 500)}`);
  const output = reading.take(rest);
  yield { ...output, ...(!reading.hasResumed && { afterGap: true }), isLast: true };
}

function isLogGone(error: unknown): boolean {
  return hasStatus(error, 400, 404) || (hasStatus(error, 500) && LOG_GONE.test(error.message));
}

function withEnding(output: Output, pod: Observation): Output {
  const isPastSteps = output.isLast && pod.kind === "exited" && pod.steps.at(-1)?.exitCode !== undefined;
  return isPastSteps ? { ...output, isPastSteps } : output;
}

/** Reads as much as the pod's state allows. Throws only for a failure that says nothing about the log. */
async function* readRound(objects: Objects, handle: Handle, from: string, abort: AbortSignal): AsyncGenerator<Output> {
  const pod = await objects.findPod(handle);
  const observation = classifyPod(pod, Date.now());
  const { kind } = observation;
  if (["gated", "starting"].includes(kind)) return;
  if (!pod || kind === "neverStarted") {
    yield { lines: [], cursor: from, isLast: true, ...(!pod && { afterGap: true }) };
    return;
  }
  const hasExited = kind === "exited";
  const request = { objects, podName: pod.metadata?.name ?? "", hasExited, abort };
  let cursor = from;
  try {
    for await (const output of readOnce(request, from)) {
      cursor = output.cursor;
      yield withEnding(output, observation);
    }
  } catch (error) {
    if (hasExited && isLogGone(error)) yield { lines: [], cursor, afterGap: true, isLast: true };
    else if (hasExited || !(error instanceof Silence || isLogGone(error))) throw error;
  }
}

/** Follows a pod's log. Throws if Kubernetes keeps failing, and the caller can resume from the last cursor. */
export async function* followLog(
  objects: Objects,
  handle: Handle,
  from: string,
  abort: AbortSignal,
): AsyncGenerator<Output> {
  if (handle.instance === undefined) {
    yield { lines: [], cursor: from, isLast: true };
    return;
  }
  let cursor = from;
  let failures = 0;
  for (let idleRounds = 0; !abort.aborted; idleRounds++) {
    try {
      for await (const output of readRound(objects, handle, cursor, abort)) {
        [cursor, failures, idleRounds] = [output.cursor, 0, 0];
        yield output;
        if (output.isLast) return;
      }
      failures = 0;
    } catch (error) {
      if (!abort.aborted && ++failures >= MOST_FAILURES) throw error;
    }
    // A stream ends a moment before the pod's status says why.
    await pause(backOff(idleRounds, 25, 400), abort);
  }
}
