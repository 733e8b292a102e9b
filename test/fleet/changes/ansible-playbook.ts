// The stand-in for ansible-playbook. It logs in nowhere, and writes only to its own folder and the attempt's.
import { randomUUID } from "node:crypto";
import { existsSync, readdirSync, readFileSync, renameSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { parseArgs } from "node:util";
import { parse } from "yaml";
import { KUBESPRAY, OTHERS, post } from "./playbooks.ts";
import { editWorld, noteRun, type Rule, type Run, readWorld, writeWhole } from "./world.ts";

type Variables = Record<string, unknown>;

interface Group {
  hosts?: Record<string, Variables | null>;
  children?: Record<string, Group | null>;
  vars?: Variables;
}

const { CLUSTER_NAME = "", CLUSTEROPS_ATTEMPT = "", CONF_DIR = "" } = process.env;
const root = dirname(dirname(process.argv[1] ?? ""));
const folder = join(root, "clusters", CLUSTER_NAME);
const read = (path: string) => readFileSync(path, "utf8");

/** Reads YAML only. Every group's variables count for all hosts. */
function readInventory(path: string) {
  const [own, children] = [new Map<string, string[]>(), new Map<string, string[]>()];
  const [hostVariables, shared]: [Run["hostVariables"], Variables] = [{}, {}];
  const visit = ([name, group]: [string, Group | null]): void => {
    const [hosts, below] = [group?.hosts ?? {}, group?.children ?? {}];
    own.set(name, [...(own.get(name) ?? []), ...Object.keys(hosts)]);
    children.set(name, [...(children.get(name) ?? []), ...Object.keys(below)]);
    for (const [host, given] of Object.entries(hosts)) hostVariables[host] = { ...hostVariables[host], ...given };
    Object.assign(shared, group?.vars);
    Object.entries(below).forEach(visit);
  };
  Object.entries<Group>(parse(read(path))).forEach(visit);
  const hostsOf = (name: string): string[] => [
    ...new Set([...(own.get(name) ?? []), ...(children.get(name) ?? []).flatMap(hostsOf)]),
  ];
  const groups: Run["groups"] = Object.fromEntries([...own.keys()].map((name) => [name, hostsOf(name)]));
  groups.all = Object.keys(hostVariables);
  return { groups, hostVariables, shared };
}

function variablesIn(word: string): Variables {
  if (word.startsWith("@")) return parse(read(word.slice(1))) ?? {};
  return word.startsWith("{") ? JSON.parse(word) : Object.fromEntries(word.split(" ").map((pair) => pair.split("=")));
}

/** Takes the oldest rule that matches. While a run is held, its rule's file has the ending .taken. */
function takeRule({ playbook, hosts }: Run, version: string): (Rule & { path: string }) | undefined {
  const rules = join(folder, "rules");
  for (const name of existsSync(rules) ? readdirSync(rules).sort() : []) {
    const rule: Rule | undefined = name.endsWith(".json") ? JSON.parse(read(join(rules, name))) : undefined;
    if (rule?.playbook !== playbook || (rule.version ?? version) !== version) continue;
    if (rule.host !== undefined && !hosts.includes(rule.host)) continue;
    const path = join(rules, `${name}.taken`);
    renameSync(join(rules, name), path);
    return { ...rule, path };
  }
  return undefined;
}

function readCall(): { run: Run; version: string } {
  const { values, positionals } = parseArgs({
    strict: false,
    options: {
      inventory: { type: "string", short: "i" },
      "extra-vars": { type: "string", short: "e", multiple: true },
      limit: { type: "string", short: "l" },
    },
  });
  const { shared, ...inventory } = readInventory(String(values.inventory));
  const variables = Object.assign({}, ...((values["extra-vars"] ?? []) as string[]).map(variablesIn));
  const playbook = basename(positionals.find((word) => /\.ya?ml$/.test(word)) ?? "");
  const named = String((playbook === "remove-node.yml" ? variables.node : values.limit) ?? "all");
  const hosts = named.split(",").flatMap((name) => inventory.groups[name] ?? name);
  const version = String(variables.kube_version ?? shared.kube_version ?? read(join(root, "default-version")));
  const run = { id: randomUUID(), playbook, attempt: CLUSTEROPS_ATTEMPT, hosts, variables, ...inventory };
  return { run, version: version.replace(/^v/, "") };
}

function play(run: Run, version: string, failure: string | undefined): void {
  const kubeconfig = read(join(root, "kubeconfig")).replace("CLUSTER_NAME", CLUSTER_NAME);
  const given = { ...run, version, failure, kubeconfig };
  const act = KUBESPRAY[run.playbook] ?? OTHERS[run.playbook];
  if (run.playbook in KUBESPRAY) writeWhole(join(CONF_DIR, "clusterops", "is-kubespray"), "");
  else if (failure) throw new Error(failure);
  // Only what changes the cluster writes it, so that a check cannot undo what a test has just edited.
  if (run.playbook in KUBESPRAY || ["restore.yml", "renew-certificates.yml"].includes(run.playbook))
    editWorld(folder, (world) => act?.({ ...given, world }));
  else act?.({ ...given, world: readWorld(folder) });
}

const { run, version } = readCall();
const note = (part: Partial<Run>) => run.playbook !== "observe.yml" && noteRun(folder, { ...part, id: run.id });
note(run);
const rule = takeRule(run, version);
if (rule?.holds) {
  note({ isHeld: true });
  while (existsSync(rule.path)) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 50);
}
try {
  play(run, version, rule?.failure);
  note({ outcome: "passed", isHeld: false });
} catch (error) {
  const { message } = error as Error;
  console.error(message);
  post("failure", "stand-in", { message });
  note({ outcome: "failed", isHeld: false });
  process.exitCode = 2;
}
