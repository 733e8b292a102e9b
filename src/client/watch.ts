import type { Metadata } from "../model/envelope.ts";
import { isObject, parseJson } from "../model/json.ts";
import { textOf } from "./bytes.ts";
import { ApiError } from "./errors.ts";
import type { Call, Transport } from "./transport.ts";

export interface Resource {
  metadata: Metadata;
}

export interface WatchEvent<Item> {
  type: "ADDED" | "MODIFIED" | "DELETED";
  object: Item;
}

type Bookmark = { type: "BOOKMARK"; object: { metadata: { resourceVersion: string } } };

/** Three missed heartbeats. */
const SILENCE_MS = 35_000;

/** Watches a collection for ever, and resumes after a cut where it left off. */
export async function* watchMany<Item extends Resource>(
  transport: Transport,
  call: Call,
  from: string | undefined,
): AsyncGenerator<WatchEvent<Item>> {
  const outage = transport.outage(call.signal);
  const versions = new Map<string, string>();
  let resourceVersion = from;
  for (;;) {
    try {
      for await (const event of readEvents<Item>(transport, { ...call, query: { ...call.query, resourceVersion } })) {
        outage.end();
        // The opening ADDED events are not in version order, so the watch cannot resume from them.
        if (resourceVersion || event.type !== "ADDED") resourceVersion = event.object.metadata.resourceVersion;
        if (event.type !== "BOOKMARK") yield* unlessSeen(event, versions);
      }
    } catch (error) {
      if (resourceVersion && error instanceof ApiError && error.status === 410) resourceVersion = undefined;
      else await outage.waitToRetry(error);
    }
  }
}

/** Watches one resource until it is deleted or `isLast` holds. After a cut it goes on from the current state. */
export async function* watchOne<Item extends Resource>(
  transport: Transport,
  call: Call,
  isLast: (item: Item) => boolean,
): AsyncGenerator<WatchEvent<Item>> {
  const outage = transport.outage(call.signal);
  const versions = new Map<string, string>();
  for (;;) {
    try {
      for await (const event of readEvents<Item>(transport, call)) {
        outage.end();
        if (event.type === "BOOKMARK") continue;
        const { uid, name } = event.object.metadata;
        if (versions.size > 0 && !versions.has(uid)) throw deleted(name);
        yield* unlessSeen(event, versions);
        if (event.type === "DELETED" || isLast(event.object)) return;
      }
    } catch (error) {
      await outage.waitToRetry(error instanceof ApiError && error.status === 410 ? transport.closedEarly() : error);
    }
  }
}

export function deleted(name: string): ApiError {
  return new ApiError(404, { code: "NotFound", detail: `"${name}" was deleted meanwhile.` });
}

/** Filters out duplicates, since a restarted watch reports every resource as ADDED again. */
function* unlessSeen<Item extends Resource>(
  event: WatchEvent<Item>,
  versions: Map<string, string>,
): Generator<WatchEvent<Item>> {
  const { uid, resourceVersion } = event.object.metadata;
  const seen = versions.get(uid);
  if (event.type === "DELETED") versions.delete(uid);
  else versions.set(uid, resourceVersion);
  if (event.type !== "ADDED" || seen === undefined) yield event;
  else if (seen !== resourceVersion) yield { type: "MODIFIED", object: event.object };
}

/** One connection's events. It never returns: even a clean end means that the service is going away. */
async function* readEvents<Item>(transport: Transport, call: Call): AsyncGenerator<WatchEvent<Item> | Bookmark> {
  const response = await transport.open({ ...call, query: { ...call.query, watch: true }, silenceMs: SILENCE_MS });
  for await (const lines of transport.linesOf(response, call.signal)) {
    for (const line of textOf(lines).split("\n").filter(Boolean)) {
      const event = parseJson(line);
      if (!isObject(event) || !isObject(event.object)) {
        throw new ApiError(200, { detail: "The answer is not a watch. Is the URL that of a clusterops service?" });
      }
      if (event.type === "ERROR") throw new ApiError(Number(event.object.status), event.object);
      yield event as unknown as WatchEvent<Item> | Bookmark;
    }
  }
  throw transport.closedEarly();
}
