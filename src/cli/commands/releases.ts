import type { Command } from "commander";
import type { Release } from "../../client/index.ts";
import { reworded } from "../../model/problem.ts";
import { CLUSTER_ARGUMENT, type ClusterFlags, clusterIn, clusterOption, oneCluster } from "../cluster-name.ts";
import { type Context, contextOf } from "../context.ts";
import { clientCommand, outputOption } from "../flags.ts";
import { printData, printItems } from "../output/data.ts";
import { elapsed, formatFields, moment, printTable, Table, table } from "../output/fields.ts";
import { write } from "../output/terminal.ts";

export interface RowFlags extends ClusterFlags {
  headers?: boolean;
}

function readNamed(context: Context, cluster: string, words: string[]): Promise<Release[]> {
  return Promise.all(
    words.map((word) => {
      const [name = "", namespace = "default"] = word.split("/", 2).toReversed();
      return context.client.clusters.release(cluster, { namespace, name });
    }),
  );
}

export async function getNamespaces({ client, format }: Context, flags: RowFlags, names: string[]): Promise<void> {
  const cluster = oneCluster(flags, ...names);
  const items = await client.clusters.namespaces(cluster);
  if (format) return printItems(format, items, ({ name }) => name);
  const rows = items.map(({ name, phase, creationTimestamp }) => [name, phase, elapsed(creationTimestamp)]);
  return printTable(flags, ["NAME", "PHASE", "AGE"], rows, `No namespaces found in the cluster "${cluster}".`);
}

export async function getReleases(context: Context, flags: RowFlags, names: string[]): Promise<void> {
  const cluster = clusterIn(flags, "Releases");
  const items = await (names.length > 0
    ? readNamed(context, cluster, names)
    : context.client.clusters.releases(cluster));
  const listed = items.map(({ namespace, name }) => `${namespace}/${name}`);
  if (context.format) return printData(context.format, names.length === 1 ? items[0] : { items }, listed);
  const rows = items.map(({ namespace, name, revision, status, chart = "-", version = "-", updateTime }) =>
    [namespace, name, revision, status, chart, version, elapsed(updateTime)].map(String),
  );
  const headings = ["NAMESPACE", "NAME", "REVISION", "STATUS", "CHART", "VERSION", "UPDATED"];
  return printTable(flags, headings, rows, `No releases found in the cluster "${cluster}".`);
}

export async function describeReleases(context: Context, flags: ClusterFlags, names: string[]): Promise<void> {
  if (names.length === 0) throw new Error("Name the release to describe, as NAMESPACE/NAME.");
  context.say((await readNamed(context, clusterIn(flags, "Releases"), names)).map(describeRelease).join("\n\n"));
}

export function addValidate(program: Command): void {
  clientCommand(program, "validate", {
    "Check that releases can be installed in a namespace, and make it": "validate edge-1 --in monitoring --create",
  })
    .description("check a cluster's kubeconfig, its permissions and a namespace")
    .argument(...CLUSTER_ARGUMENT)
    .addOption(clusterOption())
    .option("--in <namespace>", 'the namespace in the cluster (default: "default")')
    .option("--create", "make that namespace if it is missing")
    .addOption(outputOption())
    .action(
      async (word: string | undefined, flags: ClusterFlags & { in?: string; create?: boolean }, command: Command) => {
        const cluster = oneCluster(flags, word);
        const { client, format } = contextOf(command);
        const result = await client.clusters.validate(cluster, { namespace: flags.in, createNamespace: flags.create });
        if (!result.valid) process.exitCode = 1;
        if (format) return printData(format, result, [cluster]);
        const rows = result.checks.map(({ name, passed, ...said }) => [
          passed ? "ok" : "FAILED",
          name,
          reworded(said, { CreateNamespace: "Add --create to make it." }),
        ]);
        return write(new Table().format(rows));
      },
    );
}

function workloadRows({ workloads }: Release): string[][] {
  return workloads.flatMap(({ kind, name, ready, desired, problem = "", pods }) => [
    [kind, name, `${ready}/${desired}`, problem],
    ...pods.map((pod) => ["- Pod", pod.name, pod.isReady ? "yes" : "no", pod.problem ?? ""]),
  ]);
}

function serviceRow({ name, type, clusterIP = "-", externalAddresses, ports }: Release["services"][number]): string[] {
  const listed = ports.map(({ port, nodePort, protocol }) => `${port}${nodePort ? `:${nodePort}` : ""}/${protocol}`);
  return [name, type, clusterIP, externalAddresses.join(",") || "-", listed.join(",")];
}

function describeRelease(release: Release): string {
  const { revisions, ingresses, volumeClaims, drift, hasDrifted } = release;
  return formatFields({
    Name: release.name,
    Namespace: release.namespace,
    Status: release.status,
    Chart: release.chart && `${release.chart} ${release.version}`,
    Updated: moment(release.updateTime),
    Ready: release.isReady ? "yes" : "no",
    Drifted: hasDrifted === undefined ? "unknown" : hasDrifted ? "yes" : "no",
    Revisions: table(
      ["REVISION", "STATUS", "VERSION", "DESCRIPTION"],
      revisions.map(({ revision, status, version = "-", description = "" }) => [
        `${revision}`,
        status,
        version,
        description,
      ]),
    ),
    Workloads: table(["KIND", "NAME", "READY", "PROBLEM"], workloadRows(release)),
    Services: table(["NAME", "TYPE", "CLUSTER-IP", "EXTERNAL", "PORTS"], release.services.map(serviceRow)),
    Ingresses: table(
      ["NAME", "HOSTS", "ADDRESSES"],
      ingresses.map(({ name, hosts, addresses }) => [name, hosts.join(","), addresses.join(",")]),
    ),
    "Volume claims": table(
      ["NAME", "PHASE", "SIZE", "CLASS"],
      volumeClaims.map(({ name, phase, size = "-", storageClass = "-" }) => [name, phase, size, storageClass]),
    ),
    Drift: table(
      ["KIND", "NAME", "STATE", "FIELDS"],
      drift.map(({ kind, name, state, paths, message }) => [kind, name, state, message ?? paths.join(", ")]),
    ),
  });
}
