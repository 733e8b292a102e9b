import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { stringify } from "yaml";
import { planOf } from "../test/fleet/changes/planner/expect-sound.ts";
import { inputsOf, type Situation } from "../test/fleet/changes/planner/situation.ts";
import { startStandIn } from "../test/fleet/changes/stand-in.ts";
import { inTurns, median, milliseconds, record, upTo } from "./support/figures.ts";

const [NODES, ROUNDS, TARGET_MS] = [500, 7, 1000];
const PLANES = ["c1", "c2", "c3"];
/** A preflight, and for each of two hops a snapshot and a stage for every node. */
const STAGES = 1 + 2 * (1 + NODES);

const workersOf = (nodes: number): string[] => upTo(nodes - PLANES.length, 1).map((number) => `worker-${number}`);

/** The processor's time, which other processes do not add to. */
function plannerMs(situation: Situation): number {
  const inputs = inputsOf(situation);
  const samples = upTo(ROUNDS).map(() => {
    const before = process.cpuUsage();
    const { stages } = planOf(inputs);
    const { user, system } = process.cpuUsage(before);
    expect(stages.length).toBeGreaterThan(NODES - PLANES.length);
    return (user + system) / 1000;
  });
  return median(samples);
}

test("the planner alone", () => {
  const clusterOf = (nodes: number) => [...PLANES, ...workersOf(nodes)].join(" ");
  const ours = plannerMs({ is: clusterOf(NODES), to: "1.34.3" });
  record("The planner, 500 nodes over two hops (CPU)", { ours, unit: "ms", atMost: TARGET_MS });
  // Ten times the nodes would take a hundred times as long if anything were quadratic.
  for (const [what, more] of Object.entries({
    "over two hops": { to: "1.34.3" },
    removed: { wants: PLANES.join(" ") },
  })) {
    const [baseline = 0, large = 0] = [NODES, 10 * NODES].map((nodes) => plannerMs({ is: clusterOf(nodes), ...more }));
    record(`The planner, 5,000 nodes ${what}, beside 500 (CPU)`, { ours: large, baseline, unit: "ms", atMost: 30 });
  }
});

/** Hosts with addresses and labels of their own, in 25 racks, under 300 variables in three files. */
function definitionOf(workers: string[], addressOf: (host: string) => string | undefined) {
  const group = (hosts: string[]) => ({ hosts: Object.fromEntries(hosts.map((host) => [host, {}])) });
  const hosts = [...PLANES, ...workers].map((host, at) => {
    const ip = addressOf(host);
    return [host, { ansible_host: ip, ip, access_ip: ip, node_labels: { "example.com/slot": `slot-${at}` } }];
  });
  const racks = upTo(25).map((rack) => [
    `rack_${rack}`,
    { ...group(workers.filter((_, at) => at % 25 === rack)), vars: { http_proxy: `http://proxy-${rack}.example.com` } },
  ]);
  const children = {
    kube_control_plane: group(PLANES),
    etcd: group(PLANES),
    kube_node: { children: Object.fromEntries(racks) },
    k8s_cluster: { children: { kube_control_plane: {}, kube_node: {} } },
  };
  const settings = (prefix: string) =>
    stringify(
      Object.fromEntries(upTo(100).map((at) => [`${prefix}_${at}`, [at, `{{ files_repo }}/${at}`, [{ at }]][at % 3]])),
    );
  return {
    inventory: stringify({ all: { hosts: Object.fromEntries(hosts), vars: { ansible_user: "ops" }, children } }),
    inventoryFiles: {
      "group_vars/all/all.yml": settings("site"),
      "group_vars/k8s_cluster/k8s-cluster.yml": settings("cluster"),
      "group_vars/k8s_cluster/addons.yml": settings("addon"),
    },
    vars: { kube_version: "1.32.3", kube_network_plugin: "calico" },
  };
}

/** In clock ticks of 10 ms. */
function cpuMsOf(pid: number): number {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1]?.split(" ").slice(11, 13) ?? [];
  return 10 * (Number(user) + Number(system));
}

test("a dry run of a change", async () => {
  const rig = await startStandIn();
  onTestFinished(() => rig.stop());
  const [workers, world] = [workersOf(NODES), rig.world("large")];
  world.install("1.32.3", { controlPlanes: PLANES, workers });
  const { nodes } = world.read();
  await rig.cluster(
    "large",
    definitionOf(workers, (host) => nodes[host]?.address),
  );
  // So that the service has seen every node, as it has of a cluster in use.
  const adopted = await rig.changes.run("adopt", { cluster: "large" });
  expect(adopted.phase, adopted.message).toBe("Succeeded");

  const cpu = { ours: [] as number[], baseline: [] as number[] };
  const timed = (name: keyof typeof cpu, work: () => Promise<void>) => async () => {
    const before = cpuMsOf(rig.service.pid());
    const elapsed = await milliseconds(work);
    cpu[name].push(cpuMsOf(rig.service.pid()) - before);
    return elapsed;
  };
  const change = timed("ours", async () => {
    const { outcome, stages, isProvisional, errors } = await rig.changes.plan({
      cluster: "large",
      kubeVersion: "1.34.3",
    });
    expect([outcome, stages.length, isProvisional, errors]).toEqual(["created", STAGES, undefined, []]);
  });
  const operation = timed("baseline", async () => {
    const spec = {
      cluster: "large",
      actionType: "playbook",
      action: "upgrade-cluster.yml",
      extraArgs: ["-e", "kube_version=1.33.7"],
    };
    const { status, body, text } = await rig.call("POST", "/operations?dryRun=true", { body: { spec } });
    expect([status, body.outcome], text.slice(0, 1000)).toEqual([200, "created"]);
  });

  const times = await inTurns(ROUNDS, { ours: change, baseline: operation });
  const measure = "A change's dry run, 500 nodes over two hops";
  record(measure, { ours: times.ours, unit: "ms", atMost: TARGET_MS });
  record("The same, beside the dry run of one upgrade-cluster.yml", { ...times, unit: "ms" });
  record("The same, in the service's CPU time", { ours: median(cpu.ours), baseline: median(cpu.baseline), unit: "ms" });

  // The service keeps what it has read of an inventory, so the first plan after an edit costs more.
  const edited: number[] = [];
  cpu.ours.length = 0;
  for (const round of upTo(3)) {
    await rig.patch("/clusters/large", {
      spec: { inventory: `${definitionOf(workers, (host) => nodes[host]?.address).inventory}# ${round}\n` },
    });
    edited.push(await change());
  }
  record("A change's first dry run after an edit of the inventory", {
    ours: median(edited),
    unit: "ms",
    atMost: TARGET_MS,
  });
  record("The same, in the service's CPU time", { ours: median(cpu.ours), unit: "ms" });
});
