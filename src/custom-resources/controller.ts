// Carries specs in from Kubernetes, and statuses out. Every worker runs this, and any number may work on one object.

import { setMaxListeners } from "node:events";
import type { Gate } from "../engine/engine.ts";
import { canonicalJson } from "../model/json.ts";
import type { KubernetesApi } from "../platform/kubernetes/api.ts";
import { Mirror } from "../platform/kubernetes/mirror.ts";
import { pause } from "../platform/time/pause.ts";
import type { ResourceKind } from "../service/kinds/kind.ts";
import type { Service } from "../service/service.ts";
import { repeat } from "../store/control-loop.ts";
import { keys } from "../store/keys.ts";
import { Signals } from "../store/signals.ts";
import { Changes } from "../store/watch.ts";
import type { Context } from "./context.ts";
import { CUSTOM_KINDS, type CustomKind, isCluster, isOperation } from "./kinds.ts";
import { markGate } from "./mark.ts";
import { collectionPathOf, type KubeObject, readStatusSchema, trim } from "./object.ts";
import { ObjectQueue } from "./queue.ts";
import { Takeover } from "./takeover.ts";

const LOOK_MS = 2000;
/** A namespace that cannot be listed holds up the others no longer than this. */
const FIRST_LISTS_MS = 15_000;
const WATCH_SECONDS = 60;

export class CustomResources {
  readonly gates: Gate[];
  readonly #service: Service;
  readonly #context: Context;
  readonly #queue: ObjectQueue;
  readonly #stop: AbortSignal;
  /** By kind, and then by namespace. */
  readonly #mirrors = new Map<CustomKind, Map<string | undefined, Mirror<KubeObject>>>();
  readonly #watches: Promise<void>[] = [];
  #definitionsTime = 0;

  constructor(service: Service, api: KubernetesApi, stop: AbortSignal) {
    const takeover = new Takeover(api, () => this.#queue.touchAll(({ isKubean }) => isKubean));
    const { config, engine, schedulers } = service;
    this.#service = service;
    this.#stop = AbortSignal.any([stop]);
    setMaxListeners(0, this.#stop);
    this.#context = { config, engine, schedulers, api, takeover, schemas: new Map() };
    this.#queue = new ObjectQueue(this.#context, this.#firstLists(), this.#stop);
    this.gates = [markGate, takeover.gate];
  }

  async run(): Promise<void> {
    const { engine, config, connection } = this.#service;
    const signals = new Signals(connection);
    const changes = new Changes(engine.store, signals);
    const duty = (name: string, everyMs: number, runOnce: () => Promise<void>): Promise<void> =>
      repeat({ name, everyMs, runOnce }, engine.logger, this.#stop);
    const served = new Set(CUSTOM_KINDS.map((kind) => kind.served));
    await Promise.all([
      duty("custom resource definitions", LOOK_MS, () => this.#look()),
      this.#firstLists().then(() => duty("deleted objects", config.resyncSeconds * 1000, () => this.#expectLinked())),
      ...[...served].map((kind) => duty(`statuses of ${kind.kind.plural}`, LOOK_MS, () => this.#follow(changes, kind))),
    ]);
    await Promise.all([this.#queue.drain(), ...this.#watches]);
    signals.close();
  }

  /** Whether the kind is not installed, or its watch is current. */
  #isListed(kind: CustomKind): boolean {
    const mirrors = this.#context.schemas.has(kind) ? [...(this.#mirrors.get(kind)?.values() ?? [])] : [];
    return this.#definitionsTime > 0 && mirrors.every((mirror) => mirror.get("") !== undefined);
  }

  async #firstLists(): Promise<void> {
    for (const until = Date.now() + FIRST_LISTS_MS; !this.#stop.aborted && Date.now() < until; ) {
      await pause(50, this.#stop);
      if (CUSTOM_KINDS.every((kind) => this.#isListed(kind)) && this.#context.takeover.isInformed) return;
    }
  }

  /** Definitions may be installed, replaced or removed at any time, and kubean's operator may come and go. */
  async #look(): Promise<void> {
    const { api, schemas, takeover, config } = this.#context;
    const isResync = Date.now() > this.#definitionsTime + config.resyncSeconds * 1000;
    const kinds = CUSTOM_KINDS.filter((kind) => isResync || !schemas.has(kind));
    const found = await Promise.all(kinds.map(async (kind) => ({ kind, schema: await readStatusSchema(api, kind) })));
    // Before the watches start, so that nothing is written to an object of a live operator.
    if (takeover.clusters.size > 0 || takeover.operator || found.some(({ kind, schema }) => kind.isKubean && schema))
      await takeover.lookForOperator();
    for (const { kind, schema } of found) {
      const hasChanged = canonicalJson(schema) !== canonicalJson(schemas.get(kind));
      if (schema) schemas.set(kind, schema);
      else schemas.delete(kind);
      if (schema && !this.#mirrors.has(kind)) this.#watch(kind);
      if (schema && hasChanged) this.#queue.touchAll((each) => each === kind);
    }
    if (isResync && this.#definitionsTime === 0 && schemas.size === 0)
      this.#context.engine.logger.warn(
        'no definition is installed: run "clusterops crds | kubectl apply --server-side -f -"',
      );
    if (isResync) this.#definitionsTime = Date.now();
    await this.#awaitKubeanLists();
  }

  async #awaitKubeanLists(): Promise<void> {
    const { takeover } = this.#context;
    const kinds = CUSTOM_KINDS.filter((kind) => kind.isKubean && (isCluster(kind) || isOperation(kind)));
    for (const until = Date.now() + LOOK_MS; !takeover.isInformed && Date.now() < until && !this.#stop.aborted; ) {
      takeover.isInformed = kinds.every((kind) => this.#isListed(kind));
      await pause(20, this.#stop);
    }
  }

  #watch(kind: CustomKind): void {
    const { api, engine } = this.#context;
    const mirrors = new Map<string | undefined, Mirror<KubeObject>>();
    for (const namespace of kind.isKubean ? [undefined] : (engine.settings.objectRights?.namespaces ?? [])) {
      const mirror = new Mirror<KubeObject>({
        api,
        path: collectionPathOf(kind, namespace),
        labelSelector: "",
        logger: engine.logger,
        keyOf: ({ metadata }) => metadata.name,
        trim,
        onChange: (object, isGone) => this.#queue.see(kind, object, isGone),
        watchSeconds: WATCH_SECONDS,
      });
      mirrors.set(namespace, mirror);
      this.#watches.push(mirror.run(this.#stop));
    }
    this.#mirrors.set(kind, mirrors);
  }

  async #expectLinked(): Promise<void> {
    for (const key of await this.#context.engine.store.redis.smembers(keys.linkedObjects)) {
      const [resource, ...rest] = key.split("/");
      const place = { name: rest.pop() ?? "", namespace: rest.pop() };
      const kind = CUSTOM_KINDS.find((each) => each.resource === resource);
      const mirror = kind && this.#context.schemas.has(kind) && this.#mirrors.get(kind)?.get(place.namespace);
      if (mirror && mirror.get(place.name)?.length === 0) this.#queue.expect(kind, place);
    }
  }

  /** It begins with every object of the kind, since events may have been missed. */
  async #follow(changes: Changes, served: ResourceKind): Promise<void> {
    const kinds = CUSTOM_KINDS.filter((kind) => kind.served === served);
    const version = await this.#context.engine.store.version();
    this.#queue.touchAll((kind) => kind.served === served);
    for await (const change of changes.watch(served.kind, { labels: [], fields: [] }, version, this.#stop)) {
      if (typeof change !== "number") this.#queue.touch(kinds, change.head.metadata);
    }
  }
}
