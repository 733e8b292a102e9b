import { execFile } from "node:child_process";
import { chmodSync, readFileSync } from "node:fs";
import { describe, expect, onTestFinished, test } from "vitest";
import { folderOf } from "../../support/folder.ts";
import { cleanEnv, MAIN } from "../../support/process.ts";
import { startRig } from "../../support/rig.ts";
import { hasTestbed, kubectl, loadImage, testbedEnv } from "../../support/testbed.ts";
import { loadToolsImage } from "../../support/tools-image.ts";
import { clientFor, SHUT } from "./fleet.ts";

const IMAGE = "testbed.local/guide:1";

/** Kubespray's own takes half an hour. This one asks the test whether to fail. */
const PLAYBOOK = `
- hosts: all
  gather_facts: false
  tasks:
    - {name: Upgrade the control plane, raw: "{{ call }}", args: {executable: /bin/bash}}
`;

const ROLLOUT = `
kind: Rollout
metadata: {name: to-1.33}
spec:
  clusterSelector: tier=edge
  operation:
    actionType: playbook
    action: upgrade-cluster.yml
    vars: {kube_version: 1.33.1}
  waves: [1, "10%", "100%"]
  maxConcurrent: 10
  soakSeconds: 1
  gate: nodesReady
`;

const COMMANDS = [
  `clusterops rollout plan -f upgrade.yml`,
  `clusterops rollout start -f upgrade.yml`,
  `clusterops approve rollout/to-1.33 --yes --token "$THEIR_TOKEN"`,
  `clusterops override-window rollout/to-1.33 --comment "A security fix"`,
  `clusterops rollout status to-1.33`,
  `clusterops describe rollout to-1.33
clusterops logs "$(clusterops get operations -l clusterops.io/rollout=to-1.33 --field-selector phase=Failed --limit 1 -o name)"`,
  `clusterops rollout retry to-1.33 --wait`,
  `clusterops rollout start -l tier=edge --playbook upgrade-cluster.yml -e kube_version=1.33.1 --gate nodesReady --wait`,
];

describe.skipIf(!hasTestbed)("a roll-out of a playbook, from the command line", () => {
  test("is approved, halts, is retried and is not repeated, on Kubernetes", { timeout: 300_000 }, async () => {
    const overlay = folderOf({ "kubespray/upgrade-cluster.yml": PLAYBOOK });
    chmodSync(overlay, 0o755);
    const [tools] = await Promise.all([loadToolsImage(), loadImage(IMAGE, overlay)]);
    const rig = await startRig("kubernetes", ["--tools-image", tools]);
    onTestFinished(() => rig.stop());
    const names = ["edge-1", "edge-2", "edge-3"];
    await rig.apply(
      {
        kind: "Secret",
        metadata: { name: "login" },
        stringData: { config: readFileSync(testbedEnv.KUBECONFIG, "utf8") },
      },
      ...names.map((name) => ({
        kind: "Cluster",
        metadata: { name, labels: { tier: "edge" } },
        spec: {
          protection: { actions: ["upgrade-cluster.yml", "reset.yml"] },
          maintenance: SHUT,
          image: IMAGE,
          kubeconfRef: { name: "login" },
          inventory: `[kube_control_plane]\n${name}-node ansible_connection=local\n[etcd]\n${name}-node\n`,
          vars: { call: rig.beacon.step(name) },
        },
      })),
    );
    for (const name of names) rig.beacon.answer(name, ...(name === "edge-2" ? [1, 0] : [0]));

    const cwd = folderOf({ "upgrade.yml": ROLLOUT });
    const env = cleanEnv({
      CLUSTEROPS_DATA_DIR: rig.service.dataDir,
      THEIR_TOKEN: (await clientFor(rig, "second")).token,
    });
    const outputs: string[] = [];
    for (const commands of COMMANDS) {
      const script = `clusterops() { "${process.execPath}" "${MAIN}" "$@"; }\nset -e\n${commands}`;
      outputs.push(
        await new Promise((resolve) => {
          const child = execFile("bash", ["-c", script], { cwd, env }, (_, out, err) =>
            resolve(`${out}${err}exit ${child.exitCode}`),
          );
        }),
      );
    }
    expect(outputs).toEqual(
      [
        /Wave 1 \(1\): edge-1\n.*Wave 3 \(1\): edge-3\n.*Need approval \(3\).*upgrade-cluster.yml.*exit 0/s,
        /rollout\/to-1.33 created\nexit 0/,
        /rollout\/to-1.33 approved\nexit 0/,
        /outside maintenance windows\nexit 0/,
        /edge-1: Succeeded.*Halted.*StepFailed on edge-2\n.*"Upgrade the control plane" on edge-2-node.*exit 1/s,
        /edge-3 +3 +Pending.*fatal: \[edge-2-node\].*exit 0/s,
        /3 succeeded of 3\nexit 0/,
        /3 skipped of 3\nexit 0/,
      ].map((pattern) => expect.stringMatching(pattern)),
    );
    expect(rig.beacon.seen("edge-")).toEqual(["edge-1", "edge-2", "edge-2", "edge-3"]);
    const [last] = (await rig.service.client.operations.list()).items;
    expect(await rig.log(last?.metadata.name ?? "")).toContain("All 1 node(s) are Ready.");
    expect((await kubectl(["-n", rig.namespace, "get", "jobs", "-o", "name"])).trim().split("\n")).toHaveLength(4);
  });
});
