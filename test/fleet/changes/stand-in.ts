// A rig whose clusters are simulated. Its service finds a stand-in for ansible-playbook first on its PATH.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { chmodSync, existsSync, mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { build } from "esbuild";
import { expect } from "vitest";
import { stringify } from "yaml";
import type { ChangePlan, ClusterChange } from "../../../src/fleet/changes/status.ts";
import { eventually } from "../../support/beacon.ts";
import { loopbackCertificate } from "../../support/certificates.ts";
import { removeFolder, writeFiles } from "../../support/folder.ts";
import { factFiles } from "../../support/kubespray.ts";
import { startRig } from "../../support/rig.ts";
import { apiOf, editWorld, type Rule, readRuns, readWorld, type World, writeWhole } from "./world.ts";

/** What the stand-in's installer offers. */
export const VERSIONS = ["1.34.3", "1.34.1", "1.33.7", "1.33.2", "1.32.3"];

/** One wait may span a dozen operations, beside those of other tests. */
export const PATIENCE_MS = 600_000;

const CHANGING = ["cluster.yml", "scale.yml", "upgrade-cluster.yml", "remove-node.yml"];

/** The control planes are etcd's members too. By default there are cp1 and w1. */
export interface Shape {
  controlPlanes?: string[];
  workers?: string[];
}

/** The cheapest cluster to change. */
export const ONE_NODE: Shape = { workers: ["cp1"] };

/** A host keeps its address in every inventory. The range is reserved, and nothing connects to it. */
function addressOf(cluster: string, host: string): string {
  return `240.${createHash("sha256").update(`${cluster}/${host}`).digest().subarray(0, 3).join(".")}`;
}

export function inventoryOf(
  cluster: string,
  { controlPlanes = ["cp1"], workers = ["w1"] }: Shape = {},
  vars?: object,
): string {
  const group = (hosts: string[]) => ({ hosts: Object.fromEntries(hosts.map((host) => [host, {}])) });
  const login = (host: string) => [host, { ansible_host: addressOf(cluster, host), ansible_user: `${host}-user` }];
  const children = {
    kube_control_plane: group(controlPlanes),
    etcd: group(controlPlanes),
    kube_node: group(workers),
    k8s_cluster: { children: { kube_control_plane: {}, kube_node: {} } },
  };
  return stringify({ all: { hosts: Object.fromEntries([...controlPlanes, ...workers].map(login)), vars, children } });
}

/** What a test can do to one simulated cluster. */
function simulated(folder: string) {
  let rules = 0;
  const addRule = (rule: Rule) => {
    const path = join(folder, "rules", `${1000 + rules++}.json`);
    writeWhole(path, JSON.stringify(rule));
    return `${path}.taken`;
  };
  const edit = (change: (world: World) => unknown) => editWorld(folder, change);
  type Match = Pick<Rule, "host" | "version" | "failure">;
  return {
    edit,
    read: () => readWorld(folder),
    runs: () => readRuns(folder),
    /** The runs that change the cluster, such as "upgrade-cluster.yml w1 1.33.7". */
    work: () =>
      readRuns(folder)
        .filter(({ playbook }) => [...CHANGING, "restore.yml", "renew-certificates.yml"].includes(playbook))
        .map(({ playbook, hosts, variables }) => [playbook, hosts.join(), variables.kube_version].join(" ").trim()),
    versions: () =>
      Object.fromEntries(Object.entries(readWorld(folder).nodes).map(([name, { version }]) => [name, version])),
    /** Puts a cluster on the hosts, as if by hand. */
    install: (version: string, { controlPlanes = ["cp1"], workers = ["w1"] }: Shape = {}) =>
      edit(({ nodes, etcd }) => {
        for (const host of workers) nodes[host] = { version, address: addressOf(basename(folder), host) };
        for (const host of controlPlanes) {
          nodes[host] = { version, address: addressOf(basename(folder), host), isControlPlane: true };
          etcd[host] = addressOf(basename(folder), host);
        }
      }),
    kill: (host: string) => edit(({ dead }) => dead.push(host)),
    addBudget: (name: string, nodes: string[]) =>
      edit(({ budgets }) => budgets.push({ name, nodes, isPermanent: true })),
    /** Fails the next run that matches. An upgrade or a removal has cordoned its node by then. */
    fail: (playbook: string, match: Match = {}) => void addRule({ playbook, failure: "It broke.", ...match }),
    /** Holds the next run that matches, before it has done anything. */
    hold(playbook: string, match: Match = {}) {
      const taken = addRule({ playbook, holds: true, ...match });
      const reached = () =>
        eventually(() => expect(existsSync(taken), `${playbook} has begun`).toBe(true), PATIENCE_MS);
      return { reached, release: () => reached().then(() => rmSync(taken)) };
    },
  };
}

export type Simulated = ReturnType<typeof simulated>;

/** The API that a kept kubeconfig leads to, so that probes see the nodes. The token is the cluster's name. */
async function serveApi(root: string) {
  const certificate = loopbackCertificate();
  const server = createServer(certificate, ({ url = "", headers }, response) => {
    const api = apiOf(readWorld(join(root, "clusters", headers.authorization?.replace("Bearer token-of-", "") ?? "")));
    const list = { metadata: {}, items: url.startsWith("/api/v1/nodes") ? api?.nodes : [] };
    response.writeHead(api ? 200 : 503, { "content-type": "application/json" });
    response.end(JSON.stringify(url.startsWith("/version") ? { gitVersion: api?.version } : list));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const cluster = {
    server: `https://127.0.0.1:${(server.address() as AddressInfo).port}`,
    "certificate-authority-data": Buffer.from(certificate.cert).toString("base64"),
  };
  const kubeconfig = stringify({
    "current-context": "admin",
    contexts: [{ name: "admin", context: { cluster: "own", user: "admin" } }],
    clusters: [{ name: "own", cluster }],
    users: [{ name: "admin", user: { token: "token-of-CLUSTER_NAME" } }],
  });
  return { server, kubeconfig };
}

/** The stand-in alone, for a service that the caller starts with `args` and `env`. Clusters are known by name alone. */
export async function createStandIn(versions = VERSIONS) {
  const root = mkdtempSync(join(tmpdir(), "clusterops-stand-in-"));
  const program = join(root, "bin", "ansible-playbook");
  const { server, kubeconfig } = await serveApi(root);
  writeFiles(root, {
    kubeconfig,
    "default-version": versions[0] ?? "",
    ...factFiles("2.30.0", versions, "installer/"),
    ...Object.fromEntries([...CHANGING, "ping.yml", "reset.yml"].map((name) => [`installer/${name}`, "[]\n"])),
  });
  await build({
    entryPoints: [join(import.meta.dirname, "ansible-playbook.ts")],
    outfile: program,
    bundle: true,
    platform: "node",
    banner: { js: `#!${process.execPath}` },
  });
  chmodSync(program, 0o755);
  // Each step starts Python, and a version manager's shim would cost more than the step.
  const python = execFileSync("python3", ["-c", "import sys; print(sys.executable)"], { encoding: "utf8" });
  symlinkSync(python.trim(), join(root, "bin", "python3"));
  const worlds = new Map<string, Simulated>();
  return {
    installerDir: join(root, "installer"),
    args: ["--installer-dir", join(root, "installer")],
    env: { PATH: `${join(root, "bin")}:${process.env.PATH}` },
    world(cluster: string): Simulated {
      const world = worlds.get(cluster) ?? simulated(join(root, "clusters", cluster));
      worlds.set(cluster, world);
      return world;
    },
    async close() {
      server.closeAllConnections();
      server.close();
      await removeFolder(root);
    },
  };
}

type Status = ClusterChange["status"];

export async function startStandIn(args: string[] = [], env = {}) {
  const standIn = await createStandIn();
  const rig = await startRig("local", [...standIn.args, ...args], { ...standIn.env, ...env });
  const answered = async (status: number, method: string, path: string, body?: object) => {
    const answer = await rig.call(method, path, { body });
    expect(answer.status, answer.text).toBe(status);
    return answer.body;
  };
  const until = (name: string, check: (status: Status) => void) =>
    eventually(async () => {
      const status = await changes.status(name);
      check(status);
      return status;
    }, PATIENCE_MS);
  const changes = {
    plan: (spec: object): Promise<ChangePlan> => answered(200, "POST", "/changes?dryRun=true", { spec }),
    start: (name: string, spec: object): Promise<ClusterChange> =>
      answered(201, "POST", "/changes", { metadata: { name }, spec }),
    status: async (name: string): Promise<Status> => (await answered(200, "GET", `/changes/${name}`)).status,
    /** `verb` is such as "pause" or "retry". */
    control: async (name: string, verb: string, body = {}): Promise<Status> =>
      (await answered(200, "POST", `/changes/${name}/${verb}`, body)).status,
    reaches: (name: string, wanted: object) => until(name, (status) => expect(status).toMatchObject(wanted)),
    /** Waits until it has halted or ended. */
    async settled(name: string): Promise<Status> {
      await rig.service.client.changes.wait(name, { signal: AbortSignal.timeout(PATIENCE_MS) });
      return until(name, ({ phase, endTime, message }) => expect(phase === "Halted" || !!endTime, message).toBe(true));
    },
    run: (name: string, spec: object) => changes.start(name, spec).then(() => changes.settled(name)),
  };
  return {
    ...rig,
    standIn,
    changes,
    world: (cluster: string) => standIn.world(cluster),
    /** Defines a cluster at `version`. With `running`, its hosts have one at that version, which the service has not seen. */
    async simulate(
      name: string,
      given: Shape & { version?: string; running?: string; spec?: object; labels?: object } = {},
    ) {
      const { running, version = running ?? "1.32.3", labels } = given;
      if (running) standIn.world(name).install(running, given);
      const spec = { inventory: inventoryOf(name, given), vars: { kube_version: version }, ...given.spec };
      await answered(201, "POST", "/clusters", { metadata: { name, labels }, spec });
      return standIn.world(name);
    },
    async stop() {
      await rig.stop();
      await standIn.close();
    },
  };
}

export type StandInRig = Awaited<ReturnType<typeof startStandIn>>;
