import type { ResourceId } from "../../model/envelope.ts";
import { canonicalJson } from "../../model/json.ts";
import type { Fault } from "../../model/problem.ts";
import type { StoredMarks } from "../../sources/marks.ts";
import type { Reference, SourceKind } from "../../sources/reference.ts";
import { type Source, storableSource } from "../../sources/source.ts";
import type { SourceReader } from "../../sources/source-reader.ts";
import type { Stored } from "../../store/kind.ts";
import type { Store } from "../../store/store.ts";
import type { SourceContext } from "../context.ts";
import { readGitInventory, readWholeSpec } from "../git/copy.ts";
import type { Members } from "../inventory/members.ts";
import type { ClusterState } from "../kind.ts";
import type { VarsSource } from "../schema.ts";
import { inventoryWithMembers } from "./members.ts";
import { findSecretVars } from "./secret-vars.ts";

export interface Input extends Source {
  /** The field to blame for a fault in it, and what to call it. */
  path: string;
  label: string;
}

/** The fields of an operation's spec that add to its cluster's hosts, variables and key, or replace them. */
export interface HostOverrides extends Partial<Record<ReferenceField, Reference>> {
  vars?: Record<string, unknown>;
  varsFrom?: VarsSource[];
  literalVars?: string[];
  members?: Members;
}

/** Where an operation's inventory, variables and keys come from, with their versions as they are now. */
export interface HostInputs {
  inventory?: Input;
  /** The inputs as the cluster has them, if `members` has changed the inventory. */
  written?: HostInputs;
  /** For an inventory from Git. */
  commit?: string;
  /** The texts by path, as JSON. */
  inventoryFiles?: Input;
  inventoryBinaryFiles?: Input;
  /** By name. */
  secretVars?: Map<string, Source>;
  /** The secret marks of the cluster and its ConfigMaps. */
  marks?: (StoredMarks | undefined)[];
  /** A cluster's own `vars` come as JSON. */
  variables?: Input & { isJson?: boolean };
  credentials?: Input;
  /** The SSH key's passphrase, from the same Secret. */
  passphrase?: Input;
  /** The keys that decrypt the vaults in the inventory and the variables. */
  ansibleVault?: Input;
  kubeanVault?: Input;
  versions: Partial<Record<"inventory" | "variables" | "credentials", string>>;
  faults: Fault[];
}

export type ClusterHead = Pick<Stored<ClusterState>, "state" | "notes"> & { metadata: ResourceId };

const MISSING = "missing";

/** An unresolved reference adds a fault and gives an empty input. `via` is appended to the fault's message. */
export async function followReference(
  { reader, cluster, faults }: Pick<SourceContext, "reader" | "cluster"> & { faults: Fault[] },
  {
    kind,
    reference,
    key,
    path,
    via = "",
  }: { kind: SourceKind; reference: Reference; key: string; path: string; via?: string },
): Promise<Input> {
  const found = await reader.find(kind, reference, cluster, key);
  const label = `${key} in ${kind} "${reference.name}"`;
  if ("version" in found) return { ...found, path, label };
  faults.push({ path, message: found.unresolved + via, missing: found.missing });
  return { ...storableSource(MISSING, () => Promise.resolve("")), path, label };
}

/** For an operation that uses no host. */
export function noHostInputs(cluster: ClusterHead): HostInputs {
  return { marks: [marksOfCluster(cluster)], versions: {}, faults: [] };
}

export async function resolveHostInputs(
  context: SourceContext,
  spec: HostOverrides,
  cluster: ClusterHead,
): Promise<HostInputs> {
  const { store, tx, reader } = context;
  const faults: Fault[] = [];
  const followField = async (field: ReferenceField, kind: SourceKind, key: string): Promise<Input | undefined> => {
    const reference = spec[field] ?? cluster.state[field];
    const blame = spec[field]
      ? { path: `spec.${field}` }
      : { path: "spec.cluster", via: ` The cluster's ${field} names it.` };
    return reference && followReference({ ...context, faults }, { kind, reference, key, ...blame });
  };
  const copy = await readGitInventory(tx, cluster);
  const hashes = copy ?? cluster.state;
  const inline = (version: string | undefined, field: InlineField): HostInputs["variables"] => {
    const load = async (): Promise<string> => {
      const value = (await readWholeSpec(tx, cluster))[field];
      return typeof value === "string" ? value : canonicalJson(value);
    };
    const label = `the cluster's ${field}`;
    return version
      ? { ...storableSource(version, load), path: "spec.cluster", label, isJson: field === "vars" }
      : undefined;
  };

  const [hosts, vars, credentials, ansibleVault, kubeanVault] = await Promise.all([
    followField("hostsConfRef", "ConfigMap", "hosts.yml"),
    followField("varsConfRef", "ConfigMap", "group_vars.yml"),
    followField("sshAuthRef", "Secret", "ssh-privatekey"),
    followField("ansibleVaultRef", "Secret", "password"),
    followField("kubeanVaultRef", "Secret", "sk"),
  ]);
  const passphrase = await passphraseBeside(
    credentials,
    reader,
    spec.sshAuthRef ?? cluster.state.sshAuthRef,
    cluster.metadata,
  );
  const inventory = hosts ?? inline(hashes.inventoryHash, "inventory");
  const inventoryFiles = inline(hashes.inventoryFilesHash, "inventoryFiles");
  const inventoryBinaryFiles = inline(hashes.inventoryBinaryFilesHash, "inventoryBinaryFiles");
  const secretVars = await findSecretVars(reader, cluster.metadata, varsSourcesOf(spec, cluster.state), faults);
  const variables = vars ?? inline(cluster.state.varsHash, "vars");
  const joined = (first: Input | undefined, ...further: (Input | undefined)[]): string | undefined =>
    further.some(Boolean) ? store.hash([first, ...further].map((part) => part?.version).join()) : first?.version;
  const ofSecretVars = [...secretVars].map(([name, { version }]) => name + version).join();
  const inputs: HostInputs = {
    inventory,
    commit: copy?.commit,
    inventoryFiles,
    inventoryBinaryFiles,
    secretVars,
    marks: [marksOfCluster(cluster), hosts?.marks, vars?.marks],
    variables,
    credentials,
    passphrase,
    ansibleVault,
    kubeanVault,
    versions: {
      inventory: withFurther(store, joined(inventory, inventoryFiles), inventoryBinaryFiles?.version),
      variables: withFurther(store, variables?.version, ofSecretVars),
      credentials: joined(credentials, ansibleVault, kubeanVault, passphrase),
    },
    faults,
  };
  return spec.members ? withOtherMembers(context, inputs, spec.members) : inputs;
}

async function withOtherMembers(context: SourceContext, written: HostInputs, members: Members): Promise<HostInputs> {
  const { inventory, inventoryFiles: files, ansibleVault: password, versions } = written;
  if (written.faults.length > 0) return written;
  if (!inventory) return { ...written, faults: [{ path: "spec.members", message: "The cluster has no inventory." }] };
  const { text, version, marks, faults } = await inventoryWithMembers(context, { inventory, files, password }, members);
  return {
    ...written,
    inventory: { ...inventory, ...storableSource(version, () => Promise.resolve(text)) },
    written,
    marks: [...(written.marks ?? []), ...marks],
    versions: { ...versions, inventory: withFurther(context.store, versions.inventory, version) },
    faults,
  };
}

/** Returns a hash that changes whenever the hosts or their variables do. */
export function hostsVersionOf(store: Store, { versions }: HostInputs, { vars = {} }: HostOverrides): string {
  return store.hash(canonicalJson([versions, vars]));
}

export function hostSourcesOf(inputs: HostInputs): (Source | undefined)[] {
  const { inventory, variables, credentials, ansibleVault, kubeanVault, secretVars = [] } = inputs;
  return [inventory, variables, credentials, ansibleVault, kubeanVault, ...[...secretVars].map(([, source]) => source)];
}

/** Without `further`, the version is returned unchanged, so that existing digests stay the same. */
function withFurther(store: Store, version: string | undefined, further: string | undefined): string | undefined {
  return further ? store.hash(`${version} ${further}`) : version;
}

function marksOfCluster({ state, notes }: Pick<Stored<ClusterState>, "state" | "notes">): StoredMarks {
  return { names: state.secretVars ?? [], hashes: notes?.secretHashes ?? [] };
}

function varsSourcesOf(spec: HostOverrides, cluster: ClusterState): { source: VarsSource; path: string }[] {
  return [
    ...(cluster.varsFrom ?? []).map((source) => ({ source, path: "spec.cluster" })),
    ...(spec.varsFrom ?? []).map((source, index) => ({ source, path: `spec.varsFrom[${index}]` })),
  ];
}

async function passphraseBeside(
  key: Input | undefined,
  reader: SourceReader,
  reference: Reference | undefined,
  owner: ResourceId,
): Promise<Input | undefined> {
  if (!isFound(key) || !reference) return undefined;
  const found = await reader.find("Secret", reference, owner, "passphrase");
  return "version" in found ? { ...key, ...found } : undefined;
}

type InlineField = "inventory" | "inventoryFiles" | "inventoryBinaryFiles" | "vars";

type ReferenceField = "hostsConfRef" | "varsConfRef" | "sshAuthRef" | "ansibleVaultRef" | "kubeanVaultRef";

export function isFound(input: Input | undefined): input is Input {
  return input !== undefined && input.version !== MISSING;
}
