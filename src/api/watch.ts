import { z } from "zod";
import { formatId } from "../model/envelope.ts";
import type { ResourceKind } from "../service/kinds/kind.ts";
import { facetsOf, type Listed, type Stored } from "../store/kind.ts";
import { type Filter, findAll, passes } from "../store/list.ts";
import type { Store } from "../store/store.ts";
import type { Change } from "../store/watch.ts";
import { bodyOf, knownProblem } from "./problems.ts";
import type { Call } from "./route.ts";
import { beginStream, endOf, send } from "./stream.ts";

const HEARTBEAT_MS = 10_000;
const LINES = "application/x-ndjson";
const EVENTS = "text/event-stream";

const eventSchema = z
  .object({
    type: z.enum(["ADDED", "MODIFIED", "DELETED", "BOOKMARK", "ERROR"]),
    object: z
      .looseObject({})
      .meta({ description: "The resource. A BOOKMARK has only its resourceVersion, and an ERROR is a Problem." }),
  })
  .meta({ id: "WatchEvent" });

export const WATCH_CONTENT = { [LINES]: eventSchema, [EVENTS]: z.string() };

export interface Watched<State, Body> {
  served: ResourceKind<State, Body>;
  filter: Filter;
  /** The version from before anything was read. */
  version: number;
  /** Set when one resource is watched. */
  only?: Listed<State, Body>;
}

export async function streamWatch<State, Body>(
  call: Call<{ resourceVersion?: number }>,
  watched: Watched<State, Body>,
): Promise<void> {
  const { api, request, response } = call;
  const resumeAfter = resumePointOf(call);
  if (resumeAfter !== undefined) await api.changes.requireKept(resumeAfter);
  const type = request.accepts([LINES, EVENTS]) === EVENTS ? EVENTS : LINES;
  const abort = endOf(response);
  let lastSent = Date.now();
  const emit = (event: { type: string; object: object }, version?: string): Promise<void> => {
    lastSent = Date.now();
    const json = JSON.stringify(event);
    return send(response, type === LINES ? `${json}\n` : `${version ? `id: ${version}\n` : ""}data: ${json}\n\n`);
  };

  beginStream(response, type);
  try {
    for await (const change of changesOf(call, watched, resumeAfter, abort)) {
      if (typeof change !== "number") {
        // Initial events are not in version order, so they get no id to resume from.
        await emit(
          { type: change.type, object: await objectOf(call, watched.served, change) },
          change.isInitial ? undefined : change.head.metadata.resourceVersion,
        );
        if (watched.only && (change.type === "DELETED" || watched.served.isOver?.(change.head))) break;
      } else if (Date.now() - lastSent >= HEARTBEAT_MS) {
        await emit({ type: "BOOKMARK", object: { metadata: { resourceVersion: String(change) } } }, String(change));
      }
    }
  } catch (error) {
    const problem = knownProblem(error);
    if (!problem) throw error;
    await emit({ type: "ERROR", object: bodyOf(problem) });
  }
  response.end();
}

async function objectOf<State, Body>(
  { api }: Call<unknown>,
  served: ResourceKind<State, Body>,
  { head, shown }: Change<State, Body>,
): Promise<object> {
  if (shown !== undefined) return served.present(api.view("shared"), { head, shown });
  return { apiVersion: served.kind.apiVersion, kind: served.kind.kind, metadata: head.metadata };
}

function versionOf({ head }: { head: Stored<unknown> }): number {
  return Number(head.metadata.resourceVersion);
}

async function* changesOf<State, Body>(
  { api }: Call<unknown>,
  watched: Watched<State, Body>,
  resumeAfter: number | undefined,
  abort: AbortSignal,
): AsyncGenerator<(Change<State, Body> & { isInitial?: boolean }) | number> {
  const { served, filter, version, only } = watched;
  /** Items read at a version later than the watch's start. Older events for them are skipped. */
  const ahead = new Map<string, number>();
  if (resumeAfter === undefined) {
    for await (const item of initialItems(api.engine.store, watched, abort)) {
      if (versionOf(item) > version) ahead.set(formatId(item.head.metadata), versionOf(item));
      yield { type: "ADDED", ...item, isInitial: true };
    }
  } else if (only && served.isOver?.(only.head) && versionOf(only) <= resumeAfter) {
    // A resumed watch of something that is already over would otherwise never end.
    yield { type: "MODIFIED", ...only };
  }
  for await (const change of api.changes.watch(served.kind, filter, resumeAfter ?? version, abort)) {
    if (typeof change === "number" || versionOf(change) > (ahead.get(formatId(change.head.metadata)) ?? 0))
      yield change;
  }
}

async function* initialItems<State, Body>(
  store: Store,
  { served: { kind }, filter, only }: Watched<State, Body>,
  abort: AbortSignal,
): AsyncGenerator<Listed<State, Body>> {
  if (only) return yield only;
  for (const id of await findAll(store, kind, filter)) {
    if (abort.aborted) return;
    const item = await store.get(kind, id);
    if (item && !kind.isHidden?.(item.head) && passes(filter, facetsOf(kind, item.head))) yield item;
  }
}

function resumePointOf({ request, query }: Call<{ resourceVersion?: number }>): number | undefined {
  const lastEventId = /^\d+$/.exec(request.get("last-event-id") ?? "")?.[0];
  return lastEventId === undefined ? query.resourceVersion : Number(lastEventId);
}
