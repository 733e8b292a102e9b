import { z } from "zod";
import { namespacesOf } from "../../access/rights.ts";
import { dismiss, listAttention, presentItem } from "../../fleet/attention/list.ts";
import { ATTENTION_REASONS, attentionItemSchema, attentionListSchema } from "../../fleet/attention/schema.ts";
import { nameSchema } from "../../model/envelope.ts";
import { actsOn } from "../guard.ts";
import { count, noQuery } from "../queries.ts";
import { OPERATOR, type Route, route, VIEWER } from "../route.ts";

export const attentionRoutes: Route[] = [
  route({
    method: "get",
    path: "/attention",
    operationId: "listAttentionItems",
    summary: "List all that needs a person",
    rule: { ...VIEWER, narrows: true },
    query: z.strictObject({
      cluster: nameSchema.optional().meta({ description: "Only what concerns the cluster of this name." }),
      reason: z.enum(ATTENTION_REASONS).optional(),
      limit: count("Only the most urgent. By default, all.", 1),
    }),
    replies: { 200: { description: "The whole list, the most urgent first.", schema: attentionListSchema } },
    async handle({ api, caller, namespace, query, response }) {
      const namespaces = namespace ? [namespace] : namespacesOf(caller, VIEWER);
      const all = await listAttention(api.engine, { namespaces, cluster: query.cluster });
      const items = all.filter(({ reason }) => reason === (query.reason ?? reason));
      response.json({
        items: items.slice(0, query.limit).map((item) => presentItem(caller, item)),
        totalItems: items.length,
      });
    },
  }),
  route({
    method: "post",
    path: "/attention/{name}/dismiss",
    operationId: "dismissAttentionItem",
    summary: "Take the item with this id off the list of what needs a person",
    rule: OPERATOR,
    query: noQuery,
    replies: { 200: { description: "The item as it was listed.", schema: attentionItemSchema } },
    async handle({ api, caller, id, response }) {
      const item = await dismiss(api.engine, id, caller);
      actsOn(response, "attention", id, `${item.reason}: ${item.kind} ${item.name}`);
      response.json(presentItem(caller, item));
    },
  }),
];
