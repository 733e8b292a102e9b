import { readVersions } from "../../fleet/versions/reachable.ts";
import { clusterVersionsSchema } from "../../fleet/versions/schema.ts";
import { noQuery } from "../queries.ts";
import { type Route, route, VIEWER } from "../route.ts";

export const versionRoutes: Route[] = [
  route({
    method: "get",
    path: "/clusters/{name}/versions",
    operationId: "listClusterVersions",
    summary: "List the Kubernetes versions that a cluster can reach, with the hops and images on the way",
    rule: VIEWER,
    query: noQuery,
    replies: { 200: { description: "From what is stored. No cluster is asked.", schema: clusterVersionsSchema } },
    async handle({ api: { engine }, id, response }) {
      response.json(await engine.store.transact((tx) => readVersions(engine, tx, id)));
    },
  }),
];
