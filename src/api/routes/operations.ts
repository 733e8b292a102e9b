import { z } from "zod";
import { operationRequestSchema, operationSchema as schema } from "../../actions/catalog.ts";
import { overrideWindow, settle, signoffOf } from "../../engine/control/approve.ts";
import { cancel } from "../../engine/control/cancel.ts";
import { resume } from "../../engine/control/hold.ts";
import { resolve } from "../../engine/control/resolve.ts";
import { retry } from "../../engine/control/retry.ts";
import { wideningOf } from "../../engine/lanes/retry-limit.ts";
import { readChanges } from "../../engine/reading/changes.ts";
import { openLog } from "../../engine/reading/log.ts";
import { presentOperation } from "../../engine/reading/present-operation.ts";
import { type Approval, approvalRequestSchema, overrideRequestSchema } from "../../engine/record/approval.ts";
import { operations } from "../../engine/record/record.ts";
import { resolveRequestSchema, retryRequestSchema } from "../../engine/record/spec.ts";
import type { OperationRecord } from "../../engine/record/state.ts";
import { operationChangesSchema } from "../../engine/record/status.ts";
import { deleteOperation } from "../../engine/retention/delete.ts";
import { editOperation } from "../../engine/submission/edit-operation.ts";
import { notFound } from "../../model/problem.ts";
import { parse } from "../../model/validation.ts";
import { operationKind } from "../../service/kinds/operations.ts";
import { documentOf, locatingFaults, parseOptionalBody } from "../body.ts";
import { actsOn } from "../guard.ts";
import { REMOVED_HEADERS, WARNING_HEADER } from "../headers.ts";
import { setWarnings } from "../problems.ts";
import { count, flag, noQuery } from "../queries.ts";
import { removeAndWarn } from "../referrers.ts";
import { ADMIN_ONLY, type Call, jsonOrYaml, OPERATOR, type Route, route, VIEWER } from "../route.ts";
import { beginStream, endOf, send } from "../stream.ts";
import { editRoutes } from "./edit.ts";

async function answer({ api, id, response }: Call<unknown>, status: number, head: OperationRecord): Promise<void> {
  const item = await api.engine.store.get(operations, id);
  if (!item) throw notFound("operation", id);
  response.status(status).json(await presentOperation(api.view("fresh"), { head, shown: item.shown }));
}

export const operationRoutes: Route[] = [
  ...editRoutes(operationKind, operationRequestSchema, editOperation),
  route({
    method: "get",
    path: "/operations/{name}/log",
    operationId: "readOperationLog",
    summary: "Read or follow an attempt's log",
    rule: VIEWER,
    query: z.strictObject({
      follow: flag("Go on until the attempt ends."),
      offset: count("Start at this byte.", 0),
      tail: count("Start this many lines before the end.", 0),
      attempt: count("By default, the last.", 1),
    }),
    replies: {
      200: {
        description: "The log, with secrets masked.",
        content: { "text/plain": z.string() },
        headers: z.object({ "Clusterops-Log-Offset": z.int(), "Clusterops-Attempt": z.int() }),
      },
    },
    async handle({ api, id, query, response }) {
      const abort = endOf(response);
      const log = await openLog({ ...api.engine, signals: api.signals }, id, query, abort);
      response.set({ "Clusterops-Log-Offset": String(log.offset), "Clusterops-Attempt": String(log.attempt) });
      beginStream(response, "text/plain; charset=utf-8");
      for await (const chunk of log.chunks) {
        if (abort.aborted) break;
        await send(response, chunk);
      }
      response.end();
    },
  }),
  route({
    method: "get",
    path: "/operations/{name}/changes",
    operationId: "readOperationChanges",
    summary: "See what has changed since an operation was submitted",
    rule: OPERATOR,
    query: noQuery,
    replies: { 200: { description: "For whoever approves or retries it.", schema: operationChangesSchema } },
    async handle({ api, id, caller, response }) {
      response.json(await readChanges(api.engine, id, caller));
    },
  }),
  route({
    method: "post",
    path: "/operations/{name}/retry",
    operationId: "retryOperation",
    summary: "Queue a new attempt of a Failed or Cancelled operation",
    rule: OPERATOR,
    query: noQuery,
    body: { content: jsonOrYaml(retryRequestSchema), isOptional: true },
    replies: {
      202: { description: "The new attempt is at the lane's tail.", schema, headers: z.object(WARNING_HEADER) },
    },
    async handle(call) {
      const choices = await parseOptionalBody(call.request, retryRequestSchema);
      const retried = await retry(call.api.engine, call.id, choices, call.caller);
      setWarnings(call.response, wideningOf(retried));
      await answer(call, 202, retried);
    },
  }),
  route({
    method: "post",
    path: "/operations/{name}/cancel",
    operationId: "cancelOperation",
    summary: "Stop an operation",
    rule: OPERATOR,
    query: noQuery,
    replies: { 202: { description: "It is Cancelled, or Stopping until the work has really stopped.", schema } },
    handle: async (call) => answer(call, 202, await cancel(call.api.engine, call.id, call.caller)),
  }),
  route({
    method: "post",
    path: "/operations/{name}/resolve",
    operationId: "resolveOperation",
    summary: "End a Lost attempt on a person's word",
    rule: ADMIN_ONLY,
    query: noQuery,
    body: { content: jsonOrYaml(resolveRequestSchema) },
    replies: { 200: { description: "It has ended, and its lane is free.", schema } },
    async handle(call) {
      const document = documentOf(call.request);
      const resolution = await locatingFaults(document, async () => parse(resolveRequestSchema, document.value));
      await answer(call, 200, await resolve(call.api.engine, call.id, resolution));
    },
  }),
  route({
    method: "post",
    path: "/operations/{name}/resume",
    operationId: "resumeOperation",
    summary: "Let an operation that a restore held back take its turn",
    rule: ADMIN_ONLY,
    query: noQuery,
    replies: { 202: { description: "It will run.", schema } },
    handle: async (call) => answer(call, 202, await resume(call.api.engine, call.id)),
  }),
  route({
    method: "delete",
    path: "/operations/{name}",
    operationId: "deleteOperation",
    summary: "Remove a finished operation, its logs, its artifacts and its Jobs",
    rule: ADMIN_ONLY,
    query: z.strictObject({ cancel: flag("Stop it first, if it is unfinished.") }),
    replies: {
      200: { description: "Its last state.", schema, headers: REMOVED_HEADERS },
      202: { description: "It goes once it has stopped.", schema, headers: REMOVED_HEADERS },
    },
    async handle(call) {
      const { api, id, query, response } = call;
      const deletion = await removeAndWarn(call, operationKind.kind, () => deleteOperation(api.engine, id, query));
      response.status(deletion.isGone ? 200 : 202).json(await presentOperation(api.view("shared"), deletion));
    },
  }),
];

function verdictRoute(verb: string, outcome: Approval["outcome"], summary: string): Route {
  return route({
    method: "post",
    path: `/operations/{name}/${verb}`,
    operationId: `${verb}Operation`,
    summary,
    rule: OPERATOR,
    query: noQuery,
    body: { content: jsonOrYaml(approvalRequestSchema), isOptional: true },
    replies: { 200: { description: "It is on the record.", schema } },
    async handle(call) {
      const request = await parseOptionalBody(call.request, approvalRequestSchema);
      const record = await settle(call.api.engine, call.id, { ...request, outcome }, call.caller);
      actsOn(call.response, operations.plural, call.id, `digest ${record.state.attempt.frozen.digest}`);
      await answer(call, 200, record);
    },
  });
}

export const approvalRoutes: Route[] = [
  verdictRoute("approve", "Approved", "Let another person's protected operation start"),
  verdictRoute("reject", "Rejected", "Cancel an operation that awaits approval"),
  route({
    method: "post",
    path: "/operations/{name}/override-window",
    operationId: "overrideOperationWindow",
    summary: "Let an operation start outside its cluster's maintenance window",
    rule: ADMIN_ONLY,
    query: noQuery,
    body: { content: jsonOrYaml(overrideRequestSchema) },
    replies: { 200: { description: "It is on the record.", schema } },
    async handle(call) {
      const { comment } = await parseOptionalBody(call.request, overrideRequestSchema);
      actsOn(call.response, operations.plural, call.id, comment);
      await answer(call, 200, await overrideWindow(call.api.engine, call.id, signoffOf(call.caller, comment)));
    },
  }),
];
