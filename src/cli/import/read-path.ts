import { readdirSync } from "node:fs";
import { join } from "node:path";
import { isVaultFile } from "../../clusters/ansible-yaml.ts";
import { convertKubeKey } from "../../clusters/inventory/kubekey.ts";
import { isKubeKey, mayHoldManifests } from "../../clusters/inventory/recognize.ts";
import { isObject } from "../../model/json.ts";
import { documentsIn, isFile, isFolder, readTextFile, type TextFile } from "../manifests.ts";
import { listFaults } from "../output/errors.ts";
import { importFolder, importInventory } from "./ansible.ts";
import type { Imported } from "./imported.ts";
import { type ImportOptions, importKubean } from "./kubean.ts";

/** Detects the format of a file or folder from its contents, and imports it. */
export async function readPath(path: string, options: ImportOptions): Promise<Imported> {
  if (!isFolder(path)) return readFile(await readTextFile(path), path, options);
  const names = readdirSync(path).filter((name) => /^[^.].*\.(?:ya?ml|json)$/i.test(name) && isFile(join(path, name)));
  const files = await Promise.all(names.toSorted().map((name) => readTextFile(join(path, name))));
  const kubeKey = kubeKeyFileAmong(files);
  if (kubeKey) return readFile(kubeKey, path, options);
  // A ConfigMap of kubean's may well be saved as hosts.yml.
  const manifests = (await Promise.all(files.map(holdsManifests))).filter(Boolean);
  const hasOwnInventory = readdirSync(path).some((name) =>
    /^(?:hosts|inventory|group_vars|host_vars)$|\.ini$/.test(name),
  );
  const inventory =
    manifests.length < files.length || hasOwnInventory || files.length === 0 ? importFolder(path) : undefined;
  if (inventory) {
    requireCluster(path, options);
    return inventory;
  }
  if (manifests.length > 0) return importKubean(files, options);
  throw new Error(`${path} holds no manifests, and no inventory such as hosts.yml or inventory.ini. Give its path.`);
}

/** Picks KubeKey's host list rather than its Config. If there is none, the first file is read to report the fault. */
function kubeKeyFileAmong(files: TextFile[]): TextFile | undefined {
  const own = files.filter(({ text }) => isKubeKey(text));
  const [first, second] = own.filter(({ text }) => /^kind:.*(?:Inventory|Cluster)\W*$/m.test(text));
  if (first && second) throw new Error(`${first.name} and ${second.name} both list hosts. Give the path of one.`);
  return first ?? own[0];
}

async function readFile(file: TextFile, path: string, options: ImportOptions): Promise<Imported> {
  const isManifests = !isKubeKey(file.text) && (await holdsManifests(file));
  if (isManifests && !(await holdsKubeKeyInventory(file))) return importKubean([file], options);
  const cluster = requireCluster(file.name, options);
  return isManifests || isKubeKey(file.text) ? importKubeKey(file, cluster) : importInventory(file, path);
}

function requireCluster(name: string, { cluster, markDone }: ImportOptions): string {
  if (cluster === undefined) throw new Error(`Name the cluster with --name. ${name} is an inventory.`);
  if (markDone) throw new Error(`--mark-done is for manifests with operations. ${name} is an inventory.`);
  return cluster;
}

/** Checks for a top-level `kind`, since a variable inside an inventory may have that name too. */
async function holdsManifests(file: TextFile): Promise<boolean> {
  if (isVaultFile(file.text) || !mayHoldManifests(file.text)) return false;
  if (/^kind:/m.test(file.text)) return true;
  return (await kindsIn(file).catch(() => [])).length > 0;
}

async function holdsKubeKeyInventory(file: TextFile): Promise<boolean> {
  return (await kindsIn(file)).includes("Inventory");
}

async function kindsIn(file: TextFile): Promise<string[]> {
  const documents = await documentsIn(file);
  return documents.flat().flatMap((value) => (isObject(value) && typeof value.kind === "string" ? value.kind : []));
}

function importKubeKey({ name, text }: TextFile, cluster: string): Imported {
  const { inventory, privateKey, warnings, faults } = convertKubeKey(text);
  const placeOf = ({ line }: { line?: number }): string => (line ? `${name}:${line}` : name);
  if (faults.length > 0) throw new Error(listFaults(faults.map((fault) => `${placeOf(fault)}: ${fault.message}`)));
  const metadata = { name: `${cluster}-ssh` };
  return {
    spec: { inventory, ...(privateKey && { sshAuthRef: metadata }) },
    documents: privateKey ? [{ kind: "Secret", metadata, stringData: { "ssh-privatekey": privateKey } }] : [],
    warnings: warnings.map((warning) => `${placeOf(warning)}: ${warning.message}`),
    // The lines are those of the converted text, which the user has never seen.
    locate: ({ path, message, cause = message }) => (path === "spec.inventory" ? `${name}: ${cause}` : undefined),
  };
}
