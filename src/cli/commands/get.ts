import { type Command, Option } from "commander";
import type { Installer, ListAllOptions, WatchEvent } from "../../client/index.ts";
import { LIMITS } from "../../model/limits.ts";
import { describeVersions } from "../../platform/kubespray/versions.ts";
import { clusterOption } from "../cluster-name.ts";
import { type Context, contextOf } from "../context.ts";
import { clientCommand, outputOption, wholeNumberFrom } from "../flags.ts";
import { type AnyResource, CHANGE, KIND_HELP, type Kind, OPERATION, readTargets } from "../kinds.ts";
import { cellsOf } from "../output/columns.ts";
import { printItems, printNamed, printResources } from "../output/data.ts";
import { forEachName } from "../output/errors.ts";
import { printTable, Table } from "../output/fields.ts";
import { taskLine } from "../output/hosts.ts";
import { printLine, write } from "../output/terminal.ts";
import { getAttention } from "./attention.ts";
import { getHostKeys, getHosts, getInventory } from "./hosts.ts";
import { getPrecheck } from "./kept.ts";
import { getNamespaces, getReleases } from "./releases.ts";
import { getVersions } from "./versions.ts";

interface GetFlags {
  selector?: string;
  fieldSelector?: string;
  cluster?: string;
  sortBy?: string;
  limit?: number;
  allNamespaces?: boolean;
  watch?: boolean;
  headers: boolean;
  showLabels?: boolean;
}

export function addGet(program: Command): void {
  clientCommand(program, "get", {
    "List a cluster's operations, newest first": "get operations --cluster edge-1",
    "See all that needs a person": "get attention -A",
    "Find what failed, in every namespace": "get ops -A --field-selector status.phase=Failed",
    "Watch the clusters with a label": "get clusters -l tier=edge -w",
    "List a cluster's etcd hosts": "get hosts --cluster edge-1 --field-selector group=etcd",
    "List the Helm releases in a cluster": "get releases --cluster edge-1",
    "See which Kubernetes versions each installer offers": "get installers",
    "See which versions a cluster can reach, and how": "get versions --cluster edge-1",
    "Print one operation in full": "get operation add-node4 -o yaml",
  })
    .description("list resources, or print some by name")
    .argument(
      "<kind>",
      `a cluster's hosts, hostkeys, inventory, precheck, versions, namespaces or releases; installers; attention; ${KIND_HELP}`,
    )
    .argument("[names...]")
    .option("-l, --selector <labels>", "such as tier=edge,region!=eu")
    .option("--field-selector <fields>", "such as status.phase=Failed")
    .addOption(clusterOption("only that cluster's operations or changes, or what is in it"))
    .addOption(new Option("--sort-by <field>", "ascending, such as metadata.name").conflicts("watch"))
    .addOption(new Option("--limit <count>", "only the first ones").argParser(wholeNumberFrom(1)).conflicts("watch"))
    .option("-A, --all-namespaces", "list every namespace")
    .option("-w, --watch", "then print each change")
    .option("--show-labels", "add a column of labels")
    .option("--no-headers", "leave out the table's headings")
    .addOption(outputOption())
    .action(async (first: string, rest: string[], flags: GetFlags, command: Command) => {
      if (/^attention$/i.test(first)) return getAttention(contextOf(command), flags, rest);
      if (/^hosts?$/i.test(first)) return getHosts(contextOf(command), flags, rest);
      if (/^installers?$/i.test(first)) return getInstallers(contextOf(command), flags, rest);
      if (/^inventory$/i.test(first)) return getInventory(contextOf(command), flags, rest);
      if (/^(namespaces?|ns)$/i.test(first)) return getNamespaces(contextOf(command), flags, rest);
      if (/^prechecks?$/i.test(first)) return getPrecheck(contextOf(command), flags, rest);
      if (/^versions?$/i.test(first)) return getVersions(contextOf(command), flags, rest);
      if (/^releases?$/i.test(first)) return getReleases(contextOf(command), flags, rest);
      if (/^hostkeys?$/i.test(first)) return getHostKeys(contextOf(command), flags, rest);
      const { kind, names } = readTargets(first, rest);
      await (names.length > 0 ? getNamed : getAll)(contextOf(command), kind, flags, names);
    });
}

async function getNamed(context: Context, kind: Kind, flags: GetFlags, names: string[]): Promise<void> {
  if (flags.selector ?? flags.fieldSelector ?? flags.cluster ?? flags.allNamespaces) {
    throw new Error("Give names, or else -l, --field-selector, --cluster and -A.");
  }
  const collection = kind.collection(context.client);
  if (flags.watch) {
    if (names.length > 1) throw new Error("--watch takes one name, or none.");
    return printChanges(context, collection.watchOne(names[0] ?? ""), rowPrinter(flags), { showsTask: true });
  }
  const found = await forEachName(names, (name) => collection.get(name, masksFor(context)));
  return context.format ? printNamed(context.format, names, found) : rowPrinter(flags)(found);
}

async function getAll(context: Context, kind: Kind, flags: GetFlags): Promise<void> {
  const collection = kind.collection(flags.allNamespaces ? context.client.inNamespace(undefined) : context.client);
  const query = queryFrom(kind, flags);
  const printRows = rowPrinter(flags);
  if (flags.watch) {
    // The first table is printed whole, so that its columns fit. The watch then opens with the same resources.
    const listed = context.format ? [] : await collection.listAll(query);
    await printRows(listed.toReversed());
    return printChanges(context, collection.watch(query), printRows, { listed });
  }
  const { limit = Number.POSITIVE_INFINITY } = flags;
  const found =
    limit <= LIMITS.pageSize
      ? (await collection.list({ ...query, ...masksFor(context), limit })).items
      : (await collection.listAll({ ...query, ...masksFor(context) })).slice(0, limit);
  if (context.format) return printResources(context.format, found);
  const place = flags.allNamespaces ? "" : ` in the namespace "${context.namespace}"`;
  const selectors = [query.labelSelector, query.fieldSelector].filter(Boolean).join(",");
  if (found.length === 0)
    printLine(`No ${kind.singular}s found${place}${selectors && ` with ${selectors}`}.`, process.stderr);
  return printRows(found);
}

/** YAML and JSON output has tagged masks, so that it can be edited and applied. */
function masksFor({ format }: Context): Pick<ListAllOptions, "masks"> {
  return format === "yaml" || format === "json" ? { masks: "tagged" } : {};
}

function queryFrom(kind: Kind, { selector, fieldSelector, cluster, sortBy }: GetFlags): ListAllOptions {
  if (cluster !== undefined && kind !== OPERATION && kind !== CHANGE)
    throw new Error("--cluster selects only operations and changes.");
  const fields = [fieldSelector, cluster !== undefined && `spec.cluster=${cluster}`].filter(Boolean).join(",");
  return {
    labelSelector: selector,
    fieldSelector: fields || undefined,
    // kubectl's form is .metadata.name or {.metadata.name}.
    ...(sortBy && { sortBy: sortBy.replace(/^\{?\.|\}$/g, ""), ascending: true }),
  };
}

type RowPrinter = (resources: AnyResource[], note?: string) => Promise<void>;

function rowPrinter(flags: GetFlags): RowPrinter {
  const table = new Table();
  let needsHeadings = flags.headers;
  return async (resources, note = "") => {
    const cells = resources.map((resource) => cellsOf(resource, flags));
    if (!cells[0]) return;
    const headings = needsHeadings ? [Object.keys(cells[0])] : [];
    needsHeadings = false;
    await write(table.format([...headings, ...cells.map((row) => [...Object.values(row), note])]));
  };
}

async function printChanges(
  { format }: Context,
  events: AsyncIterable<WatchEvent<AnyResource>>,
  printRows: RowPrinter,
  { listed = [], showsTask = false }: { listed?: AnyResource[]; showsTask?: boolean },
): Promise<void> {
  const shown = new Map(listed.map((resource) => [resource.metadata.uid, gistOf(resource)]));
  for await (const { type, object } of events) {
    const task = (showsTask && object.kind === "ClusterOperation" && taskLine(object.status)) || "";
    if (format) {
      if (format === "yaml") await write("---\n");
      await printResources(format, object);
    } else if (type === "DELETED") {
      shown.delete(object.metadata.uid);
      await printRows([object], "(gone)");
    } else if (shown.get(object.metadata.uid) !== gistOf(object) + task) {
      shown.set(object.metadata.uid, gistOf(object) + task);
      await printRows([object], task);
    }
  }
}

/** Changes only when the row should be reprinted. A running operation's version changes with every task. */
function gistOf(resource: AnyResource): string {
  if (resource.kind !== "ClusterOperation") return resource.metadata.resourceVersion;
  return [resource.status.phase, resource.status.reason, resource.status.attempt].join();
}

const HEADINGS = ["NAME", "SOURCE", "PLAYBOOKS", "KUBESPRAY", "DEFAULT", "KUBERNETES"];

async function getInstallers(
  { client, format }: Context,
  { allNamespaces, headers }: { allNamespaces?: boolean; headers: boolean },
  names: string[],
): Promise<void> {
  const all = await (allNamespaces ? client.inNamespace(undefined) : client).installers();
  const items = all.filter(({ name }) => names.length === 0 || names.some((part) => name.includes(part)));
  if (format) return printItems(format, items, ({ name }) => name);
  const none = "No installers found. An image is read when a playbook first runs in it.";
  return printTable({ headers }, HEADINGS, items.map(installerCells), none);
}

function installerCells({ name, source, playbooks, kubespray }: Installer): string[] {
  const { release, kubeVersions = [], defaultKubeVersion, versionPrefix = "" } = kubespray ?? {};
  const chosen = defaultKubeVersion && versionPrefix + defaultKubeVersion;
  const cells = [
    name,
    source,
    String(playbooks.length),
    release,
    chosen,
    describeVersions(kubeVersions, versionPrefix),
  ];
  return cells.map((cell) => cell || "-");
}
