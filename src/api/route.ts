import type { Request, Response } from "express";
import type { z } from "zod";
import { type Caller, lacks, type Need, namespacesOf, requireRight } from "../access/rights.ts";
import { EVERY_NAMESPACE } from "../access/schema.ts";
import type { Engine } from "../engine/engine.ts";
import type { View } from "../engine/reading/view.ts";
import { DEFAULT_NAMESPACE, type ResourceId } from "../model/envelope.ts";
import type { OutsideSources } from "../sources/reference.ts";
import type { Schedulers } from "../store/queue/schedulers.ts";
import type { Signals } from "../store/signals.ts";
import type { Changes } from "../store/watch.ts";

/** Who may call a route in the path's namespace. If the path has none, the right is needed in every namespace. */
export interface Rule extends Need {
  /** The handler checks each namespace itself, so a path with no namespace needs the right in only one. */
  narrows?: boolean;
  /** The route needs no role, as it reveals nothing about other users' resources. */
  isForAnyone?: boolean;
  /** Audits this read. Writes and refusals are always audited. */
  isAudited?: boolean;
}

/** As much of a route as its guard needs. */
export interface Guarded {
  method: string;
  path: string;
  operationId: string;
  rule: Rule;
}

export const VIEWER: Rule = { role: "viewer" };
export const OPERATOR: Rule = { role: "operator" };
export const ADMIN_ONLY: Rule = { role: "admin" };

/** `namespace` is the one in the request's path, if any. */
export function requireRule(caller: Caller, { rule, path }: Guarded, namespace: string | undefined): void {
  if (rule.isForAnyone) return;
  const named = namespace ?? (path.includes("{name}") ? DEFAULT_NAMESPACE : undefined);
  if (named || !rule.narrows) requireRight(caller, rule, named ?? EVERY_NAMESPACE);
  else if (namespacesOf(caller, rule).length === 0) throw lacks(caller, rule, "in some namespace");
}

/** What every handler works with. */
export interface Api {
  engine: Engine;
  schedulers: Schedulers;
  signals: Signals;
  changes: Changes;
  /** Every route that checks a right, and so can appear in the audit trail. */
  routes: readonly Guarded[];
  /** `shared` may answer from a brief cache of Kubernetes, which suits lists and watches. */
  outside: Record<"fresh" | "shared", OutsideSources>;
}

export interface Call<Query> {
  api: Api & { view(freshness: keyof Api["outside"]): View };
  caller: Caller;
  request: Request;
  response: Response;
  query: Query;
  /** The namespace in the path, if there is one. */
  namespace: string | undefined;
  /** The resource that the path names. */
  id: ResourceId;
}

export interface Reply {
  description: string;
  schema?: z.ZodType;
  /** For a body that is not JSON, by media type. */
  content?: Record<string, z.ZodType>;
  headers?: z.ZodObject;
}

/** One entry serves both the router and the OpenAPI document, so that they cannot disagree. */
export interface Route<Query = unknown> {
  method: "get" | "post" | "put" | "patch" | "delete";
  /** Under /api/v1, and again under /namespaces/{namespace}. */
  path: string;
  /** The route is not served under /namespaces/{namespace}. */
  isOfWholeService?: boolean;
  operationId: string;
  summary: string;
  /** The path parameters other than namespace and name. */
  params?: z.ZodObject;
  rule: Rule;
  query: z.ZodObject & z.ZodType<Query>;
  headers?: z.ZodObject;
  body?: { content: Record<string, z.ZodType>; isOptional?: boolean; mostBytes?: number };
  replies: Record<number, Reply>;
  handle(call: Call<Query>): Promise<void>;
}

export function route<Query>(definition: Route<Query>): Route {
  return definition;
}

export function jsonOrYaml(schema: z.ZodType): Record<string, z.ZodType> {
  return { "application/json": schema, "application/yaml": schema };
}

/** A `{path}` may hold slashes. */
export function expressPathOf(path: string): string {
  return path.replace("{path}", "*path").replace(/\{(\w+)\}/g, ":$1");
}
