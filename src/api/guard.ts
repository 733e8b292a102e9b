import type { Request, RequestHandler, Response } from "express";
import { z } from "zod";
import { type AuditEvent, audit } from "../access/audit.ts";
import { holderOf, Unauthorized } from "../access/caller.ts";
import type { Caller } from "../access/rights.ts";
import { hasExpired, TOKENS_TOPIC } from "../access/token-kind.ts";
import { DEFAULT_NAMESPACE, nameSchema, namespaceSchema, type ResourceId } from "../model/envelope.ts";
import { canonicalJson } from "../model/json.ts";
import type { Problem } from "../model/problem.ts";
import { parse } from "../model/validation.ts";
import { addressOf, callerIn } from "./authenticate.ts";
import { REQUEST_ID } from "./request-log.ts";
import { type Api, type Guarded, requireRule } from "./route.ts";

const pathSchema = z.object({ namespace: namespaceSchema.optional(), name: nameSchema.optional() });

/** Rights are also polled, since a signal may be lost and a token's expiry sends none. */
const RECHECK_MS = 1000;

/** What a request acted on, for the audit trail. */
export type Subject = Pick<AuditEvent, "namespace" | "resource" | "detail">;

interface Called {
  route: Guarded;
  path: z.infer<typeof pathSchema>;
  address: string;
}

/** What a request leaves in its response's `locals`. */
interface Notes {
  called?: Called;
  subjects?: Subject[];
  /** The namespace in the body, if the handler has read it. */
  namespace?: string;
  isDryRun?: boolean;
}

export function pathOf(request: Request): z.infer<typeof pathSchema> {
  return parse(pathSchema, { ...request.params });
}

/** Records a resource that the path does not name, such as a new one. Each gets its own audit entry. */
export function actsOn(response: Response, plural: string, { namespace, name }: ResourceId, detail?: string): void {
  response.locals.subjects ??= [];
  (response.locals.subjects as Subject[]).push({ namespace, resource: `${plural}/${name}`, detail });
}

/** Enforces a route's rule before the body is read, and for as long as the request lasts. */
export function guard(api: Api, route: Guarded): RequestHandler {
  return (request, response, next) => {
    response.locals.route = route.path;
    const caller = callerIn(response);
    const path = pathOf(request);
    // The address is saved now, since a closed socket no longer reports it.
    response.locals.called = { route, path, address: addressOf(request) };
    requireRule(caller, route, path.namespace);
    if (route.method === "get" && caller.identity.via !== "adminToken") cutWhenRightsEnd(api, caller, response);
    next();
  };
}

/**
 * Audits a call once. Call this when the handler ends, not when the client disconnects: a write continues without its
 * client. A download calls it sooner, before its first byte.
 */
export async function auditCall({ engine }: Api, response: Response, problem?: Problem): Promise<void> {
  const { called, subjects, isDryRun } = response.locals as Notes;
  if (!called) return;
  response.locals.called = undefined;
  const { route, address } = called;
  const changesNothing = route.method === "get" ? !route.rule.isAudited : isDryRun;
  if (changesNothing && problem?.status !== 403) return;
  const { identity } = callerIn(response);
  const common = { identity, address, action: route.operationId, requestId: response.get(REQUEST_ID) };
  const ending = problem ? endingOf(problem) : ({ outcome: "done", status: response.statusCode } as const);
  const all = subjects ?? [subjectOf(called, response.locals as Notes)];
  await Promise.all(all.map((subject) => audit(engine, { ...common, ...subject, ...ending })));
}

function subjectOf({ route, path }: Called, notes: Notes): Subject {
  const plural = route.path.split("/")[1];
  if (path.name) return { namespace: path.namespace ?? DEFAULT_NAMESPACE, resource: `${plural}/${path.name}` };
  return { namespace: notes.namespace ?? path.namespace, resource: plural };
}

/** Only a 403's message is audited, since other messages may quote what the caller sent. */
function endingOf({ status, code, message }: Problem): Pick<AuditEvent, "outcome" | "status" | "detail"> {
  return status === 403 ? { outcome: "refused", status, detail: message } : { outcome: "failed", status, detail: code };
}

/** Aborts a watch or log stream when the caller's rights change, so that the client reconnects and is checked again. */
function cutWhenRightsEnd({ engine, signals }: Api, caller: Caller, response: Response): void {
  const recheck = async (): Promise<void> => {
    try {
      const now = await holderOf(engine, caller.identity);
      const isOver = caller.identity.via === "oidc" && hasExpired(caller, engine.store.now());
      if (isOver || canonicalJson(now.bindings) !== canonicalJson(caller.bindings)) response.destroy();
    } catch (error) {
      if (error instanceof Unauthorized) response.destroy();
    }
  };
  const recheckStream = (): void => {
    if (response.locals.isStream) void recheck();
  };
  if (response.destroyed) return;
  const timer = setInterval(recheckStream, RECHECK_MS);
  const off = signals.on(TOKENS_TOPIC, recheckStream);
  response.once("close", () => {
    clearInterval(timer);
    off();
  });
}
