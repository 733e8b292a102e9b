import type { V1ObjectMeta, V1Status } from "@kubernetes/client-node";
import type { Logger } from "pino";
import { backOff, pause } from "../time/pause.ts";
import type { KubernetesApi, Wire } from "./api.ts";
import { hasStatus, KubernetesError } from "./errors.ts";

interface Resource {
  metadata?: Wire<V1ObjectMeta>;
}

type WatchEvent<Item> =
  { type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK"; object: Item } | { type: "ERROR"; object: V1Status };

export interface MirrorOptions<Item> {
  api: KubernetesApi;
  path: string;
  labelSelector: string;
  logger: Logger;
  /** Returns the key that `get` finds an item by. */
  keyOf: (item: Item) => string;
  /** Removes unneeded fields from an item. */
  trim?: (item: Item) => void;
  onChange: (item: Item, isGone: boolean) => void;
  /** The server ends each watch after this long, which is how a dead connection is told from a quiet one. */
  watchSeconds?: number;
}

const WATCH_SECONDS = 20;
/** A resumed watch misses nothing, so the periodic relist only guards against a faulty server. */
const RELIST_MS = 30 * 60_000;

/** A list, kept current by a watch. The library's informer stops for good after one failure. */
export class Mirror<Item extends Resource> {
  readonly #options: MirrorOptions<Item>;
  readonly #watchSeconds: number;
  readonly #silenceMs: number;
  #byKey = new Map<string, Map<string, Item>>();
  #trustedUntil = 0;

  constructor(options: MirrorOptions<Item>) {
    this.#options = options;
    this.#watchSeconds = options.watchSeconds ?? WATCH_SECONDS;
    this.#silenceMs = this.#watchSeconds * 1250 + 1000;
  }

  /** Returns the items under a key, or all items. Returns undefined if the mirror may be stale. */
  get(key?: string): Item[] | undefined {
    if (Date.now() >= this.#trustedUntil) return undefined;
    const groups = key === undefined ? [...this.#byKey.values()] : [this.#byKey.get(key)];
    return groups.flatMap((group) => [...(group?.values() ?? [])]);
  }

  async run(signal: AbortSignal): Promise<void> {
    for (let failures = 0; !signal.aborted; ) {
      try {
        let version = await this.#relist(signal);
        for (const until = Date.now() + RELIST_MS; Date.now() < until && !signal.aborted; failures = 0) {
          const earliest = Date.now() + 500;
          version = await this.#watch(version, signal);
          // A proxy that ends every watch at once must not make this spin.
          await pause(Math.max(0, earliest - Date.now()), signal);
        }
      } catch (error) {
        this.#trustedUntil = 0;
        if (signal.aborted) break;
        // 410 only means that our version is too old, which a new list fixes.
        if (!hasStatus(error, 410))
          this.#options.logger.warn({ err: error }, `Lost the watch of ${this.#options.path}`);
        await pause(backOff(failures++, 200, 15_000), signal);
      }
    }
    this.#trustedUntil = 0;
  }

  async #relist(signal: AbortSignal): Promise<string> {
    const { api, path, labelSelector, trim, onChange } = this.#options;
    const { items, resourceVersion } = await api.list<Item>({ path, query: { labelSelector }, signal }, trim);
    const before = new Map([...this.#byKey.values()].flatMap((group) => [...group]));
    this.#byKey = new Map();
    const changed = items.filter((item) => {
      const uid = item.metadata?.uid ?? "";
      const known = before.get(uid);
      before.delete(uid);
      this.#keep(item);
      return known?.metadata?.resourceVersion !== item.metadata?.resourceVersion;
    });
    this.#trust();
    // Deletions come first, which is how a watch reports an object that is re-created under its name.
    for (const item of before.values()) onChange(item, true);
    for (const item of changed) onChange(item, false);
    return resourceVersion;
  }

  /** Returns the version to go on from. */
  async #watch(from: string, signal: AbortSignal): Promise<string> {
    const { api, path, labelSelector } = this.#options;
    const query = {
      labelSelector,
      watch: true,
      allowWatchBookmarks: true,
      resourceVersion: from,
      timeoutSeconds: this.#watchSeconds,
    };
    const decoder = new TextDecoder();
    let version = from;
    let rest = "";
    for await (const chunk of api.stream({ path, query, signal, timeoutMs: this.#silenceMs })) {
      const lines = (rest + decoder.decode(chunk, { stream: true })).split("\n");
      rest = lines.pop() ?? "";
      for (const line of lines) version = this.#apply(JSON.parse(line) as WatchEvent<Item>) ?? version;
    }
    this.#trust();
    return version;
  }

  #apply(event: WatchEvent<Item>): string | undefined {
    if (event.type === "ERROR") {
      const { code = 500, reason = "", message = "The watch failed." } = event.object;
      throw new KubernetesError(code, reason, message);
    }
    this.#trust();
    if (event.type !== "BOOKMARK") {
      this.#options.trim?.(event.object);
      if (event.type === "DELETED") this.#drop(event.object);
      else this.#keep(event.object);
      this.#options.onChange(event.object, event.type === "DELETED");
    }
    return event.object.metadata?.resourceVersion;
  }

  #trust(): void {
    this.#trustedUntil = Date.now() + this.#silenceMs;
  }

  #keep(item: Item): void {
    const key = this.#options.keyOf(item);
    this.#byKey.set(key, (this.#byKey.get(key) ?? new Map<string, Item>()).set(item.metadata?.uid ?? "", item));
  }

  #drop(item: Item): void {
    const key = this.#options.keyOf(item);
    const group = this.#byKey.get(key);
    group?.delete(item.metadata?.uid ?? "");
    if (group?.size === 0) this.#byKey.delete(key);
  }
}
