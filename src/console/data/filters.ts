// Turns what people type into a list's filters into what the API selects by.

import type { Client } from "../../client/index.ts";
import type { ResourceId } from "../../model/envelope.ts";
import { readReference } from "../../model/reference-text.ts";

export interface Typed {
  name?: string;
  cluster?: string;
  namespace?: string;
  phase?: string;
  /** Not typed: the cluster whose page the list is on. */
  of?: ResourceId;
}

interface Selection {
  name?: string;
  fieldSelector: string;
}

export const NOTHING = { items: [], totalItems: 0 };

/** A selector has at most 4,096 characters. */
const MOST_CHARACTERS = 3000;

export function typedIn(query: URLSearchParams): Typed {
  const [name, cluster, namespace, phase] = ["name", "cluster", "namespace", "phase"].map(
    (key) => query.get(key) ?? "",
  );
  return { name, cluster, namespace, phase };
}

const plain = (text = ""): string => text.replace(/\s+/g, "").toLowerCase();

/** A whole name means that name alone, so that edge-1 does not bring edge-10. */
export function meantBy(part: string, names: string[]): string[] {
  return names.includes(part) ? [part] : [...new Set(names.filter((name) => name.includes(part)))];
}

/** Returns undefined if nothing can match. Names may be parts, in any case, and may follow their namespace and a slash. */
export async function selectionOf(
  client: Client,
  typed: Typed,
  { phases, signal }: { phases: readonly string[]; signal: AbortSignal },
): Promise<Selection | undefined> {
  if (typed.of) return { fieldSelector: `metadata.namespace=${typed.of.namespace},spec.cluster=${typed.of.name}` };
  const [own, cluster] = [readReference(plain(typed.name)), readReference(plain(typed.cluster))];
  const places = [plain(typed.namespace), own.namespace, cluster.namespace].flatMap((place) => place || []);
  const wanted: Record<string, string[]> = {};
  if (plain(typed.phase)) wanted["status.phase"] = phases.filter((phase) => plain(phase) === plain(typed.phase));
  if (cluster.name || places.length > 0) {
    const ids = (await client.clusters.listAll({ name: cluster.name || undefined, signal })).map(
      ({ metadata }) => metadata,
    );
    const namespaces = places.reduce(
      (left, place) => meantBy(place, left),
      ids.map(({ namespace }) => namespace),
    );
    const names = ids.filter(({ namespace }) => namespaces.includes(namespace)).map(({ name }) => name);
    if (places.length > 0) wanted["metadata.namespace"] = namespaces;
    if (cluster.name) wanted["spec.cluster"] = meantBy(cluster.name, names);
  }
  if (Object.values(wanted).some((values) => values.length === 0)) return undefined;
  const fieldSelector = Object.entries(wanted)
    .map(([field, values]) => `${field} in (${values.join()})`)
    .join();
  if (fieldSelector.length > MOST_CHARACTERS) throw new Error("Too many clusters match. Type more of the name.");
  return { name: own.name || undefined, fieldSelector };
}

/** Takes blanks between labels for commas, as the tables show them, and a comma at the end for nothing. */
export function labelSelectorOf(typed: string): string {
  const tight = typed
    .trim()
    .replace(/\s*(!=|==?|,)\s*/g, "$1")
    .replace(/,+$/, "");
  return tight.includes("(") ? tight : tight.replace(/\s+/g, ",");
}
