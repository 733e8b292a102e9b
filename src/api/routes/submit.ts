import { z } from "zod";
import { ACTIONS, dryRunSchema, operationRequestSchema, operationSchema } from "../../actions/catalog.ts";
import { presentOperation } from "../../engine/reading/present-operation.ts";
import { operations } from "../../engine/record/record.ts";
import type { OperationSpec } from "../../engine/record/spec.ts";
import { namesFile } from "../../engine/steps/catalog.ts";
import { dryRun } from "../../engine/submission/dry-run.ts";
import { acknowledging, readRequest } from "../../engine/submission/request.ts";
import { submit } from "../../engine/submission/submit.ts";
import { applyResultSchema } from "../../fleet/apply-result.ts";
import { formatId } from "../../model/envelope.ts";
import { unparsable } from "../../model/problem.ts";
import { flattenLists } from "../../platform/yaml/documents.ts";
import { apply } from "../../service/apply/apply.ts";
import { locationOf } from "../../service/kinds/kind.ts";
import { APPLIED_KINDS, KINDS } from "../../service/kinds/table.ts";
import { documentOf, documentsOf, locatingFaults } from "../body.ts";
import { actsOn } from "../guard.ts";
import {
  CREATED_HEADERS,
  IDEMPOTENCY_HEADERS,
  idempotencyKeyOf,
  OUTCOME_HEADER,
  outcomeHeaders,
  SUBMITTED_HEADERS,
  WARNING_HEADER,
} from "../headers.ts";
import { setWarnings } from "../problems.ts";
import { applyQuery, submitQuery } from "../queries.ts";
import { jsonOrYaml, OPERATOR, type Route, route } from "../route.ts";

const anyRequestSchema = z.union([operationRequestSchema, ...APPLIED_KINDS.map(({ requestSchema }) => requestSchema)]);

/** Summarises an operation for the audit trail. The trail is not encrypted, so a script's text is left out. */
function gistOf(spec: OperationSpec): string {
  return `${spec.actionType}${namesFile(ACTIONS, spec) ? ` ${spec.action}` : ""} on ${spec.cluster}`;
}

const pluralOf = (name: string): string => KINDS.find(({ kind }) => kind.kind === name)?.kind.plural ?? name;

export const submitRoutes: Route[] = [
  route({
    method: "post",
    path: "/operations",
    operationId: "submitOperation",
    summary: "Submit an operation, unless nothing has changed",
    rule: { ...OPERATOR, narrows: true },
    query: submitQuery,
    headers: IDEMPOTENCY_HEADERS,
    body: { content: jsonOrYaml(operationRequestSchema) },
    replies: {
      200: {
        description: "Nothing runs: the known operation, one that is recorded as history, or a dry run's plan.",
        schema: z.union([operationSchema, dryRunSchema]),
        headers: SUBMITTED_HEADERS.extend(WARNING_HEADER),
      },
      202: {
        description: "It is stored, and will run.",
        schema: operationSchema,
        headers: CREATED_HEADERS.extend(WARNING_HEADER),
      },
    },
    async handle({ api, caller, request, response, query, namespace }) {
      const idempotencyKey = idempotencyKeyOf(request);
      const document = documentOf(request);
      const submission = {
        request: acknowledging(readRequest(ACTIONS, document.value, { namespace }), query.acknowledge),
        caller,
        force: query.force,
        onlyIfChanged: query.onlyIfChanged,
        idempotencyKey,
      };
      response.locals.namespace = submission.request.namespace;
      if (query.dryRun) {
        const plan = await locatingFaults(document, () => dryRun(api.engine, submission));
        response.set(OUTCOME_HEADER, plan.outcome).json(plan);
        return;
      }
      const submitted = await locatingFaults(document, () => submit(api.engine, submission));
      const { metadata } = submitted.head;
      response.locals.operation = formatId(metadata);
      actsOn(response, operations.plural, metadata, `${submitted.outcome}: ${gistOf(submitted.shown)}`);
      setWarnings(response, submitted.warnings);
      const isNew = submitted.outcome === "created";
      response.status(isNew ? 202 : 200).location(locationOf(operations, metadata));
      response.set(OUTCOME_HEADER, submitted.outcome).json(await presentOperation(api.view("fresh"), submitted, isNew));
    },
  }),
  route({
    method: "post",
    path: "/apply",
    operationId: "apply",
    summary: "Store many documents and submit their operations: all of them, or none",
    rule: { ...OPERATOR, narrows: true },
    query: applyQuery,
    headers: IDEMPOTENCY_HEADERS,
    body: { content: jsonOrYaml(z.union([z.array(anyRequestSchema), anyRequestSchema])) },
    replies: {
      200: {
        description: "What happened to each document, in the order sent, and then to each pruned definition.",
        schema: applyResultSchema,
        headers: outcomeHeaders("created", "unchanged", "blocked"),
      },
    },
    async handle({ api, caller, request, response, query, namespace }) {
      const documents = flattenLists(documentsOf(request));
      if (documents.length === 0) throw unparsable("The body holds no document.");
      const result = await apply(api, documents, {
        ...query,
        caller,
        namespace,
        idempotencyKey: idempotencyKeyOf(request),
      });
      const changed = result.items.filter(({ outcome }) => outcome !== "unchanged");
      for (const item of changed) actsOn(response, pluralOf(item.kind), item, item.outcome);
      const isBlocked = changed.some(({ outcome }) => outcome === "blocked");
      response.set(OUTCOME_HEADER, isBlocked ? "blocked" : changed.length > 0 ? "created" : "unchanged").json(result);
    },
  }),
];
