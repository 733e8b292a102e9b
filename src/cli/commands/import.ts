import type { Command } from "commander";
import { ApiError, type Client, type ClusterSpec } from "../../client/index.ts";
import { describeFault } from "../../resources/problem.ts";
import { type Context, contextOf } from "../context.ts";
import { type CommonFlags, clientCommand, outputOption } from "../flags.ts";
import { importExport, isExport } from "../import/export-folder.ts";
import type { Imported } from "../import/imported.ts";
import { type VaultFlags, withVaultKeys } from "../import/vault-keys.ts";
import { qualifiedName } from "../kinds.ts";
import { printData } from "../output/data.ts";
import { listFaults } from "../output/errors.ts";
import { warn } from "../output/terminal.ts";
import { announce } from "./apply.ts";

interface ImportFlags extends CommonFlags, VaultFlags {
  name?: string;
  keyFile?: string;
  dryRun?: boolean;
}

export function addImport(program: Command): void {
  clientCommand(program, "import", {
    "Take a Kubespray folder, with its group_vars/ and host_vars/": "import inventory/mycluster --name edge-1",
    "Check KubeKey's Inventory, and store nothing": "import inventory.yaml --name edge-2 --dry-run",
    "Take kubean's manifests, without running their operations": "import manifests/ --name edge-3",
    "Fill an empty service from an export": "import fleet/ --key-file old-data/encryption-key",
  })
    .description("make a cluster from an inventory of Ansible's, Kubespray's, KubeKey's or kubean's, or read an export")
    .argument("<path>", "a file, a folder, or - for stdin")
    .option("--name <cluster>", "the cluster to create, or whose inventory to replace")
    .option("--vault-password-file <file>", "store this as the password of the inventory's Ansible Vault values")
    .option("--kubean-key-file <file>", "store this as the private key of its VAULT; passwords")
    .option("--key-file <file>", "for an export: the encryption key of the service that made it")
    .option("--dry-run", "check, and store nothing")
    .addOption(outputOption())
    .action((path: string, flags: ImportFlags, command: Command) =>
      (isExport(path) ? importService : importPath)(contextOf(command), path, flags),
    );
}

async function importService(context: Context, folder: string, flags: ImportFlags): Promise<void> {
  if (flags.name ?? flags.namespace ?? flags.vaultPasswordFile ?? flags.kubeanKeyFile) {
    throw new Error(`${folder} is an export of a whole service. It takes no --name, -n or vault keys.`);
  }
  const items = await importExport(context, folder, flags);
  for (const { warning } of items) if (warning) warn(warning);
  const names = items.map(({ kind, name }) => qualifiedName(kind, name));
  if (context.format) return printData(context.format, { items }, names);
  const count = (outcome: string): number => items.filter((item) => item.outcome === outcome).length;
  const kept = count("kept") > 0 ? `, and ${count("kept")} that were already there kept as they are` : "";
  context.say(`${count("created")} objects created${kept}${flags.dryRun ? " (dry run)" : ""}. Nothing was run.`);
}

async function importPath(context: Context, path: string, flags: ImportFlags): Promise<void> {
  const { name, dryRun = false } = flags;
  if (name === undefined) throw new Error(`Name the cluster with --name. ${path} is no export: it has no export.yaml.`);
  if (flags.keyFile) throw new Error("--key-file is for an export. Did you mean --vault-password-file?");
  // The parsers would slow the start of every other command.
  const { readPath } = await import("../import/read-path.ts");
  const imported = await withVaultKeys(await readPath(path, name), name, flags);
  const cluster = imported.spec ? [await clusterWith(context.client, name, imported.spec)] : [];
  const { items } = await context.client
    .apply([...imported.documents, ...cluster], { dryRun })
    .catch((error: unknown) => {
      throw located(error, imported);
    });
  for (const warning of imported.warnings) warn(warning);
  for (const item of items) announce(context, item, dryRun);
  const names = items.map((item) => qualifiedName(item.kind, item.name));
  if (context.format) await printData(context.format, { items }, names);
}

/** A cluster that exists keeps all but its inventory. Its masks, written back, keep its secrets. */
async function clusterWith(client: Client, name: string, spec: ClusterSpec): Promise<object> {
  const existing = await client.clusters.get(name).catch((error: unknown) => {
    if (error instanceof ApiError && error.status === 404) return undefined;
    throw error;
  });
  return {
    kind: "Cluster",
    metadata: existing?.metadata ?? { name },
    spec: { ...existing?.spec, hostsConfRef: undefined, inventoryFiles: undefined, ...spec },
  };
}

function located(error: unknown, imported: Imported): unknown {
  if (!(error instanceof ApiError) || error.errors.length === 0) return error;
  // The service's own lines are those of the request, which no one has seen.
  const lines = error.errors.map((fault) => imported.locate(fault) ?? describeFault({ ...fault, line: undefined }));
  return new Error(listFaults(lines), { cause: error });
}
