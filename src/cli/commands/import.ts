import type { Command } from "commander";
import type { Client, ClusterSpec } from "../../client/index.ts";
import { isObject, type JsonObject } from "../../model/json.ts";
import { describeFault } from "../../model/problem.ts";
import { type Context, contextOf } from "../context.ts";
import { addPair, type CommonFlags, clientCommand, outputOption } from "../flags.ts";
import { importExport, isExport } from "../import/export-folder.ts";
import { type CredentialFlags, credentialFiles, type Imported, withCredentials } from "../import/imported.ts";
import { qualifiedName } from "../kinds.ts";
import { announce } from "../output/applied.ts";
import { printItems } from "../output/data.ts";
import { hasFaults, inFlags, listFaults, unlessMissing } from "../output/errors.ts";
import { warn } from "../output/terminal.ts";

interface ImportFlags extends CommonFlags, CredentialFlags {
  name?: string;
  label?: Record<string, string>;
  keyFile?: string;
  markDone?: boolean;
  force?: boolean;
  dryRun?: boolean;
}

export function addImport(program: Command): void {
  clientCommand(program, "import", {
    "Take a Kubespray folder, with its group_vars/ and host_vars/": "import inventory/mycluster --name edge-1",
    "Give it a label, an SSH key and a kubeconfig too":
      "import hosts.ini --name edge-1 --label tier=edge --ssh-key-file id_ed25519 --kubeconfig-file admin.conf",
    "Check KubeKey's Inventory, and store nothing": "import inventory.yaml --name edge-2 --dry-run",
    "Take kubean's manifests, without running their operations": "import manifests/ --name edge-3",
    "Also record them as done, so that applying the folder runs nothing": "import manifests/ --mark-done",
    "Fill an empty service from an export": "import fleet/ --key-file old-data/encryption-key",
  })
    .description("make a cluster from an inventory of Ansible's, Kubespray's, KubeKey's or kubean's, or read an export")
    .argument("<path>", "a file, a folder, or - for stdin")
    .option("--name <cluster>", "the cluster to create, or whose inventory to replace")
    .option("--label <key=value>", "a label for the cluster; repeatable", addPair)
    .option("--ssh-key-file <file>", "store this as the private key that logs in to its hosts")
    .option("--kubeconfig-file <file>", "store this as its kubeconfig, for Helm releases")
    .option("--vault-password-file <file>", "store this as the password of the inventory's Ansible Vault values")
    .option("--kubean-key-file <file>", "store this as the private key of its VAULT; passwords")
    .option("--key-file <file>", "for an export: the encryption key of the service that made it")
    .option("--mark-done", "record the manifests' operations as Succeeded, so that a later apply runs none")
    .option("--force", "let the folder's credentials/ replace those that the cluster has kept")
    .option("--dry-run", "check, and store nothing")
    .addOption(outputOption())
    .action((path: string, flags: ImportFlags, command: Command) =>
      (isExport(path) ? importService : importPath)(contextOf(command), path, flags),
    );
}

async function importService(context: Context, folder: string, flags: ImportFlags): Promise<void> {
  if (flags.name ?? flags.namespace ?? flags.label ?? flags.markDone ?? credentialFiles(flags)[0]) {
    throw new Error(
      `${folder} is an export of a whole service. It takes no --name, -n, --label, --mark-done or credentials.`,
    );
  }
  const items = await importExport(context, folder, flags);
  for (const { warning } of items) if (warning) warn(warning);
  if (context.format) return printItems(context.format, items, ({ kind, name }) => qualifiedName(kind, name));
  const count = (outcome: string): number => items.filter((item) => item.outcome === outcome).length;
  const kept = count("kept") > 0 ? `, and ${count("kept")} that were already there kept as they are` : "";
  context.say(`${count("created")} objects created${kept}${flags.dryRun ? " (dry run)" : ""}. Nothing was run.`);
}

async function importPath(context: Context, path: string, flags: ImportFlags): Promise<void> {
  const { name, markDone, force, dryRun = false } = flags;
  if (name === undefined && credentialFiles(flags).length > 0) throw new Error("Name the cluster with --name.");
  if (flags.keyFile)
    throw new Error("--key-file is for an export. Did you mean --ssh-key-file or --vault-password-file?");
  if ([path, ...credentialFiles(flags)].filter((file) => file === "-").length > 1)
    throw new Error("Only one file can come from stdin.");
  // The parsers would slow the start of every other command.
  const { readPath } = await import("../import/read-path.ts");
  const found = await readPath(path, { cluster: name, markDone });
  const imported = name === undefined ? found : await withCredentials(found, name, flags);
  const cluster = name !== undefined && imported.spec ? [await clusterWith(context.client, name, imported.spec)] : [];
  const documents = [...imported.documents, ...cluster].map((document) => labelled(document, flags.label));
  const { items } = await context.client.apply(documents, { dryRun, force, track: false }).catch((error: unknown) => {
    throw located(error, imported);
  });
  for (const warning of imported.warnings) warn(warning);
  for (const item of items) announce(context, item, dryRun);
  if (context.format) await printItems(context.format, items, (item) => qualifiedName(item.kind, item.name));
}

/** An existing cluster keeps everything but its inventory. Writing its masks back preserves its secrets. */
async function clusterWith(client: Client, name: string, spec: ClusterSpec): Promise<JsonObject> {
  const existing = await unlessMissing(client.clusters.get(name, { masks: "tagged" }));
  return {
    kind: "Cluster",
    metadata: existing?.metadata ?? { name },
    spec: {
      ...existing?.spec,
      hostsConfRef: undefined,
      inventoryFiles: undefined,
      inventoryBinaryFiles: undefined,
      ...spec,
    },
  };
}

function labelled(document: JsonObject, labels: Record<string, string> | undefined): JsonObject {
  const { kind, metadata } = document;
  if (!labels || kind !== "Cluster" || !isObject(metadata)) return document;
  const earlier = isObject(metadata.labels) ? metadata.labels : {};
  return { ...document, metadata: { ...metadata, labels: { ...earlier, ...labels } } };
}

function located(error: unknown, imported: Imported): unknown {
  if (!hasFaults(error)) return error;
  // The service's line numbers refer to the generated request, which the user has never seen.
  const faults = error.errors.map((fault) => ({ ...fault, message: inFlags(fault), line: undefined }));
  const lines = faults.map((fault) => imported.locate(fault) ?? describeFault(fault));
  return new Error(listFaults(lines), { cause: error });
}
