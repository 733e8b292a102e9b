import { basename } from "node:path/posix";
import { type Command, Option } from "commander";
import type { Artifact } from "../../client/index.ts";
import { artifactName, describeFiles, formatSize } from "../../model/artifacts.ts";
import { LIMITS } from "../../model/limits.ts";
import { type ClusterFlags, clusterOption } from "../cluster-name.ts";
import { type Context, contextOf } from "../context.ts";
import { clientCommand, outputOption, wholeNumberFrom } from "../flags.ts";
import { bareName } from "../kinds.ts";
import { printItems } from "../output/data.ts";
import { forEachName, unlessMissing } from "../output/errors.ts";
import { elapsed, printTable } from "../output/fields.ts";
import { warn, write } from "../output/terminal.ts";
import { placeIn, requireVacant, saveFile } from "../save-file.ts";

interface ArtifactFlags extends ClusterFlags {
  attempt?: number;
  name?: string;
  limit?: number;
  file?: string;
  dir?: string;
  force?: boolean;
  headers: boolean;
}

/** A file that was not listed is asked for all the same, since the refusal says which ones there are. */
type Wanted = Pick<Artifact, "operation" | "path"> & Partial<Artifact>;

export function addArtifacts(program: Command): void {
  clientCommand(program, "artifacts", {
    "List the files that an operation left": "artifacts backup-1",
    "Download one": "artifacts backup-1 etcd/snapshot.db --file snapshot.db",
    "Download them all": "artifacts backup-1 --dir backup-1/",
    "Find a cluster's newest snapshots": "artifacts -c edge-1 --name .db --limit 3",
  })
    .description("list or download the files that operations left")
    .argument("[operation]")
    .argument("[path]", "download this one: to stdout, or at a terminal to a file of its name")
    .addOption(clusterOption("those of all this cluster's operations, newest first").conflicts("attempt"))
    .option("--attempt <number>", "which attempt (default: the latest)", wholeNumberFrom(1))
    .option("--name <text>", "only files whose path holds this")
    .option("--limit <count>", "only the first ones", wholeNumberFrom(1))
    .addOption(new Option("--file <path>", "write the one file there, or with - to stdout").conflicts("dir"))
    .addOption(new Option("--dir <folder>", "download into this folder, each file under its path").conflicts("output"))
    .option("--force", "replace files that exist")
    .option("--no-headers", "leave out the table's headings")
    .addOption(outputOption())
    .action(async (given: string | undefined, word: string | undefined, typed: ArtifactFlags, command: Command) => {
      // This is the form that -o name prints.
      const [, name = given, attempt, path = word] =
        (word === undefined && /^([^/@]+)@(\d+)\/(.+)$/s.exec(given ?? "")) || [];
      const flags = attempt === undefined ? typed : { ...typed, attempt: Number(attempt) };
      const context = contextOf(command);
      if ((given === undefined) === (flags.cluster === undefined)) {
        throw new Error("Name either an operation, or a cluster with --cluster.");
      }
      const operation = bareName(name ?? "");
      if (path !== undefined) return downloadOne(context, operation, path, flags);
      if (flags.file !== undefined) throw new Error("--file takes one artifact. Give its path, or use --dir.");
      const items = await (flags.cluster === undefined
        ? listOfOperation(context, operation, flags)
        : listOfCluster(context, flags.cluster, flags));
      return flags.dir === undefined ? print(context, items, flags) : downloadInto(context, flags.dir, items, flags);
    });
}

async function listOfOperation({ client }: Context, operation: string, flags: ArtifactFlags): Promise<Artifact[]> {
  const items = await client.operations.artifacts(operation, { attempt: flags.attempt });
  return items.filter(({ path }) => path.includes(flags.name ?? "")).slice(0, flags.limit);
}

async function listOfCluster({ client }: Context, cluster: string, flags: ArtifactFlags): Promise<Artifact[]> {
  const { name, limit: most = Infinity } = flags;
  const limit = Math.min(most, LIMITS.pageSize);
  // A file that is kept meanwhile pushes another onto the next page, where it is seen again.
  const byName = new Map<string, Artifact>();
  for (let page = 1; ; page++) {
    const { items, totalItems } = await client.clusters.artifacts(cluster, { name, page, limit });
    for (const item of items) byName.set(artifactName(item), item);
    if (page * limit >= Math.min(totalItems, most)) return [...byName.values()].slice(0, most);
  }
}

function print({ format }: Context, items: Artifact[], flags: ArtifactFlags): Promise<void> {
  if (format) return printItems(format, items, artifactName);
  const headings = ["OPERATION", "ATTEMPT", "PATH", "SIZE", "COMPLETE", "AGE", "SHA256"];
  const rows = items.map(({ operation, attempt, path, size, isComplete, time, sha256 }) => [
    operation,
    String(attempt),
    path,
    formatSize(size),
    isComplete ? "yes" : "no",
    elapsed(time),
    sha256.slice(0, 12),
  ]);
  const from = flags.cluster === undefined ? headings.indexOf("PATH") : 0;
  const cells = rows.map((row) => row.slice(from));
  return printTable(flags, headings.slice(from), cells, "No artifacts found.");
}

async function downloadOne(context: Context, operation: string, path: string, flags: ArtifactFlags): Promise<void> {
  const { attempt, dir, force } = flags;
  if (context.format || flags.name !== undefined || flags.limit !== undefined) {
    throw new Error("-o, --name and --limit are for a list. To say where a download goes, use --file.");
  }
  const listed = await context.client.operations.artifacts(operation, { attempt });
  const wanted = listed.find((each) => each.path === path) ?? { operation, path, attempt };
  if (dir !== undefined) return downloadInto(context, dir, [wanted], flags);
  const target = flags.file ?? (process.stdout.isTTY ? placeIn(".", basename(path)) : "-");
  if (target === "-") {
    for await (const chunk of bytesOf(context, wanted)) await write(chunk);
    return;
  }
  requireVacant(target, force);
  await saveFile(target, bytesOf(context, wanted), { force });
  context.say(`Wrote ${target}.`);
}

async function downloadInto(context: Context, folder: string, items: Wanted[], flags: ArtifactFlags): Promise<void> {
  const { cluster, force } = flags;
  if (folder === "") throw new Error("--dir needs a folder.");
  if (items.length === 0) throw new Error("There are no artifacts to download.");
  // A cluster's operations may all leave the same path.
  const pathOf = ({ operation, attempt, path }: Wanted): string =>
    cluster === undefined ? path : `${operation}@${attempt}/${path}`;
  const files = items.map((item) => ({ item, target: placeIn(folder, pathOf(item)) }));
  for (const { target } of files) requireVacant(target, force);
  for (const { item, target } of files) {
    await saveFile(target, bytesOf(context, item), { force, makesFolders: true });
    context.say(`Wrote ${target}.`);
  }
}

function bytesOf({ client }: Context, wanted: Wanted): AsyncIterable<Uint8Array> {
  const { operation, path, attempt, sha256, isComplete } = wanted;
  if (isComplete === false) warn(`"${path}" comes from an attempt that did not succeed, so it may be partial.`);
  return client.operations.streamArtifact(operation, path, { attempt, sha256 });
}

export async function deleteArtifacts(
  { client, format, say }: Context,
  words: string[],
  flags: { cancel?: boolean; ignoreNotFound?: boolean },
): Promise<void> {
  if (words.length === 0) throw new Error("Name the operation whose artifacts to delete.");
  if (flags.cancel) throw new Error("--cancel is for operations and automations.");
  const names = words.map((word) => bareName(word));
  const deleted = await forEachName(names, async (name) => {
    const deletion = client.operations.deleteArtifacts(name);
    const items = await (flags.ignoreNotFound ? unlessMissing(deletion) : deletion);
    if (!items) return [];
    const bytes = items.reduce((sum, { size }) => sum + size, 0);
    if (!format) say(`operation/${name}: ${describeFiles(items.length, bytes)} deleted`);
    return items;
  });
  if (format) await printItems(format, deleted.flat(), artifactName);
}
