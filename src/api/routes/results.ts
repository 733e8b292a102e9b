import { z } from "zod";
import { estimate, estimateSchema } from "../../engine/reading/estimate.ts";
import { HOST_RESULT_FIELDS, listHostResults, listResults, RESULT_FIELDS } from "../../engine/reading/results.ts";
import { hostResultSchema, taskResultSchema } from "../../engine/reports/schemas.ts";
import { count, flag, listQuery, noQuery, pageOf, text } from "../queries.ts";
import { type Route, route, VIEWER } from "../route.ts";

const attemptQuery = listQuery.pick({ page: true, limit: true }).extend({ attempt: count("By default, the last.", 1) });

function listOf(item: z.ZodType, id: string): z.ZodType {
  const hasGap = z.boolean().meta({ description: "Some were dropped, or were gone before they could be read." });
  return z.object({ items: z.array(item), totalItems: z.int(), attempt: z.int(), hasGap }).meta({ id });
}

export const resultRoutes: Route[] = [
  route({
    method: "get",
    path: "/operations/{name}/results",
    operationId: "listOperationResults",
    summary: "List what each task of an attempt did on each host",
    rule: VIEWER,
    query: attemptQuery.extend({
      fieldSelector: text(`Such as host=node3,status!=ok. The fields are ${RESULT_FIELDS.join(", ")}.`),
      name: text("A substring of the task's name."),
      sortBy: text("Only seconds. By default, results come in the order in which they ended."),
      ascending: flag("With sortBy, the greatest comes first by default."),
    }),
    replies: { 200: { description: "One page.", schema: listOf(taskResultSchema, "TaskResultList") } },
    async handle({ api, id, query, response }) {
      const { items, ...rest } = await listResults(api.engine, id, query);
      response.json({ ...pageOf(items, query), ...rest });
    },
  }),
  route({
    method: "get",
    path: "/operations/{name}/hosts",
    operationId: "listOperationHosts",
    summary: "List how far an attempt got with each host",
    rule: VIEWER,
    query: attemptQuery.extend({
      fieldSelector: text(`Such as status!=Succeeded. The fields are ${HOST_RESULT_FIELDS.join(", ")}.`),
      name: text("A substring of the host's name."),
    }),
    replies: { 200: { description: "One page.", schema: listOf(hostResultSchema, "HostResultList") } },
    async handle({ api, id, query, response }) {
      const { items, ...rest } = await listHostResults(api.engine.store, id, query);
      response.json({ ...pageOf(items, query), ...rest });
    },
  }),
  route({
    method: "get",
    path: "/operations/{name}/estimate",
    operationId: "estimateOperation",
    summary: "Tell how long a running operation has left",
    rule: VIEWER,
    query: noQuery,
    replies: { 200: { description: "By earlier runs of the same job.", schema: estimateSchema } },
    handle: async ({ api, id, response }) => void response.json(await estimate(api.engine, id)),
  }),
];
