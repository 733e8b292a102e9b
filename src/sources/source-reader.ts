import { formatId, type ResourceId } from "../resources/envelope.ts";
import { own } from "../resources/json.ts";
import { unavailable } from "../resources/problem.ts";
import { didYouMean } from "../resources/suggest.ts";
import { keys } from "../store/keys.ts";
import type { Store } from "../store/store.ts";
import type { Transaction } from "../store/transaction.ts";
import { configMaps, decodeSecretValue, secrets } from "./kinds.ts";
import type { OutsideSources, Reference, SourceKind } from "./reference.ts";
import { type Source, storableSource } from "./source.ts";

export type { Source };

export interface Unresolved {
  unresolved: string;
}

export const NO_OUTSIDE_SOURCES: OutsideSources = { namespaces: [], read: () => Promise.resolve(undefined) };

/** A status is worth more prompt than whole. */
const STATUS_PATIENCE_MS = 1500;

/** Shares each answer for a while, so that a list of operations asks Kubernetes once for a ConfigMap. */
export function forStatus(outside: OutsideSources, sharedMs: number): OutsideSources {
  const answers = new Map<string, Answer>();
  return {
    namespaces: outside.namespaces,
    read(kind, namespace, name) {
      const key = `${kind} ${namespace}/${name}`;
      const known = answers.get(key);
      if (known) return known;
      const answer = promptly(outside.read(kind, namespace, name));
      if (sharedMs === 0) return answer;
      const forget = (): void => void setTimeout(() => answers.delete(key), sharedMs).unref();
      answers.set(key, answer);
      answer.then(forget, forget);
      return answer;
    },
  };
}

type Answer = ReturnType<OutsideSources["read"]>;

function promptly(answer: Answer): Answer {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(
      () => reject(unavailable("KubernetesUnavailable", "Kubernetes is slow.")),
      STATUS_PATIENCE_MS,
    );
    void answer.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

/** Follows references to the service's ConfigMaps and Secrets, and to those in Kubernetes. */
export class SourceReader {
  readonly #store: Store;
  readonly #tx: Transaction;
  readonly #outside: OutsideSources;

  constructor(store: Store, tx: Transaction, outside: OutsideSources) {
    this.#store = store;
    this.#tx = tx;
    this.#outside = outside;
  }

  async find(kind: SourceKind, reference: Reference, owner: ResourceId, key: string): Promise<Source | Unresolved> {
    const id = { namespace: reference.namespace ?? owner.namespace, name: reference.name };
    const definition = kind === "Secret" ? secrets : configMaps;
    const asksKubernetes = reference.source !== "service" && this.#outside.namespaces.includes(id.namespace);
    const [stored, outside] = await Promise.all([
      reference.source === "kubernetes" ? undefined : this.#tx.read(definition, id),
      asksKubernetes ? this.#outside.read(kind, id.namespace, id.name) : undefined,
    ]);
    const label = `${kind} "${formatId(id)}"`;
    if (stored && outside) {
      return { unresolved: `${label} is both in the service and in Kubernetes. Add source: service or kubernetes.` };
    }
    const entries = stored?.state.hashes ?? outside;
    if (!entries) return { unresolved: `There is no ${label} ${this.#searched(reference, asksKubernetes)}.` };
    const entry = own(entries, key);
    if (entry === undefined)
      return { unresolved: `${label} has no key "${key}".${didYouMean(key, Object.keys(entries))}` };
    if (!stored) return storableSource(this.#store.hash(entry), () => Promise.resolve(entry));

    const load = async (): Promise<string> => {
      const value = (await this.#tx.readBody(definition, id)).data[key] ?? "";
      return kind === "Secret" ? decodeSecretValue(value) : value;
    };
    return { ...storableSource(entry, load), neededBy: keys.neededBy(definition.plural, id) };
  }

  #searched(reference: Reference, askedKubernetes: boolean): string {
    if (askedKubernetes) return reference.source ? "in Kubernetes" : "in the service or in Kubernetes";
    const { namespaces } = this.#outside;
    if (reference.source === "service" || (!reference.source && namespaces.length === 0)) return "in the service";
    const readable = namespaces.length > 0 ? `only ${namespaces.join(", ")}` : "no namespace";
    return `that the service can read. In Kubernetes it reads ${readable} (--source-namespaces)`;
  }
}
