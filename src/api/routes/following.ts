import { clusterSchema } from "../../clusters/schema.ts";
import { presentCluster } from "../../engine/reading/present-cluster.ts";
import { resumeFollowing } from "../../fleet/following/hold.ts";
import { noQuery } from "../queries.ts";
import { ADMIN_ONLY, type Route, route } from "../route.ts";

export const followingRoutes: Route[] = [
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
