import { z } from "zod";
import { formatId, type ResourceId } from "../resources/envelope.ts";
import { facetsOf, type Listed } from "../store/kind.ts";
import { type Filter, findAll, passes } from "../store/list.ts";
import type { Change } from "../store/watch.ts";
import { bodyOf, knownProblem } from "./problems.ts";
import type { Call } from "./route.ts";
import type { Served } from "./served-kinds.ts";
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
  served: Served<State, Body>;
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
  const lastEventId = /^\d+$/.exec(request.get("last-event-id") ?? "")?.[0];
  const resumeAfter = lastEventId === undefined ? call.query.resourceVersion : Number(lastEventId);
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
        // What was there at the start comes in no order of version, so a client cannot resume from it.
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
  served: Served<State, Body>,
  { head, shown }: Change<State, Body>,
): Promise<object> {
  if (shown !== undefined) return served.present(api.view("shared"), { head, shown });
  return { apiVersion: served.kind.apiVersion, kind: served.kind.kind, metadata: head.metadata };
}

async function* changesOf<State, Body>(
  { api }: Call<unknown>,
  { served, filter, version, only }: Watched<State, Body>,
  resumeAfter: number | undefined,
  abort: AbortSignal,
): AsyncGenerator<(Change<State, Body> & { isInitial?: boolean }) | number> {
  const versionOf = ({ head }: Pick<Listed<State, Body>, "head">): number => Number(head.metadata.resourceVersion);
  // A resumed watch of something that is already over would otherwise never end.
  if (only && resumeAfter !== undefined && served.isOver?.(only.head) && versionOf(only) <= resumeAfter) {
    yield { type: "MODIFIED", ...only };
  }
  const { store } = api.engine;
  const ahead = new Map<string, number>();
  const initial: ResourceId[] =
    resumeAfter !== undefined ? [] : only ? [only.head.metadata] : await findAll(store, served.kind, filter);
  for (const id of initial) {
    const item = only ?? (await store.get(served.kind, id));
    if (abort.aborted) return;
    if (!item || served.kind.isHidden?.(item.head) || !passes(filter, facetsOf(served.kind, item.head))) continue;
    if (versionOf(item) > version) ahead.set(formatId(id), versionOf(item));
    yield { type: "ADDED", ...item, isInitial: true };
  }
  for await (const change of api.changes.watch(served.kind, filter, resumeAfter ?? version, abort)) {
    const isKnown = typeof change !== "number" && versionOf(change) <= (ahead.get(formatId(change.head.metadata)) ?? 0);
    if (!isKnown) yield change;
  }
}
