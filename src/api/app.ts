import express, { type ErrorRequestHandler, type Express, type RequestHandler } from "express";
import type { Logger } from "pino";
import { z } from "zod";
import { DEFAULT_NAMESPACE, formatId, nameSchema, namespaceSchema } from "../resources/envelope.ts";
import { Problem } from "../resources/problem.ts";
import { parse } from "../resources/validation.ts";
import type { Service } from "../service/service.ts";
import { forStatus } from "../sources/for-status.ts";
import type { Signals } from "../store/signals.ts";
import { Changes } from "../store/watch.ts";
import { requireToken } from "./authenticate.ts";
import { receiveBody } from "./body.ts";
import { metricsPage, probes } from "./probes.ts";
import { knownProblem, sendProblem } from "./problems.ts";
import { logRequests, REQUEST_ID } from "./request-log.ts";
import type { Api, Route } from "./route.ts";
import { PREFIXES, ROUTES } from "./routes.ts";

const pathSchema = z.object({ namespace: namespaceSchema.optional(), name: nameSchema.optional() });

export function createApp(service: Service, signals: Signals, adminToken: string): Express {
  const { engine } = service;
  const outside = { fresh: forStatus(engine.outside, 0), shared: forStatus(engine.outside, 1000) };
  const api: Api = {
    engine,
    signals,
    changes: new Changes(engine.store, signals),
    view: (freshness) => ({ engine, tx: engine.store.view(), outside: outside[freshness] }),
  };
  let openApi: object | undefined;

  const app = bareApp().use(logRequests(service), probes(service));
  app.get(["/openapi.json", "/api/v1/openapi.json"], async (_request, response) => {
    openApi ??= (await import("./openapi.ts")).openApiDocument();
    response.json(openApi);
  });
  app.use(requireToken(adminToken), metricsPage(service));
  for (const [path, routes] of byPath()) {
    const entry = app.route(PREFIXES.map((prefix) => (prefix + path).replace(/\{(\w+)\}/g, ":$1")));
    for (const route of routes) entry[route.method](...(route.body ? [receiveBody] : []), handlerOf(api, route));
    entry.all(refuseMethod(routes));
  }
  return app.use(refusePath, answerErrors(engine.logger));
}

/** For probes and Prometheus, on a port of their own. It shows nothing that needs a token. */
export function createMetricsApp(service: Service): Express {
  return bareApp().use(probes(service), metricsPage(service), refusePath, answerErrors(service.engine.logger));
}

function bareApp(): Express {
  return express().disable("x-powered-by").disable("etag");
}

function byPath(): Map<string, Route[]> {
  const routes = new Map<string, Route[]>();
  for (const route of ROUTES) routes.set(route.path, [...(routes.get(route.path) ?? []), route]);
  return routes;
}

function handlerOf(api: Api, route: Route): RequestHandler {
  return async (request, response) => {
    response.locals.route = route.path;
    const { namespace, name = "" } = parse(pathSchema, { ...request.params });
    const id = { namespace: namespace ?? DEFAULT_NAMESPACE, name };
    if (route.path.startsWith("/operations/")) response.locals.operation = formatId(id);
    await route.handle({ api, request, response, namespace, id, query: parse(route.query, { ...request.query }) });
  };
}

function refuseMethod(routes: Route[]): RequestHandler {
  const allowed = routes.map(({ method }) => method.toUpperCase()).join(", ");
  return (request, response) => {
    response.set("Allow", allowed);
    throw new Problem(405, "MethodNotAllowed", `This path takes ${allowed}, not ${request.method}.`);
  };
}

const refusePath: RequestHandler = () => {
  throw new Problem(404, "NotFound", "There is no such path. /openapi.json lists them all.");
};

function answerErrors(logger: Logger): ErrorRequestHandler {
  return (error: unknown, _request, response, _next) => {
    const problem = knownProblem(error);
    const requestId = response.get(REQUEST_ID);
    if (!problem) logger.error({ requestId, err: error }, "a request failed");
    // A stream that is cut, and not ended, tells its client to resume.
    if (response.headersSent) response.destroy();
    else
      sendProblem(
        response,
        problem ?? new Problem(500, "Internal", `The service failed. Its log has request ${requestId}.`),
      );
  };
}
