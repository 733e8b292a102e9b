import { z } from "zod";
import { hasGrant } from "../../access/rights.ts";
import { readNodes } from "../../clusters/health/observed.ts";
import { nodeListSchema } from "../../clusters/health/schema.ts";
import { readHostTable } from "../../clusters/hosts/table.ts";
import { findSecretVars } from "../../clusters/inputs/secret-vars.ts";
import { withKubesprayGroups } from "../../clusters/inventory/kubespray.ts";
import { findOverrides, overrideListSchema, type Setting } from "../../clusters/inventory/overrides.ts";
import { NO_HOSTS } from "../../clusters/inventory/resolve.ts";
import { clusters, requireCluster } from "../../clusters/kind.ts";
import { isWhollyHeld } from "../../engine/lanes/lane.ts";
import { applyWithin } from "../../engine/submission/apply.ts";
import { conflict } from "../../model/problem.ts";
import { variablesMasking } from "../../platform/secrets/masks.ts";
import {
  clusterImportSchema,
  documentsOfImport,
  type ImportedCluster,
  importedSchema,
} from "../../service/apply/import-cluster.ts";
import { locationOf } from "../../service/kinds/kind.ts";
import { APPLIED_KINDS } from "../../service/kinds/table.ts";
import { secrets } from "../../sources/kinds.ts";
import { SourceReader } from "../../sources/source-reader.ts";
import { parseOptionalBody } from "../body.ts";
import { dryRunQuery, noQuery } from "../queries.ts";
import { ADMIN_ONLY, jsonOrYaml, type Route, route, VIEWER } from "../route.ts";
import { write } from "./edit.ts";

export const clusterRoutes: Route[] = [
  route({
    method: "post",
    path: "/clusters/{name}/import",
    operationId: "importCluster",
    summary: "Create a cluster from an inventory's files, with its credentials",
    rule: ADMIN_ONLY,
    query: dryRunQuery,
    body: { content: jsonOrYaml(clusterImportSchema) },
    replies: {
      200: { description: "A dry run: what would be stored.", schema: importedSchema },
      201: { description: "It is stored.", schema: importedSchema, headers: z.object({ Location: z.string() }) },
    },
    async handle(call) {
      const { api, id, caller, query, response } = call;
      const { engine } = api;
      const { documents, warnings } = documentsOfImport(id, await parseOptionalBody(call.request, clusterImportSchema));
      const imported = await write(call, async (tx): Promise<ImportedCluster> => {
        if (await tx.read(clusters, id)) throw conflict("AlreadyExists", `The cluster "${id.name}" already exists.`);
        const sources = documents.map((value) => ({ value, lineOf: () => undefined }));
        const { items } = await applyWithin(engine, tx, sources, {
          caller,
          namespace: id.namespace,
          kinds: APPLIED_KINDS,
          track: false,
        });
        const own = items.filter(({ kind }) => kind === secrets.kind);
        const taken = items.find(({ outcome }) => outcome === "configured");
        if (taken)
          throw conflict(
            "AlreadyExists",
            `The ${taken.kind} "${taken.name}" already exists, and holds something else.`,
          );
        const reader = new SourceReader(engine.store, tx, engine.outside);
        const rows = await readHostTable(tx, reader, await requireCluster(tx, id));
        return {
          hosts: rows.map(({ name }) => name),
          secrets: own.map(({ name }) => name),
          warnings: [...warnings, ...items.flatMap((item) => item.warnings ?? [])],
        };
      });
      if (!query.dryRun) response.status(201).location(locationOf(clusters, id));
      response.json(imported);
    },
  }),
  route({
    method: "get",
    path: "/clusters/{name}/nodes",
    operationId: "listClusterNodes",
    summary: "List a cluster's nodes as they were last seen",
    rule: VIEWER,
    query: noQuery,
    replies: { 200: { description: "All of them.", schema: nodeListSchema } },
    async handle({ api: { engine }, id, response }) {
      const tx = engine.store.view();
      await requireCluster(tx, id);
      const isBusy = await isWhollyHeld(tx, id);
      response.json({ items: await readNodes(engine.store, id, { isBusy }) });
    },
  }),
  route({
    method: "get",
    path: "/clusters/{name}/overrides",
    operationId: "listClusterOverrides",
    summary: "List the variables that are set in one place and overridden in another",
    rule: VIEWER,
    query: noQuery,
    replies: { 200: { description: "All of them.", schema: overrideListSchema } },
    async handle({ api: { engine }, id, caller, response }) {
      const { items, unusedFiles } = await engine.store.transact(async (tx) => {
        const [cluster, reader] = [await requireCluster(tx, id), new SourceReader(engine.store, tx, engine.outside)];
        const { varsFrom = [] } = cluster.state;
        const fromSecrets = await findSecretVars(
          reader,
          id,
          varsFrom.map((source) => ({ source, path: "" })),
          [],
        );
        const [row] = await readHostTable(tx, reader, cluster);
        return findOverrides(withKubesprayGroups(row?.inventory ?? NO_HOSTS), [...fromSecrets.keys()]);
      });
      const mayEdit = hasGrant(caller, "inventory", id.namespace) && hasGrant(caller, "variables", id.namespace);
      const shown = (name: string, setting: Setting): Setting => {
        if (setting.source === "varsFrom") return { source: setting.source };
        const variables = { [name]: setting.value };
        return {
          ...setting,
          value: (mayEdit ? variablesMasking.mask(variables) : variablesMasking.conceal(variables))[name],
        };
      };
      response.json({
        items: items.map((each) => ({
          ...each,
          loser: shown(each.name, each.loser),
          winner: shown(each.name, each.winner),
        })),
        unusedFiles,
      });
    },
  }),
];
