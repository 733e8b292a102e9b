import { LIMITS } from "../model/limits.ts";
import type { CallOptions, Transport } from "./transport.ts";
import { type Resource, type WatchEvent, watchMany, watchOne } from "./watch.ts";

export interface ReadOptions extends CallOptions {
  /** A tagged mask identifies its stored value, so an edit may move it. */
  masks?: "plain" | "tagged";
}

export interface Selection extends ReadOptions {
  labelSelector?: string;
  fieldSelector?: string;
  /** A substring of the name. */
  name?: string;
}

export interface ListAllOptions extends Selection {
  sortBy?: string;
  ascending?: boolean;
}

export interface ListOptions extends ListAllOptions {
  /** From 1. */
  page?: number;
  limit?: number;
}

export interface WatchOptions extends Selection {
  /** Report only changes after this version. Without it, the watch opens with every resource as ADDED. */
  resourceVersion?: string;
}

export interface DeleteOptions extends CallOptions {
  /** Stop unfinished operations first. */
  cancel?: boolean;
}

export interface PatchOptions extends ReadOptions {
  /** Check it, and store nothing. */
  dryRun?: boolean;
}

export interface List<Item> {
  items: Item[];
  totalItems: number;
  resourceVersion: string;
}

export interface JsonPatchOperation {
  op: "add" | "remove" | "replace" | "move" | "copy" | "test";
  path: string;
  from?: string;
  value?: unknown;
}

/** An array is a JSON Patch, and an object a merge patch. */
export type Patch = JsonPatchOperation[] | Record<string, unknown>;

export function headersOfPatch(patch: Patch): Record<string, string> {
  return { "content-type": `application/${Array.isArray(patch) ? "json" : "merge"}-patch+json` };
}

/** The calls that every kind has. A request given as text is sent as YAML. */
export class Collection<Item extends Resource, Request> {
  protected readonly transport: Transport;
  protected readonly path: string;

  constructor(transport: Transport, path: string) {
    this.transport = transport;
    this.path = path;
  }

  async create(body: Request | string, { signal }: CallOptions = {}): Promise<Item> {
    return this.transport.json({ method: "POST", path: this.path, body, signal });
  }

  async get(name: string, { signal, masks }: ReadOptions = {}): Promise<Item> {
    return this.transport.json({ path: this.pathOf(name), query: { masks }, signal });
  }

  /** One page, newest first unless sorted otherwise. */
  async list({ signal, ...query }: ListOptions = {}): Promise<List<Item>> {
    return this.transport.json({ path: this.path, query, signal });
  }

  /** Returns the items from every page. */
  async listAll(options: ListAllOptions = {}): Promise<Item[]> {
    // A resource that is created meanwhile pushes another onto the next page, where it is seen again.
    const byUid = new Map<string, Item>();
    for (let page = 1; ; page++) {
      const { items, totalItems } = await this.list({ ...options, page, limit: LIMITS.pageSize });
      for (const item of items) byUid.set(item.metadata.uid, item);
      if (page * LIMITS.pageSize >= totalItems) return [...byUid.values()];
    }
  }

  /** Goes on until the caller leaves the loop or the signal fires. */
  watch({ signal, resourceVersion, ...query }: WatchOptions = {}): AsyncGenerator<WatchEvent<Item>> {
    return watchMany(this.transport, { path: this.path, query, signal }, resourceVersion);
  }

  /** Opens with the current state. Ends when the resource is deleted, or an operation has finished. */
  watchOne(name: string, { signal }: CallOptions = {}): AsyncGenerator<WatchEvent<Item>> {
    return watchOne(this.transport, { path: this.pathOf(name), signal }, (item: Item) => this.isFinished(item));
  }

  async replace(name: string, body: Request | Item | string, { signal, ...query }: PatchOptions = {}): Promise<Item> {
    return this.transport.json({ method: "PUT", path: this.pathOf(name), query, body, signal });
  }

  async patch(name: string, body: Patch, { signal, ...query }: PatchOptions = {}): Promise<Item> {
    const headers = headersOfPatch(body);
    return this.transport.json({ method: "PATCH", path: this.pathOf(name), query, body, headers, signal });
  }

  /** Returns the last state. It has a `deletionTimestamp` if work must stop before it goes. */
  async delete(name: string, { signal, ...query }: DeleteOptions = {}): Promise<Item> {
    return this.transport.json({ method: "DELETE", path: this.pathOf(name), query, signal });
  }

  protected async act(name: string, verb: string, body: unknown, { signal }: CallOptions): Promise<Item> {
    const path = `${this.pathOf(name)}/${verb}`;
    return this.transport.json({ method: "POST", path, body, signal });
  }

  protected isFinished(_item: Item): boolean {
    return false;
  }

  protected pathOf(name: string): string {
    return `${this.path}/${pathSegment(name)}`;
  }
}

/** Refuses "", "." and "..", which change a URL's path however they are escaped. */
export function pathSegment(name: string): string {
  if (/^\.{0,2}$/.test(name)) throw new TypeError(`"${name}" is not a name.`);
  return encodeURIComponent(name);
}
