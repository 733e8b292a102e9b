import { OpenApiGeneratorV31, type RouteConfig } from "@asteasolutions/zod-to-openapi";
import { z } from "zod";
import { describeNeed } from "../access/rights.ts";
import { nameSchema, namespaceSchema } from "../resources/envelope.ts";
import { mapValues } from "../resources/json.ts";
import { VERSION } from "../service/version.ts";
import { HOOK_IN_OPENAPI } from "./hooks.ts";
import { PROBLEM_TYPE, problemSchema } from "./problems.ts";
import type { Reply, Route } from "./route.ts";
import { PREFIXES, ROUTES } from "./routes.ts";

const REFUSALS = {
  400: "The request cannot be parsed.",
  401: "The token is missing or wrong.",
  403: "The caller lacks a role or a grant.",
  404: "There is no such resource.",
  409: "It conflicts with what is stored.",
  410: "That resourceVersion is no longer kept.",
  413: "It is past a limit on size, nesting or aliases.",
  415: "That Content-Type is not taken here.",
  422: "It is invalid. Every fault is listed.",
  429: "Too many logins from this address have failed. See Retry-After.",
  503: "Redis or Kubernetes is away. See Retry-After.",
};

function refusalsOf({ method, body }: Route): RouteConfig["responses"] {
  const applies: Record<string, boolean> = { 409: method !== "get", 410: method === "get", 413: !!body, 415: !!body };
  const content = { [PROBLEM_TYPE]: { schema: problemSchema } };
  return Object.fromEntries(
    Object.entries(REFUSALS).flatMap(([status, description]) =>
      applies[status] === false ? [] : [[status, { description, content }]],
    ),
  );
}

function contentOf(schemas: Record<string, z.ZodType>): Record<string, { schema: z.ZodType }> {
  return mapValues(schemas, (schema) => ({ schema }));
}

function responseOf({ description, schema, content, headers }: Reply): RouteConfig["responses"][string] {
  return { description, headers, content: contentOf({ ...(schema && { "application/json": schema }), ...content }) };
}

function describe(route: Route, prefix: string): RouteConfig {
  const isNamespaced = prefix.includes("{namespace}");
  const params = z.object({
    ...(isNamespaced && { namespace: namespaceSchema }),
    ...(route.path.includes("{name}") && { name: nameSchema }),
    ...route.params?.shape,
  });
  const body = route.body && { required: !route.body.isOptional, content: contentOf(route.body.content) };
  return {
    method: route.method,
    path: prefix + route.path,
    operationId: route.operationId + (isNamespaced ? "InNamespace" : ""),
    summary: route.summary,
    description: route.rule.isForAnyone ? "Any caller may." : `It needs ${describeNeed(route.rule)} in the namespace.`,
    tags: [route.path.split("/")[1] ?? ""],
    security: [{ token: [] }],
    request: { params, query: route.query, headers: route.headers, body },
    responses: { ...mapValues(route.replies, responseOf), ...refusalsOf(route) },
  };
}

export function openApiDocument(): object {
  const generator = new OpenApiGeneratorV31([
    {
      type: "component",
      componentType: "securitySchemes",
      name: "token",
      component: { type: "http", scheme: "bearer" },
    },
    { type: "route", route: HOOK_IN_OPENAPI },
    ...PREFIXES.flatMap((prefix) =>
      ROUTES.map((route) => ({ type: "route" as const, route: describe(route, prefix) })),
    ),
  ]);
  const license = { name: "Apache-2.0", identifier: "Apache-2.0" };
  return generator.generateDocument({ openapi: "3.1.0", info: { title: "clusterops", version: VERSION, license } });
}
