import { basename } from "node:path/posix";
import { z } from "zod";
import type { Caller } from "../../access/rights.ts";
import { readParts } from "../../artifacts/parts.ts";
import {
  artifactSchema,
  artifactsIn,
  artifactTerms,
  presentArtifact,
  readArtifactSets,
  type StoredArtifact,
} from "../../artifacts/record.ts";
import { requireCluster } from "../../clusters/kind.ts";
import type { Engine } from "../../engine/engine.ts";
import { describeMissing, findArtifacts } from "../../engine/reading/artifacts.ts";
import { deleteArtifacts } from "../../engine/retention/delete.ts";
import { artifactDenial } from "../../engine/submission/permit.ts";
import type { ResourceId } from "../../model/envelope.ts";
import { notFound, Problem } from "../../model/problem.ts";
import { abbreviate } from "../../model/text.ts";
import { actsOn, auditCall } from "../guard.ts";
import { PROBLEM_TYPE, problemSchema } from "../problems.ts";
import { count, listQuery, noQuery, pageOf, text } from "../queries.ts";
import { ADMIN_ONLY, OPERATOR, type Route, route } from "../route.ts";
import { beginStream, send } from "../stream.ts";

const attempt = count("By default, the last.", 1);
const pathParams = z.object({ path: z.string().meta({ description: "Its slashes may be escaped or not." }) });
const listSchema = z.object({ items: z.array(artifactSchema), totalItems: z.int() }).meta({ id: "ArtifactList" });
const BYTES = "application/octet-stream";
const WRITE_BYTES = 256 * 1024;

/** Returns the files that the caller may read. Refuses if that is none of them, or not the one at `path`. */
async function requireArtifacts(
  { store, actions }: Engine,
  caller: Caller,
  id: ResourceId,
  { attempt: number, path }: { attempt?: number; path?: string },
): Promise<StoredArtifact[]> {
  const files = await store.transact((tx) => findArtifacts(store, tx, id, number));
  if (!files) throw notFound("operation", id);
  const readable = readableAmong(actions, caller, files);
  const wanted = files.find((file) => file.path === path) ?? (readable.length === 0 ? files[0] : undefined);
  const denial = wanted && artifactDenial(actions, caller, wanted);
  if (denial) throw new Problem(403, "Forbidden", denial);
  return readable;
}

/** Lists leave out the others, since a short secret could be guessed from its hash. */
function readableAmong(actions: Engine["actions"], caller: Caller, files: StoredArtifact[]): StoredArtifact[] {
  return files.filter((file) => !artifactDenial(actions, caller, file));
}

export const artifactRoutes: Route[] = [
  route({
    method: "get",
    path: "/operations/{name}/artifacts",
    operationId: "listOperationArtifacts",
    summary: "List the files that an attempt left",
    rule: OPERATOR,
    query: z.strictObject({ attempt }),
    replies: { 200: { description: "All that the caller may read, by path.", schema: listSchema } },
    async handle({ api, caller, id, query, response }) {
      const items = (await requireArtifacts(api.engine, caller, id, query)).map(presentArtifact);
      response.json({ items, totalItems: items.length });
    },
  }),
  route({
    method: "get",
    path: "/operations/{name}/artifacts/{path}",
    operationId: "downloadArtifact",
    summary: "Download a file that an attempt left",
    rule: { ...OPERATOR, isAudited: true },
    params: pathParams,
    query: z.strictObject({ attempt }),
    replies: {
      200: {
        description: "Its bytes.",
        content: { [BYTES]: z.string().meta({ format: "binary" }) },
        headers: z.object({ "Clusterops-Sha256": z.string() }),
      },
      409: { description: "It is missing from the archive, or damaged.", content: { [PROBLEM_TYPE]: problemSchema } },
    },
    async handle({ api, caller, id, query, request, response }) {
      const path = [request.params.path].flat().join("/");
      actsOn(response, "operations", id, abbreviate(path, 500));
      const files = await requireArtifacts(api.engine, caller, id, { ...query, path });
      const file = files.find((each) => each.path === path);
      if (!file) throw new Problem(404, "NotFound", describeMissing(id.name, path, files));

      const pieces = readParts(api.engine.archive, file.set.state.parts, file.offset, file.size);
      // The first part is read before the status is sent, so that an archive that is away gives a clear error.
      let next = await pieces.next();
      await auditCall(api, response);
      response.attachment(basename(path)).set({
        "Content-Length": String(file.size),
        "Clusterops-Sha256": file.sha256,
        "Cache-Control": "no-store",
        "X-Content-Type-Options": "nosniff",
      });
      beginStream(response, BYTES);
      for (; !next.done && !response.destroyed && request.method !== "HEAD"; next = await pieces.next()) {
        // A client that takes nothing of one write for a while is cut off, so the writes are small.
        for (let at = 0; at < next.value.length; at += WRITE_BYTES)
          await send(response, next.value.subarray(at, at + WRITE_BYTES));
      }
      response.end();
    },
  }),
  route({
    method: "delete",
    path: "/operations/{name}/artifacts",
    operationId: "deleteOperationArtifacts",
    summary: "Delete the files of all of an operation's attempts",
    rule: ADMIN_ONLY,
    query: noQuery,
    replies: { 200: { description: "What was deleted.", schema: listSchema } },
    async handle({ api, id, response }) {
      const { store } = api.engine;
      const deleted = await store.transact((tx) => deleteArtifacts(store, tx, id));
      if (!deleted) throw notFound("operation", id);
      response.json({ items: deleted.map(presentArtifact), totalItems: deleted.length });
    },
  }),
  route({
    method: "get",
    path: "/clusters/{name}/artifacts",
    operationId: "listClusterArtifacts",
    summary: "List the files that a cluster's operations left",
    rule: OPERATOR,
    query: listQuery.pick({ page: true, limit: true }).extend({ name: text("A substring of the file's path.") }),
    replies: { 200: { description: "One page, newest first.", schema: listSchema } },
    async handle({ api, caller, id, query, response }) {
      const { store, actions } = api.engine;
      const files = await store.transact(async (tx) => {
        await requireCluster(tx, id);
        const sets = await readArtifactSets(store, tx, artifactTerms.ofCluster(id));
        return (await Promise.all(sets.toReversed().map((set) => artifactsIn(tx, set)))).flat();
      });
      const named = files.filter(({ path }) => path.includes(query.name ?? ""));
      response.json(pageOf(readableAmong(actions, caller, named).map(presentArtifact), query));
    },
  }),
];
