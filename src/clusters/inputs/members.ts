// The inventory of an operation that has `spec.members`.
import { formatId } from "../../model/envelope.ts";
import { canonicalJson } from "../../model/json.ts";
import type { Fault } from "../../model/problem.ts";
import { Recent } from "../../model/recent.ts";
import { listed } from "../../model/text.ts";
import { isMapping } from "../../platform/yaml/yaml-values.ts";
import type { StoredMarks } from "../../sources/marks.ts";
import type { Source } from "../../sources/source.ts";
import type { Store } from "../../store/store.ts";
import { isVaultFile, tagged } from "../ansible-yaml.ts";
import type { ClusterContext } from "../context.ts";
import { openPast, type PastInventory, pastOf, rememberedHosts } from "../hosts/former.ts";
import { writeInventory } from "../inventory/convert.ts";
import { type Members, withMembers } from "../inventory/members.ts";
import { encryptAnsibleVault } from "../vault/ansible-vault.ts";
import { openFolder } from "../vault/open-folder.ts";

interface Written {
  inventory: Source;
  /** The texts by path, as JSON. */
  files?: Source;
  /** The Ansible Vault password. */
  password?: Source;
}

interface Rewritten {
  text: string;
  faults: Fault[];
}

/** Cached, since an operation's inputs are resolved again whenever its status is read. */
const rewritten = new Recent<{ result?: Rewritten }>(16);

export async function inventoryWithMembers(
  context: ClusterContext,
  written: Written,
  members: Members,
): Promise<Rewritten & { version: string; marks: StoredMarks[] }> {
  const { store, tx, cluster } = context;
  const past = await pastOf(tx, cluster, members.former ?? []);
  const sources = [written.inventory, written.files, written.password].map((source) => source?.version ?? "");
  const version = store.hash(canonicalJson([formatId(cluster), sources, past.map(({ texts }) => texts), members]));
  const entry = rewritten.get(version, () => ({}));
  entry.result ??= await rewrite(context, written, members, past);
  return { ...entry.result, version, marks: past.map(({ secretVars: names }) => ({ names, hashes: [] })) };
}

async function rewrite(
  { store, tx, cluster }: ClusterContext,
  written: Written,
  members: Members,
  past: PastInventory[],
): Promise<Rewritten> {
  const [text, files = "{}"] = await Promise.all([written.inventory.load(), written.files?.load()]);
  const password = (await written.password?.load())?.trim();
  const present = await openFolder(text, files, password);
  if ("fault" in present) return { text, faults: [{ path: "spec.members", message: present.fault }] };
  // The text's own faults are reported when it is read.
  if (present.inventory.faults.length > 0) return { text, faults: [] };
  const { former, secrets, faults: locked } = await openPast(store, past, password);
  const { inventory, lost } = withMembers(present, members, former);
  const known = new Set([...present.inventory.hosts, ...(await rememberedHosts(tx, cluster))]);
  const faults = [
    ...locked.map((message) => ({ path: "spec.members.former", message })),
    ...unknownHosts(members, known, new Set(past.flatMap(({ hosts }) => hosts)), new Set(inventory.hosts)),
  ];
  if (faults.length > 0) return { text, faults };

  const encrypt = encrypter(store, password);
  const hidden = new Set([...present.secrets, ...secrets]);
  const hide = async (value: unknown): Promise<unknown> => {
    if (Array.isArray(value)) return Promise.all(value.map(hide));
    if (typeof value === "string" && hidden.has(value)) return tagged("!vault", await encrypt(value));
    if (!isMapping(value)) return value;
    return new Map(await Promise.all([...value].map(async ([key, child]) => [key, await hide(child)] as const)));
  };
  for (const [host, variables] of lost) {
    const layer = (await hide(variables)) as typeof variables;
    inventory.hostVariables.set(host, [...(inventory.hostVariables.get(host) ?? []), layer]);
  }
  const plain = writeInventory(inventory);
  return { text: isVaultFile(text) ? await encrypt(plain) : plain, faults: [] };
}

/** Encrypts values again. The salt is a keyed hash of the text, so every process writes the same inventory. */
function encrypter(store: Store, password = ""): (plain: string) => Promise<string> {
  const known = new Map<string, Promise<string>>();
  return (plain) => {
    const text = known.get(plain) ?? encryptAnsibleVault(plain, password, Buffer.from(store.hash(`salt ${plain}`)));
    known.set(plain, text);
    return text;
  };
}

function unknownHosts(members: Members, known: Set<string>, remembered: Set<string>, given: Set<string>): Fault[] {
  const check = (field: keyof Members, isSound: (host: string) => boolean, say: (hosts: string) => string): Fault[] => {
    const hosts = (members[field] ?? []).filter((host) => !isSound(host));
    return hosts.length > 0 ? [{ path: `spec.members.${field}`, message: say(listed(hosts)) }] : [];
  };
  const [without, former] = [new Set(members.without), new Set(members.former)];
  return [
    ...check(
      "without",
      (host) => known.has(host),
      (hosts) => `The cluster's inventory does not list ${hosts}.`,
    ),
    ...check(
      "former",
      (host) => remembered.has(host),
      (hosts) => `No inventory that the cluster has had lists ${hosts} as a node.`,
    ),
    ...check(
      "former",
      (host) => !without.has(host),
      (hosts) => `spec.members.without also names ${hosts}.`,
    ),
    ...(["controlPlanes", "etcd"] as const).flatMap((field) =>
      check(
        field,
        (host) => given.has(host) || former.has(host),
        (hosts) => `The operation's inventory lacks ${hosts}. Name a host that has left in spec.members.former.`,
      ),
    ),
  ];
}
