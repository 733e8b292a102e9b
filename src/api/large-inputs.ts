// Tells which requests would keep the event loop busy for long: those that bring a large text, or read a large inventory.

import type { Request } from "express";
import { clusters } from "../clusters/kind.ts";
import { operations } from "../engine/record/record.ts";
import { DEFAULT_NAMESPACE, type ResourceId } from "../model/envelope.ts";
import { isObject } from "../model/json.ts";
import { Problem } from "../model/problem.ts";
import { flattenLists } from "../platform/yaml/documents.ts";
import { configMaps } from "../sources/kinds.ts";
import { keys } from "../store/keys.ts";
import type { Store } from "../store/store.ts";
import { documentsOf } from "./body.ts";
import { pathOf } from "./guard.ts";
import type { Route } from "./route.ts";

export const LARGE_BYTES = 128 * 1024;
/** The size of about 500 hosts in the host index. It also covers inventories in Git, in ConfigMaps and with ranges. */
const LARGE_INDEX_BYTES = 12 * 1024;

const NAMES_ITS_RECORD =
  /^\/(clusters|configmaps)\/\{name\}(?:$|\/(?:hosts|hostkeys|inventory|overrides|versions|validate))/;
const PLANS_AN_OPERATION = /^\/operations\/\{name\}\/(?:retry|changes)$/;
const TAKES_DOCUMENTS = /^\/(?:operations|changes|apply)$/;

type Subject = [plural: string, id: ResourceId];

/** Call it once the body has been received. */
export async function hasLargeInput(store: Store, route: Route, request: Request): Promise<boolean> {
  // A watch stays where it is, and so does an import, which has its own limit and arrives in many requests.
  if ("watch" in request.query || route.body?.mostBytes) return false;
  if (Buffer.isBuffer(request.body) && request.body.length > LARGE_BYTES) return true;
  const sizes = await Promise.all((await subjectsOf(store, route, request)).map((subject) => isLarge(store, subject)));
  return sizes.includes(true);
}

async function subjectsOf(store: Store, { method, path }: Route, request: Request): Promise<Subject[]> {
  const { namespace = DEFAULT_NAMESPACE, name = "" } = pathOf(request);
  const plural = NAMES_ITS_RECORD.exec(path)?.[1];
  if (plural) return [[plural, { namespace, name }]];
  if (PLANS_AN_OPERATION.test(path)) {
    const record = await store.head(operations, { namespace, name });
    return record ? [[clusters.plural, { namespace, name: record.state.cluster }]] : [];
  }
  return method === "post" && TAKES_DOCUMENTS.test(path) ? subjectsIn(request, namespace) : [];
}

/** The documents are not checked yet. Their handler says what is wrong with them. */
function subjectsIn(request: Request, inPath: string): Subject[] {
  try {
    return flattenLists(documentsOf(request)).flatMap(({ value }) => subjectsOfDocument(value, inPath));
  } catch (error) {
    if (error instanceof Problem) return [];
    throw error;
  }
}

function subjectsOfDocument(value: unknown, inPath: string): Subject[] {
  if (!isObject(value)) return [];
  const [metadata, spec] = [isObject(value.metadata) ? value.metadata : {}, isObject(value.spec) ? value.spec : {}];
  const namespace = typeof metadata.namespace === "string" ? metadata.namespace : inPath;
  const own = [clusters, configMaps].find(({ kind }) => kind === value.kind);
  const name = own ? metadata.name : spec.cluster;
  return typeof name === "string" ? [[(own ?? clusters).plural, { namespace, name }]] : [];
}

async function isLarge({ redis }: Store, [plural, id]: Subject): Promise<boolean> {
  const [bytes, indexBytes] = await Promise.all([
    redis.hstrlen(keys.record(plural, id), "body"),
    plural === clusters.plural ? redis.strlen(keys.claimedHosts(id)) : 0,
  ]);
  // A stored body is in base64.
  return bytes > (LARGE_BYTES * 4) / 3 || indexBytes > LARGE_INDEX_BYTES;
}
