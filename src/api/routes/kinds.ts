import { z } from "zod";
import { namespacesOf } from "../../access/rights.ts";
import { EVERY_NAMESPACE } from "../../access/schema.ts";
import type { DefinedKind } from "../../engine/submission/define.ts";
import { parseFieldSelector, parseLabelSelector, type Requirement, resolveField } from "../../model/selectors.ts";
import { locationOf, type ResourceKind, requireItem } from "../../service/kinds/kind.ts";
import { AGE_FIELD, choicesOf, fieldNamesOf, NAMESPACE_FIELD, type Peeked } from "../../store/kind.ts";
import { type Filter, list } from "../../store/list.ts";
import { documentOf, locatingFaults } from "../body.ts";
import { actsOn } from "../guard.ts";
import { CREATED_HEADERS, OUTCOME_HEADER, outcomeHeaders, REMOVED_HEADERS } from "../headers.ts";
import { DEFAULT_LIMIT, dryRunQuery, type ListQuery, listQuery, noQuery, watchQuery } from "../queries.ts";
import { removeAndWarn } from "../referrers.ts";
import { ADMIN_ONLY, type Call, jsonOrYaml, type Route, route, VIEWER } from "../route.ts";
import { send } from "../stream.ts";
import { streamWatch, WATCH_CONTENT } from "../watch.ts";
import { editRoutes, write } from "./edit.ts";

function equals(key: string, ...values: string[]): Requirement {
  return { key, values, negated: false };
}

function filterOf({ kind, choices }: ResourceKind, query: ListQuery, namespaces: string[]): Filter {
  const fields = parseFieldSelector(query.fieldSelector ?? "", fieldNamesOf(kind), { ...choicesOf(kind), ...choices });
  return {
    labels: parseLabelSelector(query.labelSelector ?? ""),
    fields: namespaces.includes(EVERY_NAMESPACE) ? fields : [...fields, equals(NAMESPACE_FIELD, ...namespaces)],
    name: query.name?.trim().toLowerCase(),
  };
}

async function sendPage<State, Body>(
  { api, response }: Call<unknown>,
  served: ResourceKind<State, Body>,
  items: Peeked<State, Body>[],
  rest: { totalItems: number; resourceVersion: string },
): Promise<void> {
  const view = api.view("shared");
  const small = await Promise.all(items.map(async ({ head, shown }) => shown && served.present(view, { head, shown })));
  if (small.every(Boolean)) return void response.json({ items: small, ...rest });

  await send(response.type("json"), '{"items":[');
  let separator = "";
  for (const [index, { head }] of items.entries()) {
    const large =
      small[index] || response.destroyed ? undefined : await api.engine.store.get(served.kind, head.metadata);
    const item = large ? await served.present(view, large) : small[index];
    if (!item) continue;
    await send(response, separator + JSON.stringify(item));
    separator = ",";
  }
  response.end(`],${JSON.stringify(rest).slice(1)}`);
}

/** List, get and watch, which are the same for every kind. */
function readRoutes<State, Body>(served: ResourceKind<State, Body>): Route[] {
  const { kind, title, schema, readers = VIEWER } = served;
  const listSchema = z
    .object({ items: z.array(schema), totalItems: z.int(), resourceVersion: z.string() })
    .meta({ id: `${title}List` });
  return [
    route({
      method: "get",
      path: `/${kind.plural}`,
      operationId: `list${title}s`,
      summary: `List or watch ${kind.plural}`,
      rule: { ...readers, narrows: true },
      query: listQuery,
      replies: {
        200: { description: "One page, or a stream of changes.", schema: listSchema, content: WATCH_CONTENT },
      },
      async handle(call) {
        const { api, query } = call;
        const { store } = api.engine;
        const filter = filterOf(served, query, call.namespace ? [call.namespace] : namespacesOf(call.caller, readers));
        const sortBy = resolveField(query.sortBy ?? AGE_FIELD, fieldNamesOf(kind), "sortBy");
        // The version is read before the list, so that a watch from it misses no change.
        const version = await store.version();
        if (query.watch) return streamWatch(call, { served, filter, version });
        const page = {
          page: query.page ?? 1,
          limit: query.limit ?? DEFAULT_LIMIT,
          sortBy,
          ascending: query.ascending ?? false,
        };
        const { items, totalItems } = await list(store, kind, filter, page);
        await sendPage(call, served, items, { totalItems, resourceVersion: String(version) });
      },
    }),
    route({
      method: "get",
      path: `/${kind.plural}/{name}`,
      operationId: `get${title}`,
      summary: `Read or watch one of the ${kind.plural}`,
      rule: readers,
      query: watchQuery,
      replies: { 200: { description: "The resource, or a stream of its changes.", schema, content: WATCH_CONTENT } },
      async handle(call) {
        const { api, id, query, response } = call;
        const version = query.watch ? await api.engine.store.version() : 0;
        const only = await requireItem(api.engine.store, served, id);
        const filter = {
          labels: [],
          fields: [equals(NAMESPACE_FIELD, id.namespace), equals("metadata.name", id.name)],
        };
        if (query.watch) await streamWatch(call, { served, filter, version, only });
        else response.json(await served.present(api.view("fresh"), only));
      },
    }),
  ];
}

/** POST, PUT and PATCH. */
function writeRoutes<State, Body>(served: ResourceKind<State, Body>, defined: DefinedKind<State, Body>): Route[] {
  const { kind, title, schema } = served;
  return [
    ...editRoutes(served, defined.requestSchema, (engine, tx, target, value, caller) =>
      defined.define(engine, tx, { value, target, caller, mode: "replace" }),
    ),
    route({
      method: "post",
      path: `/${kind.plural}`,
      operationId: `create${title}`,
      summary: `Create one of the ${kind.plural}`,
      rule: { ...ADMIN_ONLY, narrows: true },
      query: dryRunQuery,
      body: { content: jsonOrYaml(defined.requestSchema) },
      replies: {
        200: { description: "A dry run: what would be stored.", schema, headers: outcomeHeaders("created") },
        201: { description: "It is stored.", schema, headers: CREATED_HEADERS },
      },
      async handle(call) {
        const { api, caller, response, namespace } = call;
        const document = documentOf(call.request);
        const given = { value: document.value, target: { namespace }, caller, mode: "create" } as const;
        const written = await locatingFaults(document, () =>
          write(call, (tx) => defined.define(api.engine, tx, given)),
        );
        actsOn(response, kind.plural, written.head.metadata);
        if (!call.query.dryRun) response.status(201).location(locationOf(kind, written.head.metadata));
        response.set(OUTCOME_HEADER, written.outcome).json(await served.present(api.view("shared"), written));
      },
    }),
  ];
}

/** Builds a kind's routes from its entry in `KINDS`. */
export function kindRoutes(served: ResourceKind): Route[] {
  const { defined } = served;
  const isPlain = defined && !defined.describeKnown;
  return [...readRoutes(served), ...(isPlain ? writeRoutes(served, defined) : []), ...deleteRoutes(served)];
}

function deleteRoutes(served: ResourceKind): Route[] {
  const { kind, title, schema, remove } = served;
  if (!remove) return [];
  return [
    route({
      method: "delete",
      path: `/${kind.plural}/{name}`,
      operationId: `delete${title}`,
      summary: `Delete a ${title}, and all that it owns`,
      rule: ADMIN_ONLY,
      query: noQuery,
      replies: { 200: { description: "Its last state.", schema, headers: REMOVED_HEADERS } },
      async handle(call) {
        const { api, id, response } = call;
        const removed = await removeAndWarn(call, kind, () => remove(api.engine, id));
        response.json(await served.present(api.view("shared"), removed));
      },
    }),
  ];
}
