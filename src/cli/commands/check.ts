import type { Command } from "commander";
import type { Host } from "../../client/index.ts";
import { formatBytes } from "../../model/limits.ts";
import { CLUSTER_ARGUMENT, type ClusterFlags, clusterOption, oneCluster } from "../cluster-name.ts";
import { contextOf } from "../context.ts";
import { clientCommand, outputOption, timeoutOption, wholeNumberFrom } from "../flags.ts";
import { printItems } from "../output/data.ts";
import { reportError } from "../output/errors.ts";
import { Table } from "../output/fields.ts";
import { write } from "../output/terminal.ts";
import { connectTimeoutOption } from "../ssh-flags.ts";
import { timeoutSignal } from "../waiting.ts";

interface CheckFlags extends ClusterFlags {
  parallel?: number;
  connectTimeout?: number;
  timeout?: number;
}

const HEADINGS = ["NAME", "STATUS", "OS", "ARCH", "CPUS", "MEMORY", "DISK FREE", "PYTHON", "MESSAGE"];

export function addCheck(program: Command): void {
  clientCommand(program, "check", {
    "Check every host of a cluster": "check edge-1",
    "Check the workers but one": "check edge-1 'kube_node,!node2'",
  })
    .description("check SSH, host keys and sudo on a cluster's hosts, and exit 0 only if all pass")
    .argument(...CLUSTER_ARGUMENT)
    .argument("[hosts...]", "hosts, groups or an Ansible pattern (default: all)")
    .addOption(clusterOption("the cluster; every argument is then a host"))
    .option("--parallel <count>", "hosts at once (default: 50)", wholeNumberFrom(1))
    .addOption(connectTimeoutOption())
    .addOption(timeoutOption())
    .addOption(outputOption())
    .action(check);
}

async function check(first: string | undefined, rest: string[], flags: CheckFlags, command: Command): Promise<void> {
  const { client, format, suggest } = contextOf(command);
  const isFlagged = flags.cluster !== undefined;
  const cluster = oneCluster(flags, isFlagged ? undefined : first);
  const patterns = isFlagged && first !== undefined ? [first, ...rest] : rest;
  const { parallel, connectTimeout: connectTimeoutSeconds } = flags;
  const hostCheck = { hosts: patterns.length > 0 ? patterns : undefined, parallel, connectTimeoutSeconds };
  const submitted = await client.operations.submit({ spec: { cluster, actionType: "hostCheck", hostCheck } });
  const { name } = submitted.operation.metadata;
  const signal = timeoutSignal(flags.timeout);
  const { status } = await client.operations.wait(name, { signal }).catch((error: unknown) => {
    throw signal?.aborted ? new Error(`Timed out waiting for ${name}. To wait on: ${suggest(["wait", name])}`) : error;
  });
  if (status.phase !== "Succeeded") process.exitCode = 1;
  const listed = await client.clusters.allHosts(cluster);
  const items = listed.filter((host) => host.check?.operation === name);
  if (format) await printItems(format, items, (host) => host.name);
  else if (items.length > 0) await write(new Table().format([HEADINGS, ...items.map(cellsOf)]));
  if (status.phase === "Succeeded") return;
  const failed = items.filter((host) => host.check?.status !== "Ready").length;
  const cause = failed > 0 ? `${failed} of ${items.length} hosts did not pass.` : (status.message ?? "");
  reportError(`${name} failed (${status.reason}). ${cause}`);
}

function cellsOf({ name, check: last }: Host): string[] {
  const { os, arch, cpus, memoryBytes, diskFreeBytes, python } = last?.facts ?? {};
  const sizes = [memoryBytes, diskFreeBytes].map((bytes) => (bytes === undefined ? undefined : formatBytes(bytes)));
  const message = [last?.message ?? [], last?.warnings ?? []].flat().join(" ");
  return [...[name, last?.status, os, arch, cpus, ...sizes, python].map((cell) => String(cell ?? "-")), message];
}
