import { randomUUID } from "node:crypto";
import { renameSync, rmSync, writeFileSync } from "node:fs";
import type { Command } from "commander";
import { CLUSTER_ARGUMENT, type ClusterFlags, clusterOption, oneCluster } from "../cluster-name.ts";
import { type Context, contextOf } from "../context.ts";
import { clientCommand } from "../flags.ts";
import { printData } from "../output/data.ts";
import { printTable } from "../output/fields.ts";
import { write } from "../output/terminal.ts";
import { cannotWrite } from "../save-file.ts";
import type { RowFlags } from "./releases.ts";

export function addKubeconfig(program: Command): void {
  clientCommand(program, "kubeconfig", {
    "Save it where only you can read it": "kubeconfig edge-1 --file ~/.kube/edge-1",
    "Print it": "kubeconfig edge-1",
  })
    .description("download a cluster's kubeconfig, as an admin")
    .argument(...CLUSTER_ARGUMENT)
    .addOption(clusterOption())
    .option("--file <path>", "write it there, with mode 0600, in place of any file of that name")
    .action(
      async (word: string | undefined, { file, ...flags }: ClusterFlags & { file?: string }, command: Command) => {
        const cluster = oneCluster(flags, word);
        const context = contextOf(command);
        const text = await context.client.clusters.kubeconfig(cluster);
        if (file === undefined) return write(text);
        writePrivately(file, text);
        return context.say(`Wrote the kubeconfig of ${cluster} to ${file}.`);
      },
    );
}

/** Writes a new file and renames it, since an existing file would keep its own mode. */
function writePrivately(path: string, text: string): void {
  const draft = `${path}.${randomUUID()}`;
  try {
    writeFileSync(draft, text, { mode: 0o600, flag: "wx" });
    renameSync(draft, path);
  } catch (error) {
    rmSync(draft, { force: true });
    throw cannotWrite(path, error);
  }
}

export async function getPrecheck({ client, format }: Context, flags: RowFlags, names: string[]): Promise<void> {
  const cluster = oneCluster(flags, ...names);
  const precheck = await client.clusters.precheck(cluster);
  const listed = precheck.items.map(({ name }) => name);
  if (format) return printData(format, precheck, listed);
  const rows = precheck.items.map(({ name, os, kernel, arch, cpus, memoryMiB, problems }) =>
    [name, os, kernel, arch, cpus, memoryMiB && `${memoryMiB}Mi`, problems.map(({ code }) => code).join()].map((cell) =>
      String(cell || "-"),
    ),
  );
  const headings = ["HOST", "OS", "KERNEL", "ARCH", "CPUS", "MEMORY", "PROBLEMS"];
  return printTable(flags, headings, rows, `No hosts found in the cluster "${cluster}".`);
}
