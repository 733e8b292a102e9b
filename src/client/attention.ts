import type { AttentionItem } from "../fleet/attention/schema.ts";
import { pathSegment } from "./collection.ts";
import type { CallOptions, Transport } from "./transport.ts";

export type AttentionOptions = CallOptions & Partial<Pick<AttentionItem, "cluster" | "reason">>;

/** The list of what needs a person. */
export class Attention {
  readonly #transport: Transport;
  readonly #path: string;

  constructor(transport: Transport, path: string) {
    this.#transport = transport;
    this.#path = path;
  }

  /** The whole list, the most urgent first. */
  async list({ signal, ...query }: AttentionOptions = {}): Promise<AttentionItem[]> {
    return (await this.#transport.json<{ items: AttentionItem[] }>({ path: this.#path, query, signal })).items;
  }

  /** Takes an item off the list. It stops, approves and mends nothing. */
  async dismiss(id: string, { signal }: CallOptions = {}): Promise<AttentionItem> {
    return this.#transport.json({ method: "POST", path: `${this.#path}/${pathSegment(id)}/dismiss`, signal });
  }
}
