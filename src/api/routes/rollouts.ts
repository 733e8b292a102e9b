import { z } from "zod";
import { signoffOf } from "../../engine/control/approve.ts";
import { approvalRequestSchema, overrideRequestSchema } from "../../engine/record/approval.ts";
import {
  approve,
  type Controlled,
  cancel,
  overrideWindows,
  pause,
  reject,
  resume,
} from "../../fleet/rollouts/control.ts";
import { deleteRollout } from "../../fleet/rollouts/delete.ts";
import { describePlan } from "../../fleet/rollouts/plan.ts";
import { presentRollout } from "../../fleet/rollouts/present.ts";
import { rollouts } from "../../fleet/rollouts/record.ts";
import { readRollout } from "../../fleet/rollouts/request.ts";
import { retryRollout } from "../../fleet/rollouts/retry.ts";
import {
  cancelRolloutSchema,
  resumeRolloutSchema,
  retryRolloutSchema,
  rolloutRequestSchema,
} from "../../fleet/rollouts/spec.ts";
import { rolloutPlanSchema, rolloutSchema as schema } from "../../fleet/rollouts/status.ts";
import { definedRollouts, submitRollout, surveyFleet } from "../../fleet/rollouts/submit.ts";
import { rolloutKind } from "../../service/kinds/fleet.ts";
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
import { noQuery, repeatQuery } from "../queries.ts";
import { ADMIN_ONLY, jsonOrYaml, OPERATOR, type Route, route } from "../route.ts";
import { controlRouteOf } from "./control.ts";
import { editRoutes } from "./edit.ts";

const controlRoute = controlRouteOf<Awaited<Controlled>>({
  plural: rollouts.plural,
  noun: "roll-out",
  schema,
  operationIdOf: (verb) => `${verb}Rollout`,
  present: presentRollout,
});

export const rolloutRoutes: Route[] = [
  ...editRoutes(rolloutKind, rolloutRequestSchema, (engine, tx, target, value, caller) =>
    definedRollouts.define(engine, tx, { value, target, caller, mode: "replace" }),
  ),
  route({
    method: "post",
    path: "/rollouts",
    operationId: "createRollout",
    summary: "Run one operation or change on many clusters, in waves",
    rule: { ...OPERATOR, narrows: true },
    query: repeatQuery,
    headers: IDEMPOTENCY_HEADERS,
    body: { content: jsonOrYaml(rolloutRequestSchema) },
    replies: {
      200: {
        description: "A dry run's plan, or the roll-out of a known key.",
        schema: z.union([rolloutPlanSchema, schema]),
        headers: SUBMITTED_HEADERS,
      },
      201: { description: "It is stored, and will run.", schema, headers: CREATED_HEADERS },
    },
    handle({ api, caller, request, response, query, namespace }) {
      const { engine } = api;
      const [idempotencyKey, document] = [idempotencyKeyOf(request), documentOf(request)];
      return locatingFaults(document, async () => {
        const { dryRun, ...repeats } = query;
        const submission = { ...readRollout(document.value, { namespace }, caller), ...repeats, idempotencyKey };
        if (dryRun) {
          const plan = describePlan(engine.store, submission.spec, await surveyFleet(engine, submission));
          return void response.set(OUTCOME_HEADER, plan.outcome).json(plan);
        }
        const written = await submitRollout(engine, submission);
        actsOn(response, rollouts.plural, written.head.metadata, written.outcome);
        response
          .status(written.outcome === "created" ? 201 : 200)
          .location(locationOf(rollouts, written.head.metadata));
        response.set(OUTCOME_HEADER, written.outcome).json(await presentRollout(api.view("shared"), written));
      });
    },
  }),
  controlRoute("pause", { summary: "Start nothing more for now", body: z.strictObject({}) }, pause),
  controlRoute("resume", { summary: "Go on after a pause or a halt", body: resumeRolloutSchema }, resume),
  controlRoute("cancel", { summary: "Start nothing more, for good", body: cancelRolloutSchema }, cancel),
  controlRoute(
    "retry",
    { summary: "Run the clusters that failed again, and go on", body: retryRolloutSchema },
    retryRollout,
  ),
  controlRoute(
    "approve",
    { summary: "Approve every cluster's operation or change, as planned", body: approvalRequestSchema },
    approve,
  ),
  controlRoute("reject", { summary: "Refuse its plan, which cancels it", body: approvalRequestSchema }, reject),
  controlRoute(
    "override-window",
    { summary: "Let its operations start outside maintenance windows", rule: ADMIN_ONLY, body: overrideRequestSchema },
    (order, { comment }) => overrideWindows(order, signoffOf(order.caller, comment)),
  ),
  route({
    method: "delete",
    path: "/rollouts/{name}",
    operationId: "deleteRollout",
    summary: "Remove a roll-out that has no work under way. Its operations stay",
    rule: ADMIN_ONLY,
    query: noQuery,
    replies: { 200: { description: "Its last state.", schema } },
    async handle({ api, id, response }) {
      response.json(await presentRollout(api.view("shared"), await deleteRollout(api.engine, id)));
    },
  }),
];
