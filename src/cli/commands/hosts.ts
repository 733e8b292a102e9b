import { type Command, Option } from "commander";
import type { Host, HostKey } from "../../client/index.ts";
import { nodeStateOf } from "../../model/nodes.ts";
import { didYouMean } from "../../model/suggest.ts";
import { type ClusterFlags, clusterIn, clusterOption, oneCluster } from "../cluster-name.ts";
import { type Context, contextOf } from "../context.ts";
import { clientCommand, outputOption } from "../flags.ts";
import { readTextFile } from "../manifests.ts";
import { printData, printItems } from "../output/data.ts";
import { describeHost } from "../output/description.ts";
import { elapsed, printTable } from "../output/fields.ts";

interface HostFlags extends ClusterFlags {
  fieldSelector?: string;
  sortBy?: string;
  limit?: number;
  headers: boolean;
  selector?: string;
  allNamespaces?: boolean;
  watch?: boolean;
}

const HEADINGS = [
  "NAME",
  "ADDRESS",
  "PORT",
  "USER",
  "IPV4",
  "IPV6",
  "STATUS",
  "ARCH",
  "CHECKED",
  "GROUPS",
  "NODE",
  "VERSION",
];

export async function getHosts({ client, format }: Context, flags: HostFlags, names: string[]): Promise<void> {
  const { fieldSelector, sortBy } = flags;
  const cluster = clusterIn(flags, "Hosts");
  if (flags.selector ?? flags.allNamespaces ?? flags.watch) throw new Error("Hosts take no -l, -A or --watch.");
  const all = await client.clusters.allHosts(cluster, { fieldSelector, sortBy, ascending: true });
  const items = (names.length > 0 ? names.map((name) => hostNamed(name, all)) : all).slice(0, flags.limit);
  if (format) {
    const listed = items.map(({ name }) => name);
    return printData(format, names.length === 1 ? items[0] : { items }, listed);
  }
  return printTable(flags, HEADINGS, items.map(cellsOf), `No hosts found in the cluster "${cluster}".`);
}

export async function describeHosts({ client, say }: Context, flags: ClusterFlags, names: string[]): Promise<void> {
  const cluster = clusterIn(flags, "Hosts");
  if (names.length === 0) throw new Error("Name the host to describe.");
  const all = await client.clusters.allHosts(cluster);
  say((await Promise.all(names.map((name) => describeHost(hostNamed(name, all))))).join("\n\n"));
}

export async function getInventory(context: Context, flags: ClusterFlags, names: string[]): Promise<void> {
  const inventory = await context.client.clusters.inventory(oneCluster(flags, ...names));
  await printData(context.format ?? "yaml", inventory, Object.keys(inventory.hosts));
}

function hostNamed(name: string, hosts: Host[]): Host {
  const host = hosts.find((candidate) => candidate.name === name);
  if (host) return host;
  const known = hosts.map((candidate) => candidate.name);
  throw new Error(`There is no host "${name}".${didYouMean(name, known)}`);
}

function cellsOf({ name, address, port, user, ipv4, ipv6, status, arch, checkTime, groups, node }: Host): string[] {
  const cells = [
    name,
    address,
    port,
    user,
    ipv4,
    ipv6,
    status,
    arch,
    elapsed(checkTime),
    groups.map((group) => group.name).join(","),
    node && nodeStateOf(node),
    node?.version,
  ];
  return cells.map((cell) => String(cell || "-"));
}

interface PinFlags extends ClusterFlags {
  fingerprint?: string;
  key?: string;
  keyFile?: string;
  forget?: boolean;
}

export function addPin(program: Command): void {
  const ways = [
    new Option("--fingerprint <SHA256:...>", "pin the key that the last check saw, if it has this fingerprint"),
    new Option("--key <line>", 'pin this public key, such as "ssh-ed25519 AAAA..."'),
    new Option("--key-file <file>", "pin the public key in this file, or - for stdin"),
    new Option("--forget", "drop the pin, and trust whichever key comes next"),
  ];
  const command = clientCommand(program, "pin", {
    "Give a host's key before first contact": "pin node4 -c edge-1 --key-file ssh_host_ed25519_key.pub",
    "Trust a rebuilt host, by the fingerprint on its console":
      "pin node2 -c edge-1 --fingerprint SHA256:uNiVztksCsDhcc0u9e8BujQXVUpKZIDTMczCvj3tD2s",
    "Forget a jump host's key": "pin 192.0.2.9:2222 -c edge-1 --forget",
  })
    .description("pin a host's SSH key, replace its pin, or forget it")
    .argument("<host>", "a name in the inventory, or ADDRESS:PORT")
    .addOption(clusterOption())
    .addOption(outputOption())
    .action(pin);
  for (const way of ways) {
    command.addOption(way.conflicts(ways.flatMap((other) => (other === way ? [] : other.attributeName()))));
  }
}

async function pin(host: string, flags: PinFlags, command: Command): Promise<void> {
  const { client, format, say } = contextOf(command);
  const cluster = clusterIn(flags, "Host keys");
  const { fingerprint, forget } = flags;
  const key = flags.keyFile === undefined ? flags.key : (await readTextFile(flags.keyFile)).text;
  if (!forget && (key ?? fingerprint) === undefined)
    throw new Error("Give --fingerprint, --key, --key-file or --forget.");
  if (key?.includes("PRIVATE KEY"))
    throw new Error("That is a private key. Give the host's public one, from its .pub file.");
  const changed = await (forget
    ? client.clusters.forgetHostKey(cluster, host)
    : client.clusters.pinHostKey(cluster, host, { key, fingerprint }));
  if (format) return printData(format, changed, [changed.endpoint]);
  return say(`${changed.endpoint} is ${forget ? "no longer " : ""}pinned to ${fingerprintsOf(changed)}`);
}

export async function getHostKeys(
  { client, format }: Context,
  flags: ClusterFlags & { headers: boolean },
  names: string[],
): Promise<void> {
  const cluster = oneCluster(flags, ...names);
  const items = await client.clusters.hostKeys(cluster);
  if (format) return printItems(format, items, ({ endpoint }) => endpoint);
  const rows = items.map((item) => [item.endpoint, fingerprintsOf(item), item.source, elapsed(item.time)]);
  const headings = ["ENDPOINT", "FINGERPRINT", "SOURCE", "AGE"];
  return printTable(flags, headings, rows, `No key is pinned in the cluster "${cluster}".`);
}

function fingerprintsOf({ keys }: HostKey): string {
  return keys.map(({ fingerprint }) => fingerprint).join(",");
}
