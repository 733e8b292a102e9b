import { z } from "zod";
import { AUDIT_OUTCOMES, type AuditEntry, auditPageSchema, searchAudit } from "../../access/audit.ts";
import { actorOf, isSamePerson } from "../../access/identity.ts";
import { OBJECT_ACTIONS } from "../../access/objects.ts";
import { may } from "../../access/rights.ts";
import { EVERY_NAMESPACE, type WhoAmI, whoAmISchema } from "../../access/schema.ts";
import { tokenRequestSchema, tokenSchema, tokens } from "../../access/token-kind.ts";
import {
  createToken,
  endSession,
  gistOfToken,
  presentToken,
  readTokenRequest,
  replaceToken,
  revokeToken,
} from "../../access/tokens.ts";
import { actionFields } from "../../actions/catalog.ts";
import { timeSchema } from "../../model/envelope.ts";
import { LIMITS } from "../../model/limits.ts";
import { type Fault, invalid } from "../../model/problem.ts";
import { didYouMean } from "../../model/suggest.ts";
import { abbreviate } from "../../model/text.ts";
import { tokenKind } from "../../service/kinds/definitions.ts";
import { locationOf } from "../../service/kinds/kind.ts";
import { documentOf, locatingFaults } from "../body.ts";
import { actsOn } from "../guard.ts";
import { CREATED_HEADERS, OUTCOME_HEADER, outcomeHeaders, REMOVED_HEADERS } from "../headers.ts";
import { count, DEFAULT_LIMIT, dryRunQuery, noQuery, text } from "../queries.ts";
import { removeAndWarn } from "../referrers.ts";
import { ADMIN_ONLY, type Guarded, jsonOrYaml, type Route, route, VIEWER } from "../route.ts";
import { editRoutes, write } from "./edit.ts";

/** The audited actions that are not guarded routes. */
const OTHER_ACTIONS = ["login", "signIn", "receiveWebhook", "fireTrigger", "followDefinition", ...OBJECT_ACTIONS];

const auditQuery = z.strictObject({
  limit: count("100 by default.", 1, LIMITS.pageSize),
  before: count("The `next` of the page before.", 0, Number.MAX_SAFE_INTEGER),
  since: timeSchema.optional(),
  until: timeSchema.optional(),
  match: z
    .enum(["whole", "part"])
    .optional()
    .meta({ description: "With part, user, action and resource may be parts, in any case." }),
  user: text("Across all of their tokens."),
  action: text("Such as submitOperation or login."),
  resource: text("Such as operations, or operations/add-node4."),
  outcome: z.enum(AUDIT_OUTCOMES).optional(),
});

type AuditQuery = z.infer<typeof auditQuery>;

function faultsOf(path: string, given: string | undefined, known: string[], rule: string): Fault[] {
  if (!given || known.includes(given)) return [];
  return [{ path, message: `"${abbreviate(given, 80)}" is not ${rule}.${didYouMean(given, known)}` }];
}

function actionsAmong(routes: readonly Guarded[]): string[] {
  return [...routes.map(({ operationId }) => operationId), ...OTHER_ACTIONS].sort();
}

type AuditFilter = (entry: AuditEntry) => boolean;

/** Refuses an action or a kind that no entry can have, since an empty trail would read as "nobody did". */
function wholeFilter({ user, action, resource }: AuditQuery, routes: readonly Guarded[]): AuditFilter {
  const plurals = routes.map(({ path }) => path.split("/")[1] ?? "");
  const faults = [
    ...faultsOf(
      "action",
      action,
      actionsAmong(routes),
      "a route's operationId, or an action such as login or applyObject",
    ),
    ...faultsOf("resource", resource?.split("/")[0], plurals, "the first part of a route's path"),
  ];
  if (faults.length > 0) throw invalid(faults);
  return (entry) =>
    (!user || (entry.actor !== undefined && isSamePerson(entry.actor, { user }))) &&
    (!action || entry.action === action) &&
    (!resource || `${entry.resource}/`.startsWith(`${resource}/`));
}

const squeezed = (text = ""): string => text.toLowerCase().replace(/\s+/g, "");

/** A resource is found as PLURAL/NAME and as NAMESPACE/NAME. */
function partFilter({ user, action, resource }: AuditQuery): AuditFilter {
  const holds = (text: string | undefined, part: string | undefined): boolean =>
    squeezed(text).includes(squeezed(part));
  return (entry) =>
    holds(entry.actor?.user, user) &&
    holds(entry.action, action) &&
    (holds(entry.resource, resource) || holds(entry.resource?.replace(/^[^/]*/, entry.namespace ?? ""), resource));
}

export const accessRoutes: Route[] = [
  ...editRoutes(tokenKind, tokenRequestSchema, (_engine, tx, id, value, caller) =>
    replaceToken(tx, caller, id, readTokenRequest(actionFields, value, id)),
  ),
  route({
    method: "post",
    path: "/tokens",
    operationId: "createToken",
    summary: "Create a token, and read its secret this once",
    rule: { ...ADMIN_ONLY, narrows: true },
    query: dryRunQuery,
    body: { content: jsonOrYaml(tokenRequestSchema) },
    replies: {
      200: { description: "A dry run: what would be stored.", schema: tokenSchema, headers: outcomeHeaders("created") },
      201: { description: "It works. status.token is its secret.", schema: tokenSchema, headers: CREATED_HEADERS },
    },
    async handle(call) {
      const { caller, namespace, query, response } = call;
      const document = documentOf(call.request);
      const token = await locatingFaults(document, () =>
        write(call, (tx) => createToken(tx, caller, readTokenRequest(actionFields, document.value, { namespace }))),
      );
      actsOn(response, tokens.plural, token.head.metadata, gistOfToken(token.shown));
      if (!query.dryRun) response.status(201).location(locationOf(tokens, token.head.metadata));
      const secret = query.dryRun ? undefined : token.secret;
      response.set(OUTCOME_HEADER, "created").json(presentToken(token, call.api.engine.store.now(), secret));
    },
  }),
  route({
    method: "delete",
    path: "/tokens/{name}",
    operationId: "deleteToken",
    summary: "Revoke a token, and cut its watches and logs",
    rule: ADMIN_ONLY,
    query: noQuery,
    replies: { 200: { description: "Its last state.", schema: tokenSchema, headers: REMOVED_HEADERS } },
    async handle(call) {
      const { api, caller, id, response } = call;
      const revoked = await removeAndWarn(call, tokens, () =>
        api.engine.store.transact((tx) => revokeToken(tx, caller, id)),
      );
      response.json(presentToken(revoked, api.engine.store.now()));
    },
  }),
  route({
    method: "post",
    path: "/sign-out",
    isOfWholeService: true,
    operationId: "signOut",
    summary: "Revoke the caller's token, if the console's link made it",
    rule: { ...VIEWER, isForAnyone: true },
    query: noQuery,
    replies: { 200: { description: "Any other token stays valid.", schema: z.object({ isRevoked: z.boolean() }) } },
    async handle({ api, caller, response }) {
      const { identity } = caller;
      const session = identity.via === "token" && identity.isSession ? identity.token : undefined;
      if (session) {
        await api.engine.store.transact((tx) => endSession(tx, session));
        actsOn(response, tokens.plural, session);
      }
      response.json({ isRevoked: session !== undefined });
    },
  }),
  route({
    method: "get",
    path: "/whoami",
    operationId: "whoAmI",
    summary: "Tell who the caller is, and what they may do",
    rule: { ...VIEWER, isForAnyone: true },
    query: noQuery,
    replies: { 200: { description: "The caller.", schema: whoAmISchema } },
    async handle({ caller: { identity, bindings, expiresAt }, response }) {
      response.json({ ...actorOf(identity), expiresAt, rights: bindings } satisfies WhoAmI);
    },
  }),
  route({
    method: "get",
    path: "/audit",
    operationId: "listAuditEntries",
    summary: "Read who did what, and who was refused",
    rule: { ...ADMIN_ONLY, narrows: true },
    query: auditQuery,
    replies: { 200: { description: "One page, newest first.", schema: auditPageSchema } },
    async handle({ api, caller, namespace, query, response }) {
      const { limit = DEFAULT_LIMIT, before, since, until, outcome } = query;
      const isAskedFor = query.match === "part" ? partFilter(query) : wholeFilter(query, api.routes);
      const passes = (entry: AuditEntry): boolean =>
        (!namespace || entry.namespace === namespace) &&
        may(caller, ADMIN_ONLY, entry.namespace ?? EVERY_NAMESPACE) &&
        entry.outcome === (outcome ?? entry.outcome) &&
        (!until || Date.parse(entry.time) <= Date.parse(until)) &&
        isAskedFor(entry);
      const search = { limit, before, since: since === undefined ? undefined : Date.parse(since), passes };
      response.json(await searchAudit(api.engine.store, search));
    },
  }),
  route({
    method: "get",
    path: "/audit/actions",
    operationId: "listAuditActions",
    summary: "List the actions that an audit entry can have",
    isOfWholeService: true,
    rule: { ...VIEWER, isForAnyone: true },
    query: noQuery,
    replies: { 200: { description: "All of them.", schema: z.object({ items: z.array(z.string()) }) } },
    handle: async ({ api, response }) => void response.json({ items: actionsAmong(api.routes) }),
  }),
];
