import { z } from "zod";
import { namespacesOf } from "../../access/rights.ts";
import { EVERY_NAMESPACE } from "../../access/schema.ts";
import { installerInFolder } from "../../actions/ansible/installers/installer.ts";
import { installerSchema, listInstallers, presentInstaller } from "../../actions/ansible/installers/known.ts";
import { actionTypeSchema } from "../../actions/catalog.ts";
import { readVersions } from "../../fleet/versions/reachable.ts";
import { clusterVersionsSchema } from "../../fleet/versions/schema.ts";
import { listQuery, noQuery, pageOf } from "../queries.ts";
import { type Route, route, VIEWER } from "../route.ts";

const installerListSchema = z
  .object({ items: z.array(installerSchema), totalItems: z.int() })
  .meta({ id: "InstallerList" });

const actionTypeListSchema = z.object({ items: z.array(actionTypeSchema) }).meta({ id: "ActionTypeList" });

/** Routes that list the action types, the installers, and the Kubernetes versions that a cluster can reach. */
export const catalogRoutes: Route[] = [
  route({
    method: "get",
    path: "/action-types",
    isOfWholeService: true,
    operationId: "listActionTypes",
    summary: "List the action types, with the grant that each needs",
    rule: { ...VIEWER, isForAnyone: true },
    query: noQuery,
    replies: { 200: { description: "All of them.", schema: actionTypeListSchema } },
    async handle({ api, response }) {
      const types = Object.entries(api.engine.actions.types);
      response.json({ items: types.map(([name, { takes, grant }]) => ({ name, takes, grant })) });
    },
  }),
  route({
    method: "get",
    path: "/installers",
    operationId: "listInstallers",
    summary: "List what is known of each installer: its playbooks, and the Kubernetes versions that it offers",
    rule: { ...VIEWER, narrows: true },
    query: listQuery.pick({ page: true, limit: true, name: true }),
    replies: { 200: { description: "One page: the folder, and then the latest first.", schema: installerListSchema } },
    async handle({ api: { engine }, caller, namespace, query, response }) {
      const { runner, installerDir } = engine.settings;
      const visible = namespace ? [namespace] : namespacesOf(caller, VIEWER);
      const folder = runner === "local" && installerDir ? presentInstaller(await installerInFolder(installerDir)) : [];
      const used = (await listInstallers(engine.store)).filter((known) =>
        visible.some((name) => name === EVERY_NAMESPACE || name === known.namespace),
      );
      const found = [folder ?? [], used].flat().filter(({ name }) => name.includes(query.name ?? ""));
      response.json(pageOf(found, query));
    },
  }),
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
