import { z } from "zod";
import { requireRight } from "../../access/rights.ts";
import { askCluster } from "../../actions/helm/inspect/ask.ts";
import { clusterNamespaceSchema, listNamespaces } from "../../actions/helm/inspect/namespaces.ts";
import { readRelease, summarize } from "../../actions/helm/inspect/releases.ts";
import { validateCluster, validateRequestSchema, validationSchema } from "../../actions/helm/inspect/validate.ts";
import { releaseSchema, releaseSummarySchema } from "../../actions/helm/live/schema.ts";
import { listReleases } from "../../actions/helm/live/stored.ts";
import { nameSchemaOf, namespaceSchema } from "../../model/envelope.ts";
import { parse } from "../../model/validation.ts";
import { parseOptionalBody } from "../body.ts";
import { PROBLEM_TYPE, problemSchema } from "../problems.ts";
import { listQuery, noQuery, pageOf } from "../queries.ts";
import { jsonOrYaml, OPERATOR, type Reply, type Route, route, VIEWER } from "../route.ts";

const pageQuery = listQuery.pick({ page: true, limit: true, name: true });

const releaseParams = z.object({ releaseNamespace: namespaceSchema, release: nameSchemaOf(53) });

function repliesWith(description: string, schema: z.ZodType): Record<number, Reply> {
  const content = { [PROBLEM_TYPE]: problemSchema };
  return {
    200: { description, schema },
    409: { description: "The cluster has no kubeconfig.", content },
    502: { description: "The cluster cannot be reached, or refuses.", content },
  };
}

function pageReplies(item: z.ZodType): Record<number, Reply> {
  return repliesWith("One page, by name.", z.object({ items: z.array(item), totalItems: z.int() }));
}

function pageByName<Item extends { name: string }>(
  all: Item[],
  { name = "", ...query }: z.infer<typeof pageQuery>,
): { items: Item[]; totalItems: number } {
  const found = all.filter((item) => item.name.includes(name));
  return pageOf(found, query);
}

export const releaseRoutes: Route[] = [
  route({
    method: "get",
    path: "/clusters/{name}/namespaces",
    operationId: "listClusterNamespaces",
    summary: "List the namespaces in a cluster",
    rule: VIEWER,
    query: pageQuery,
    replies: pageReplies(clusterNamespaceSchema),
    async handle({ api, id, query, response }) {
      response.json(pageByName(await askCluster(api.engine, id, listNamespaces), query));
    },
  }),
  route({
    method: "get",
    path: "/clusters/{name}/releases",
    operationId: "listClusterReleases",
    summary: "List the Helm releases in a cluster, whoever made them",
    rule: VIEWER,
    query: pageQuery.extend({ namespace: namespaceSchema.optional().meta({ description: "In the cluster." }) }),
    replies: pageReplies(releaseSummarySchema),
    async handle({ api, id, query, response }) {
      const page = await askCluster(api.engine, id, async (cluster) => {
        const { items, totalItems } = pageByName(await listReleases(cluster, query.namespace), query);
        return { items: await summarize(cluster, items), totalItems };
      });
      response.json(page);
    },
  }),
  route({
    method: "get",
    path: "/clusters/{name}/releases/{releaseNamespace}/{release}",
    operationId: "getClusterRelease",
    summary: "Read a release's revisions, workloads and drift",
    rule: VIEWER,
    params: releaseParams,
    query: noQuery,
    replies: repliesWith("As the cluster has it now.", releaseSchema),
    async handle({ api, id, request, response }) {
      const { releaseNamespace: namespace, release: name } = parse(releaseParams, { ...request.params });
      response.json(await askCluster(api.engine, id, (cluster) => readRelease(cluster, { namespace, name })));
    },
  }),
  route({
    method: "post",
    path: "/clusters/{name}/validate",
    operationId: "validateCluster",
    summary: "Check a cluster's kubeconfig, its permissions and a namespace",
    rule: OPERATOR,
    query: noQuery,
    body: { content: jsonOrYaml(validateRequestSchema), isOptional: true },
    replies: { 200: { description: "What was checked, whether it passed or not.", schema: validationSchema } },
    async handle({ api, caller, id, request, response }) {
      const asked = await parseOptionalBody(request, validateRequestSchema);
      if (asked.createNamespace) requireRight(caller, { role: "admin", orGrants: ["helm"] }, id.namespace);
      response.json(await validateCluster(api.engine, id, asked));
    },
  }),
];
