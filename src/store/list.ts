import { parseId, type ResourceId } from "../resources/envelope.ts";
import { matches, type Selector } from "../resources/selectors.ts";
import { keys } from "./keys.ts";
import { AGE_FIELD, type Facets, facetsOf, isIndexedField, type Kind, type Peeked, terms } from "./kind.ts";
import type { Store } from "./store.ts";

export interface Filter {
  labels: Selector;
  fields: Selector;
  /** A substring of the name. */
  name?: string;
}

export interface Page {
  page: number;
  limit: number;
  sortBy: string;
  ascending: boolean;
}

const SCAN_BATCH = 500;

export function passes(filter: Filter, { labels, fields }: Facets): boolean {
  const hasName = (fields["metadata.name"] ?? "").includes(filter.name ?? "");
  return hasName && matches(filter.labels, labels) && matches(filter.fields, fields);
}

/** A page of large bodies would not fit in memory, so those are left for the caller to read one by one. */
export async function list<State, Body>(
  store: Store,
  kind: Kind<State, Body>,
  filter: Filter,
  page: Page,
): Promise<{ items: Peeked<State, Body>[]; totalItems: number }> {
  const { ids, totalItems } = await findPage(store, kind, filter, page);
  const items = await Promise.all(ids.map((id) => store.peek(kind, id)));
  const stillPasses = (item: Peeked<State, Body> | undefined): item is Peeked<State, Body> =>
    item !== undefined && !kind.isHidden?.(item.head) && passes(filter, facetsOf(kind, item.head));
  return { items: items.filter(stillPasses), totalItems };
}

/** Every id that passes the filter, oldest first. */
export async function findAll(store: Store, kind: Kind, filter: Filter): Promise<ResourceId[]> {
  const page = { page: 1, limit: Number.MAX_SAFE_INTEGER, sortBy: AGE_FIELD, ascending: true };
  return (await findPage(store, kind, filter, page)).ids;
}

async function findPage(
  store: Store,
  kind: Kind,
  filter: Filter,
  { page, limit, sortBy, ascending }: Page,
): Promise<{ ids: ResourceId[]; totalItems: number }> {
  const { term, size, isExact } = await narrowestIndex(store, kind, filter);
  const start = (page - 1) * limit;
  if (isExact && sortBy === AGE_FIELD) {
    const [key, stop] = [keys.index(kind.plural, term), start + limit - 1];
    const ids = await (ascending
      ? store.redis.zrange(key, start, String(stop))
      : store.redis.zrevrange(key, start, stop));
    return { ids: ids.map(parseId), totalItems: size };
  }

  const candidates = await store.indexed(kind, term);
  const found: { id: ResourceId; rank: string }[] = [];
  for (let at = 0; at < candidates.length; at += SCAN_BATCH) {
    for (const head of await store.heads(kind, candidates.slice(at, at + SCAN_BATCH))) {
      const facets = facetsOf(kind, head);
      const { namespace, name } = head.metadata;
      if (passes(filter, facets)) found.push({ id: { namespace, name }, rank: facets.fields[sortBy] ?? "" });
    }
  }
  if (sortBy !== AGE_FIELD) found.sort((a, b) => Number(a.rank > b.rank) - Number(a.rank < b.rank));
  if (!ascending) found.reverse();
  return { ids: found.slice(start, start + limit).map(({ id }) => id), totalItems: found.length };
}

/** The smallest index that holds every match. It is exact when it holds nothing else. */
async function narrowestIndex(
  store: Store,
  kind: Kind,
  filter: Filter,
): Promise<{ term: string; size: number; isExact: boolean }> {
  const equalities = (selector: Selector): [string, string][] =>
    selector.flatMap(({ key, values, negated }) => (!negated && values?.length === 1 ? [[key, values[0] ?? ""]] : []));
  const usable = [
    ...equalities(filter.labels).map(([key, value]) => terms.label(key, value)),
    ...equalities(filter.fields).flatMap(([key, value]) =>
      isIndexedField(kind, key) ? [terms.field(key, value)] : [],
    ),
  ];
  const conditions = filter.labels.length + filter.fields.length + (filter.name ? 1 : 0);
  const sized = await Promise.all(
    (usable.length > 0 ? usable : [terms.all]).map(async (term) => ({ term, size: await store.count(kind, term) })),
  );
  const smallest = sized.reduce((best, next) => (next.size < best.size ? next : best));
  return { ...smallest, isExact: conditions === usable.length && conditions <= 1 };
}
