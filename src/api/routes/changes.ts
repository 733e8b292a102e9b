import { z } from "zod";
import { clusterSchema } from "../../clusters/schema.ts";
import { signoffOf } from "../../engine/control/approve.ts";
import { presentCluster } from "../../engine/reading/present-cluster.ts";
import { approvalRequestSchema, overrideRequestSchema } from "../../engine/record/approval.ts";
import { rehearse } from "../../engine/submission/dry-run.ts";
import {
  allowOperation,
  approveChange,
  type ControlledChange,
  cancelChange,
  overrideChangeWindow,
  pauseChange,
  rejectChange,
  resumeChange,
  retryChange,
} from "../../fleet/changes/control.ts";
import { deleteChange } from "../../fleet/changes/delete.ts";
import { presentChange } from "../../fleet/changes/present.ts";
import { changes } from "../../fleet/changes/record.ts";
import { allowSchema, cancelChangeSchema, changeRequestSchema, retryChangeSchema } from "../../fleet/changes/spec.ts";
import { changePlanSchema } from "../../fleet/changes/status.ts";
import { definedChanges, dryRunChange, readChange, submitChange } from "../../fleet/changes/submit.ts";
import { resumeFollowing } from "../../fleet/following/hold.ts";
import { changeKind } from "../../service/kinds/fleet.ts";
import { locationOf } from "../../service/kinds/kind.ts";
import { documentOf, locatingFaults } from "../body.ts";
import { actsOn } from "../guard.ts";
import {
  CREATED_HEADERS,
  IDEMPOTENCY_HEADERS,
  idempotencyKeyOf,
  OUTCOME_HEADER,
  SUBMITTED_HEADERS,
} from "../headers.ts";
import { editQuery, noQuery } from "../queries.ts";
import { ADMIN_ONLY, jsonOrYaml, OPERATOR, type Route, route } from "../route.ts";
import { controlRouteOf } from "./control.ts";
import { editRoutes } from "./edit.ts";

const { schema } = changeKind;

const controlRoute = controlRouteOf<Awaited<ControlledChange>>({
  plural: changes.plural,
  noun: "change",
  schema,
  operationIdOf: (verb) => `${verb.replace("allow", "allowThrough")}Change`,
  present: presentChange,
});

const nothing = z.strictObject({});

export const changeRoutes: Route[] = [
  ...editRoutes(changeKind, changeRequestSchema, (engine, tx, target, value, caller) =>
    definedChanges.define(engine, tx, { value, target, caller, mode: "replace" }),
  ),
  route({
    method: "post",
    path: "/changes",
    operationId: "createChange",
    summary: "Take a cluster from what it is to what its definition says",
    rule: { ...OPERATOR, narrows: true },
    query: editQuery,
    headers: IDEMPOTENCY_HEADERS,
    body: { content: jsonOrYaml(changeRequestSchema) },
    replies: {
      200: {
        description: "A dry run's plan, or the change of a known key.",
        schema: z.union([changePlanSchema, schema]),
        headers: SUBMITTED_HEADERS,
      },
      201: { description: "It is stored, and will run.", schema, headers: CREATED_HEADERS },
    },
    handle({ api, caller, request, response, query, namespace }) {
      const { engine } = api;
      const [idempotencyKey, document] = [idempotencyKeyOf(request), documentOf(request)];
      return locatingFaults(document, async () => {
        const submission = { ...readChange(document.value, { namespace }, caller), idempotencyKey };
        if (query.dryRun) {
          const plan = await rehearse(engine, (tx) => dryRunChange(engine, tx, submission));
          return void response.set(OUTCOME_HEADER, plan.outcome).json(plan);
        }
        const written = await submitChange(engine, submission);
        actsOn(response, changes.plural, written.head.metadata, `${written.outcome}: ${submission.spec.cluster}`);
        response.status(written.outcome === "created" ? 201 : 200).location(locationOf(changes, written.head.metadata));
        response.set(OUTCOME_HEADER, written.outcome).json(await presentChange(api.view("shared"), written));
      });
    },
  }),
  controlRoute("pause", { summary: "Begin no further stage for now", body: nothing }, pauseChange),
  controlRoute(
    "resume",
    { summary: "Go on after a pause, or with a plan that has changed", body: nothing },
    resumeChange,
  ),
  controlRoute("retry", { summary: "Go on after a failure", body: retryChangeSchema }, retryChange),
  controlRoute("cancel", { summary: "Begin nothing more, for good", body: cancelChangeSchema }, cancelChange),
  controlRoute("approve", { summary: "Approve its stages, as planned", body: approvalRequestSchema }, approveChange),
  controlRoute("reject", { summary: "Refuse its plan, which cancels it", body: approvalRequestSchema }, rejectChange),
  controlRoute("allow", { summary: "Let an operation run between its stages", body: allowSchema }, allowOperation),
  controlRoute(
    "override-window",
    { summary: "Let its stages begin outside maintenance windows", rule: ADMIN_ONLY, body: overrideRequestSchema },
    (order, { comment }) => overrideChangeWindow(order, signoffOf(order.caller, comment)),
  ),
  route({
    method: "delete",
    path: "/changes/{name}",
    operationId: "deleteChange",
    summary: "Remove a change that has ended. Its operations stay",
    rule: ADMIN_ONLY,
    query: noQuery,
    replies: { 200: { description: "Its last state.", schema } },
    async handle({ api, id, response }) {
      response.json(await presentChange(api.view("shared"), await deleteChange(api.engine, id)));
    },
  }),
  route({
    method: "post",
    path: "/clusters/{name}/resume",
    operationId: "resumeCluster",
    summary: "Let a cluster that has stopped following its definition start changes again",
    rule: ADMIN_ONLY,
    query: noQuery,
    replies: { 200: { description: "It follows its definition from now on.", schema: clusterSchema } },
    async handle({ api, id, response }) {
      const resumed = await resumeFollowing(api.engine, id);
      response.json(await presentCluster(api.view("shared"), resumed));
    },
  }),
];
