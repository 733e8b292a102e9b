// Remembers every object, and decides which to work on and when. The objects of one cluster take turns.

import pLimit from "p-limit";
import { formatObject } from "../access/objects.ts";
import { DEFAULT_NAMESPACE, formatId, nameSchema, type ResourceId } from "../model/envelope.ts";
import { canonicalJson } from "../model/json.ts";
import { backOff } from "../platform/time/pause.ts";
import { onePassAtATime, reportFailure } from "../store/control-loop.ts";
import type { Context } from "./context.ts";
import { CUSTOM_KINDS, type CustomKind, isCluster, isOperation } from "./kinds.ts";
import { isRace, type KubeObject, ObjectChanged, Tracked, versionOf } from "./object.ts";
import { type Entry, type Next, passOver } from "./pass.ts";
import { kubeanJobOf } from "./past.ts";
import { runOf } from "./runs.ts";

const GROUPS_AT_ONCE = 8;
const MOST_BACK_OFF_MS = 15_000;
/** Someone else's write of a status is corrected no sooner, so two writers that disagree cannot spin. */
const STATUS_DELAY_MS = 2000;

interface Queued extends Entry {
  /** Its cluster, or else a name of its own. */
  group: ResourceId;
  /** Its creation time, and then the resourceVersion that it was first seen with, which is finer. */
  order: [number, number];
  /** The object as of the last event. */
  seen?: KubeObject;
  isDue: boolean;
  failures: number;
  races: number;
  alarm?: { time: number; timer: NodeJS.Timeout };
}

type Place = { namespace?: string; name: string };

function groupOf({ kind, id, object }: Tracked): ResourceId {
  const cluster = isCluster(kind) ? id.name : object?.spec?.cluster;
  return { namespace: id.namespace, name: typeof cluster === "string" ? cluster : `${kind.kind}:${id.name}` };
}

function inputsOf(object?: KubeObject): string {
  return canonicalJson([versionOf(object), object?.metadata.labels, object?.metadata.annotations]);
}

const byAge = ({ order: one }: Queued, { order: other }: Queued): number => one[0] - other[0] || one[1] - other[1];

export class ObjectQueue {
  readonly #context: Context;
  readonly #stop: AbortSignal;
  readonly #entries = new Map<string, Queued>();
  readonly #groups = new Map<string, Set<Queued>>();
  readonly #clustersSince = new Map<string, number>();
  readonly #busy = new Set<Promise<void>>();
  readonly #request: (group: ResourceId) => Promise<void>;

  /** No pass begins before `listed`, so that each sees all of its cluster's objects. */
  constructor(context: Context, listed: Promise<void>, stop: AbortSignal) {
    this.#context = context;
    this.#stop = stop;
    const limit = pLimit(GROUPS_AT_ONCE);
    this.#request = onePassAtATime("custom resources", context.engine.logger, async (group) => {
      await listed;
      await limit(() => (stop.aborted ? undefined : this.#pass(group)));
    });
  }

  /** Takes in an event of a watch. */
  see(kind: CustomKind, object: KubeObject, isGone: boolean): void {
    const entry = this.#entryOf(kind, object.metadata);
    const { tracked, seen } = entry;
    if (isGone && tracked.object && tracked.object.metadata.uid !== object.metadata.uid) return;
    this.#update(entry, isGone ? undefined : object);
    this.#makeDue(entry, isGone || inputsOf(seen) !== inputsOf(object) ? 0 : STATUS_DELAY_MS);
  }

  /** For a resource that has changed in the service. */
  touch(kinds: CustomKind[], { namespace, name }: ResourceId): void {
    for (const { resource, isKubean } of kinds) {
      const key = formatObject({ resource, namespace: isKubean ? undefined : namespace, name });
      const entry = isKubean && namespace !== DEFAULT_NAMESPACE ? undefined : this.#entries.get(key);
      if (entry) this.#makeDue(entry, 0);
    }
  }

  touchAll(passes: (kind: CustomKind) => boolean): void {
    for (const entry of this.#entries.values()) if (passes(entry.tracked.kind)) this.#makeDue(entry, 0);
  }

  /** For an object that has a link. If no watch has shown it, it was deleted while no worker was looking. */
  expect(kind: CustomKind, place: Place): void {
    if (!this.#entries.has(formatObject({ resource: kind.resource, ...place })))
      this.#makeDue(this.#entryOf(kind, place), 0);
  }

  async drain(): Promise<void> {
    for (const { alarm } of this.#entries.values()) clearTimeout(alarm?.timer);
    await Promise.all(this.#busy);
  }

  #entryOf(kind: CustomKind, place: Place): Queued {
    const tracked = new Tracked(this.#context.api, kind, place);
    const known = this.#entries.get(tracked.key);
    if (known) return known;
    const entry: Queued = {
      tracked,
      group: groupOf(tracked),
      order: [0, 0],
      since: 0,
      isAccepted: false,
      isDue: false,
      failures: 0,
      races: 0,
    };
    this.#entries.set(tracked.key, entry);
    this.#join(entry, entry.group);
    return entry;
  }

  #join(entry: Queued, group: ResourceId | undefined): void {
    const members = this.#groups.get(formatId(entry.group));
    if (members?.delete(entry) && members.size === 0) this.#groups.delete(formatId(entry.group));
    if (!group) return;
    entry.group = group;
    this.#groups.set(formatId(group), (this.#groups.get(formatId(group)) ?? new Set<Queued>()).add(entry));
  }

  #update(entry: Queued, object: KubeObject | undefined): void {
    const { tracked, seen } = entry;
    const { takeover } = this.#context;
    [tracked.object, entry.seen] = [object, object];
    if (tracked.kind.isKubean && isCluster(tracked.kind) && object) takeover.clusters.add(tracked.id.name);
    if (!object) return;
    const { uid, creationTimestamp, resourceVersion } = object.metadata;
    if (uid !== seen?.metadata.uid) {
      entry.order = [Date.parse(creationTimestamp), Number(resourceVersion)];
      entry.isAccepted = false;
    }
    if (versionOf(object) !== versionOf(seen)) {
      entry.since = Date.now();
      entry.failures = 0;
      if (isCluster(tracked.kind)) this.#clustersSince.set(tracked.id.namespace, entry.since);
      this.#join(entry, groupOf(tracked));
    }
    // The lane is held at once, until a pass has seen that the Job has ended.
    const job = kubeanJobOf(object);
    const wasSeen = entry.isAccepted && seen && kubeanJobOf(seen);
    if (job && !wasSeen) takeover.jobs.set(tracked.key, { cluster: entry.group, job });
  }

  #makeDue(entry: Queued, delayMs: number): void {
    if (this.#stop.aborted) return;
    const time = Date.now() + delayMs;
    if (delayMs > 0 && entry.alarm && entry.alarm.time <= time) return;
    clearTimeout(entry.alarm?.timer);
    entry.alarm = delayMs > 0 ? { time, timer: setTimeout(() => this.#makeDue(entry, 0), delayMs) } : undefined;
    if (entry.alarm) return;
    entry.isDue = true;
    const passing: Promise<void> = this.#request(entry.group).finally(() => this.#busy.delete(passing));
    this.#busy.add(passing);
  }

  async #pass(group: ResourceId): Promise<void> {
    const members = (): Queued[] => [...(this.#groups.get(formatId(group)) ?? [])];
    const isWaiting = ({ tracked, isAccepted }: Queued): boolean => runOf(tracked.kind) !== undefined && !isAccepted;
    if (!members().some(({ isDue }) => isDue)) return;
    // Waiting work is all tried together, so that the oldest goes first.
    const isJustEdited = ({ tracked, since }: Queued): boolean =>
      isCluster(tracked.kind) && since > Date.now() - MOST_BACK_OFF_MS;
    const withWaiting = members().some((entry) => entry.isDue && (isWaiting(entry) || isJustEdited(entry)));
    const chosen = new Set(members().filter((entry) => entry.isDue || (withWaiting && isWaiting(entry))));
    for (const entry of chosen) {
      clearTimeout(entry.alarm?.timer);
      entry.alarm = undefined;
      entry.isDue = false;
    }
    try {
      if ([...chosen].some(isWaiting)) await this.#requireClusterSeen(group);
    } catch (error) {
      for (const entry of chosen) this.#settle(entry, { error });
      return;
    }
    for (const entry of members()) if (isCluster(entry.tracked.kind)) chosen.add(entry);
    await passOver(this.#context, {
      due: [...chosen].toSorted(byAge),
      operations: () =>
        members()
          .filter(({ tracked: { kind } }) => kind.isKubean && isOperation(kind))
          .toSorted(byAge)
          .flatMap(({ tracked }) => tracked.object ?? []),
      clustersSince: this.#clustersSince.get(group.namespace) ?? 0,
      settle: (entry, next) => this.#settle(entry as Queued, next),
    });
  }

  /** Each kind has its own watch, so an edit of a cluster may show later than the operation that followed it. */
  async #requireClusterSeen({ namespace, name }: ResourceId): Promise<void> {
    const { api, schemas, engine } = this.#context;
    const isServed = ({ isKubean }: CustomKind): boolean =>
      isKubean
        ? namespace === DEFAULT_NAMESPACE
        : Boolean(engine.settings.objectRights?.namespaces.includes(namespace));
    const kinds = CUSTOM_KINDS.filter((kind) => isCluster(kind) && schemas.has(kind) && isServed(kind));
    const fetchOne = async (kind: CustomKind): Promise<void> => {
      const object = await new Tracked(api, kind, { namespace: kind.isKubean ? undefined : namespace, name }).fetch();
      const watched = object && this.#entries.get(formatObject({ resource: kind.resource, ...object.metadata }));
      if (inputsOf(object) !== inputsOf(watched?.seen)) throw new ObjectChanged();
    };
    if (nameSchema.safeParse(name).success) await Promise.all(kinds.map(fetchOne));
  }

  #settle(entry: Queued, next: Next): void {
    const { tracked } = entry;
    if (typeof next !== "object") entry.races = 0;
    if (next === undefined) {
      entry.failures = 0;
      if (!tracked.object && !entry.isDue) this.#forget(entry);
      return;
    }
    if (typeof next === "number") return this.#makeDue(entry, Math.max(1, next - Date.now()));
    const isBrief = next !== "backOff" && isRace(next.error);
    if (next !== "backOff" && !isBrief) reportFailure(this.#context.engine.logger, tracked.key, next.error);
    // Races have their own count, so that one after many failures is still retried soon.
    this.#makeDue(
      entry,
      isBrief ? backOff(entry.races++, 50, MOST_BACK_OFF_MS) : backOff(entry.failures++, 1000, MOST_BACK_OFF_MS),
    );
  }

  #forget(entry: Queued): void {
    const { kind, id, key } = entry.tracked;
    if (kind.isKubean && isCluster(kind)) this.#context.takeover.clusters.delete(id.name);
    clearTimeout(entry.alarm?.timer);
    this.#entries.delete(key);
    this.#join(entry, undefined);
  }
}
