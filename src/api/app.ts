import express, { type ErrorRequestHandler, type Express, type RequestHandler, Router } from "express";
import type { Logger } from "pino";
import { FailureLimit } from "../access/failure-limit.ts";
import type { View } from "../engine/reading/view.ts";
import { requireUnowned } from "../engine/submission/ownership.ts";
import { DEFAULT_NAMESPACE, formatId } from "../model/envelope.ts";
import { Problem, unavailable } from "../model/problem.ts";
import { parse } from "../model/validation.ts";
import type { Service } from "../service/service.ts";
import { forStatus } from "../sources/for-status.ts";
import type { Signals } from "../store/signals.ts";
import { IDENTITY_TOPIC } from "../store/store.ts";
import { Changes } from "../store/watch.ts";
import { authenticate, callerIn, type SignInCode, signIn } from "./authenticate.ts";
import { receiveBody } from "./body.ts";
import { consoleFiles } from "./console.ts";
import { auditCall, guard, pathOf } from "./guard.ts";
import { type Helper, trustParent } from "./helper.ts";
import { hooks } from "./hooks.ts";
import { hasLargeInput } from "./large-inputs.ts";
import { knownProblem, refuseOtherMethods, sendProblem } from "./problems.ts";
import { logRequests, REQUEST_ID } from "./request-log.ts";
import { type Api, expressPathOf, type Guarded, type Route, VIEWER } from "./route.ts";
import { PREFIXES, ROUTES } from "./routes/table.ts";

/** Metrics cover the whole fleet, so they need the viewer role in every namespace. */
const METRICS: Guarded = { method: "get", path: "/metrics", operationId: "readMetrics", rule: VIEWER };

export interface AppOptions {
  adminToken: string;
  code?: SignInCode;
  /** Serves the requests that have large inputs. */
  helper?: Helper;
}

export function createApp(service: Service, signals: Signals, { adminToken, code, helper }: AppOptions): Express {
  const api = apiOf(service, signals);
  let openApi: object | undefined;

  const app = bareApp().set("trust proxy", service.config.trustedProxies).use(logRequests(service), probes(service));
  app.get(["/openapi.json", "/api/v1/openapi.json"], async (_request, response) => {
    openApi ??= (await import("./openapi.ts")).openApiDocument();
    response.json(openApi);
  });
  const failedLogins = new FailureLimit("logins", service.config.failuresPerMinute);
  app.use(consoleFiles(), hooks(service)).post("/api/v1/sign-in", signIn(api.engine, code, failedLogins));
  app
    .use(authenticate(service, adminToken, failedLogins))
    .get("/metrics", guard(api, METRICS))
    .use(metricsPage(service));
  return withRoutes(app, api, helper);
}

export function createHelperApp(service: Service, signals: Signals, secret: string): Express {
  return withRoutes(bareApp().set("trust proxy", 1).use(trustParent(secret)), apiOf(service, signals));
}

function apiOf({ engine, schedulers }: Service, signals: Signals): Api {
  // Keeps the digest key current for reads. A write detects a new key by itself.
  signals.on(IDENTITY_TOPIC, () => void engine.store.rereadIdentity().catch(() => undefined));
  return {
    engine,
    schedulers,
    signals,
    changes: new Changes(engine.store, signals),
    routes: [...ROUTES, METRICS],
    outside: { fresh: forStatus(engine.outside, 0), shared: forStatus(engine.outside, 1000) },
  };
}

function withRoutes(app: Express, api: Api, helper?: Helper): Express {
  for (const path of new Set(ROUTES.map((route) => route.path))) {
    const routes = ROUTES.filter((route) => route.path === path);
    const entry = app.route(PREFIXES.map((prefix) => expressPathOf(prefix + path)));
    for (const route of routes)
      entry[route.method](
        guard(api, route),
        ...(route.body ? [receiveBody(route.body.mostBytes)] : []),
        handlerOf(api, route, helper),
      );
    entry.all(refuseOtherMethods(routes.map(({ method }) => method)));
  }
  return app.use(refusePath, auditErrors(api), answerErrors(api.engine.logger));
}

/** Serves probes and metrics on their own port, with no token. */
export function createMetricsApp(service: Service): Express {
  return bareApp().use(probes(service), metricsPage(service), refusePath, answerErrors(service.engine.logger));
}

function bareApp(): Express {
  return express().disable("x-powered-by").disable("etag");
}

function handlerOf(api: Api, route: Route, helper?: Helper): RequestHandler {
  return async (request, response) => {
    const { namespace, name = "" } = pathOf(request);
    const id = { namespace: namespace ?? DEFAULT_NAMESPACE, name };
    if (route.path.startsWith("/operations/")) response.locals.operation = formatId(id);
    const query = parse(route.query, { ...request.query });
    response.locals.isDryRun = query.dryRun === true;
    if (helper && (await hasLargeInput(api.engine.store, route, request))) return helper.forward(request, response);
    const { engine, outside } = api;
    const caller = callerIn(response);
    const view = (freshness: keyof Api["outside"]): View => ({
      engine,
      tx: engine.store.view(),
      outside: outside[freshness],
      caller,
      hasTaggedMasks: query.masks === "tagged",
    });
    const plural = route.method === "delete" ? /^\/(\w+)\/\{name\}$/.exec(route.path)?.[1] : undefined;
    if (plural) await requireUnowned(engine, engine.store.view(), { kind: { plural }, id });
    await route.handle({ api: { ...api, view }, caller, request, response, namespace, id, query });
    void auditCall(api, response);
  };
}

function auditErrors(api: Api): ErrorRequestHandler {
  return (error: unknown, _request, response, next) => {
    void auditCall(api, response, knownProblem(error) ?? new Problem(500, "Internal", "The service failed."));
    next(error);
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
    // Destroying the stream, rather than ending it, tells the client to resume.
    if (response.headersSent) response.destroy();
    else
      sendProblem(
        response,
        problem ?? new Problem(500, "Internal", `The service failed. Its log has request ${requestId}.`),
      );
  };
}

/** /healthz is the liveness probe. /readyz is the readiness probe, which needs Redis to answer. */
function probes({ engine, shutdown }: Service): Router {
  return Router()
    .get("/healthz", (_request, response) => void response.json({ status: "ok" }))
    .get("/readyz", async (_request, response) => {
      if (shutdown.hasBegun) throw unavailable("Stopping", "This process is stopping.");
      await engine.store.version();
      response.json({ status: "ok" });
    });
}

function metricsPage({ metrics, engine }: Service): Router {
  return Router().get("/metrics", async (_request, response) => {
    response.type(metrics.registry.contentType).send(await metrics.render(engine));
  });
}
