// Real Kubespray on the lab, by hand and through the local runner. Each install is on new machines.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import type { ClusterChange } from "../src/client/index.ts";
import { folderOf } from "../test/support/folder.ts";
import { LAB_SSH_KEY, lab, newMachines } from "../test/support/lab.ts";
import type { Rig } from "../test/support/rig.ts";
import { median, milliseconds, record } from "./support/figures.ts";
import { rigFor } from "./support/fleet.ts";
import { run } from "./support/machine.ts";

const { TEST_INSTALLER = "", BENCH_ROUNDS = "1" } = process.env;
const [FROM, TO] = ["1.32.3", "1.33.4"];
const HOUR = 3_600_000;

/** The programs, units, settings and images of a machine. Keys and certificates differ by their nature. */
const CONTENTS = `cd / && find usr/local/bin opt/cni/bin etc/containerd etc/systemd/system etc/sysctl.d etc/etcd.env \\
  etc/kubernetes/manifests etc/kubernetes/kubelet-config.yaml etc/kubernetes/kubelet.env -type f 2>/dev/null |
  sort | xargs sha256sum; ctr -n k8s.io images list -q | grep -v ^sha256: | sort`;
/** Kubespray pulls these to the workers too, which never run them, unless its run is limited to workers. */
const UNUSED = /^node[23] .*\/kube-(?:apiserver|controller-manager|scheduler):/;

const seconds = async (work: () => Promise<unknown>) => (await milliseconds(work)) / 1000;

async function freshSite() {
  const hosts = Object.entries(await newMachines(3)).map(
    ([host, at]) => `${host} ansible_host=${at} ansible_user=root`,
  );
  const groups = "[kube_control_plane]\nnode1\n[etcd]\nnode1\n[kube_node]\nnode2\nnode3\n";
  return {
    inventory: `${hosts.join("\n")}\n${groups}`,
    inventoryFiles: { "group_vars/all/lab.yml": await lab("vars") },
  };
}

async function contentsAt(version: string): Promise<string[]> {
  await lab("ssh", 1, "kubectl wait --for=condition=Ready --timeout=120s nodes --all");
  const nodes = await lab("ssh", 1, "kubectl get nodes --no-headers");
  expect(nodes.match(new RegExp(` Ready .* v${version}$`, "gm")), nodes).toHaveLength(3);
  const texts = await Promise.all([1, 2, 3].map((machine) => lab("ssh", machine, CONTENTS)));
  return texts.flatMap((text, index) => text.split("\n").map((line) => `node${index + 1} ${line}`));
}

test.skipIf(!TEST_INSTALLER)("real installs and upgrades", { timeout: 2 * HOUR * Number(BENCH_ROUNDS) }, async () => {
  const PATH = `${(await lab("ansible")).trim()}:${process.env.PATH}`;
  const times: Record<string, number[]> = {};
  const contents: Record<string, string[]> = {};
  const note = (name: string, value: number) => {
    times[name] = [...(times[name] ?? []), value];
    console.log(`${name}: ${value.toFixed(1)} s`);
  };

  async function byHand() {
    const { inventory, inventoryFiles } = await freshSite();
    const home = folderOf({ hosts: inventory, ...inventoryFiles });
    const env = { PATH, HOME: home, LANG: "C.UTF-8", ANSIBLE_CACHE_PLUGIN_CONNECTION: join(home, "facts") };
    const login = ["-i", join(home, "hosts"), "-b", "--private-key", LAB_SSH_KEY];
    const play = (...words: string[]) =>
      seconds(() => run("ansible-playbook", [...login, ...words], { cwd: TEST_INSTALLER, env, maxBuffer: 2 ** 28 }));
    const upgrade = ["upgrade-cluster.yml", "-e", `kube_version=${TO}`, "-e", "serial=1"];
    note("plain install", await play("cluster.yml"));
    contents["plain install"] = await contentsAt(FROM);
    note("plain upgrade", await play(...upgrade));
    contents["plain upgrade"] = await contentsAt(TO);
    note("plain again", await play(...upgrade));
  }

  async function install(name: string, vars: object): Promise<Rig> {
    const site = await freshSite();
    const rig = await rigFor("local", ["--installer-dir", TEST_INSTALLER], { PATH });
    const stringData = { "ssh-privatekey": readFileSync(LAB_SSH_KEY, "utf8") };
    await rig.apply({ kind: "Secret", metadata: { name: "key" }, stringData });
    await rig.cluster("lab", { ...site, vars, sshAuthRef: { name: "key" } });
    const work = async () => {
      const status = await rig.run("install", { cluster: "lab", actionType: "playbook", action: "cluster.yml" });
      expect(status.phase, status.message).toBe("Succeeded");
    };
    note(name, await seconds(work));
    contents[name] = await contentsAt(FROM);
    return rig;
  }

  /** The last stage fails at its first task, so the retry does all of that stage's work. */
  async function byChange() {
    const rig = await install("install", {});
    const { changes } = rig.service.client;
    type Status = ClusterChange["status"];
    const until = (holds: (status: Status) => boolean) =>
      vi.waitUntil(
        async () => {
          const { status } = await changes.get("upgrade");
          return (holds(status) || status.phase !== "Running") && status;
        },
        { timeout: HOUR, interval: 1000 },
      );
    const between = (from?: string, to?: string) => (Date.parse(to ?? "") - Date.parse(from ?? "")) / 1000;

    const { metadata } = await changes.create({
      metadata: { name: "upgrade" },
      spec: { cluster: "lab", kubeVersion: TO },
    });
    await until(({ stages }) => stages.some(({ hosts, isApplied }) => isApplied && hosts.includes("node1")));
    await lab("ssh", 3, "mv /etc/os-release /etc/os-release.away");
    const halted = await until(() => false);
    const failed = halted.stages.at(-1);
    expect(failed, halted.message).toMatchObject({ hosts: ["node3"], phase: "Failed" });
    await lab("ssh", 3, "mv /etc/os-release.away /etc/os-release");
    const retried = new Date().toISOString();
    await changes.retry("upgrade");
    const { phase, message, stages, endTime } = await until(() => false);
    expect(phase, message).toBe("Succeeded");
    contents.upgrade = await contentsAt(TO);

    for (const { type, hosts, startTime, endTime } of stages)
      console.log(`  ${type} ${hosts.join()}: ${between(startTime, endTime)} s`);
    const last = between(stages.at(-1)?.startTime, endTime);
    note("upgrade", between(metadata.creationTimestamp, failed?.startTime) + last);
    note("window", between(stages[1]?.startTime, failed?.startTime) + last);
    note("retry", between(retried, endTime));
    await rig.stop();
  }

  const untuned = async () => (await install("untuned", { clusterops_tuning: false })).stop();
  for (let round = 0; round < Number(BENCH_ROUNDS); round++) {
    for (const contender of round % 2 ? [untuned, byHand, byChange] : [byChange, byHand, untuned]) await contender();
  }
  await lab("down");

  const compare = (measure: string, ours: string, baseline: string, atMost: number) =>
    record(measure, { ours: median(times[ours] ?? []), baseline: median(times[baseline] ?? []), unit: "s", atMost });
  compare("Install three machines", "install", "plain install", 0.8);
  compare("The same with no tuning", "untuned", "plain install", 1.02);
  compare("Upgrade them one at a time by a change, with its gates", "upgrade", "plain upgrade", 1.15);
  compare("The part of that change which needs the window", "window", "plain upgrade", 0.5);
  compare("Go on after its last stage failed, beside running the playbook again", "retry", "plain again", 0.4);
  expect.soft(contents.install).toEqual(contents["plain install"]);
  const used = (name: string) => contents[name]?.filter((line) => !UNUSED.test(line));
  expect.soft(used("upgrade")).toEqual(used("plain upgrade"));
});
