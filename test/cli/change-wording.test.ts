import { Command } from "commander";
import { describe, expect, it } from "vitest";
import {
  changeCells,
  describeChangePlan,
  describeProgress,
  headlineOf,
  nextStepOf,
} from "../../src/cli/changes/display.ts";
import { ChangeReporter } from "../../src/cli/changes/follow.ts";
import { listStages, listTitles, numbered } from "../../src/cli/changes/stages.ts";
import { addRequestOptions, readRequest } from "../../src/cli/changes/start.ts";
import { addHook } from "../../src/cli/operation-flags.ts";
import type { ChangePlan, ChangeStage, ClusterChange, Finding } from "../../src/client/index.ts";

type Status = ClusterChange["status"];

const suggest = (words: string[]) => words.join(" ");

function stage(type: ChangeStage["type"], hosts: string[] = [], more: Partial<ChangeStage> = {}): ChangeStage {
  return { type, hosts, reason: "Because.", phase: "Pending", operations: [], ...more };
}

function upgrade(host: string, more: Partial<ChangeStage> = {}): ChangeStage {
  const reason = `The ${host.startsWith("cp") ? "control plane" : "worker"} ${host} runs 1.32.3.`;
  return stage("Upgrade", [host], { version: "1.33.7", reason, ...more });
}

const hostsNamed = (prefix: string, count: number) => Array.from({ length: count }, (_, i) => `${prefix}${i + 1}`);

function changeOf(status: Partial<Status>): ClusterChange {
  const whole = { phase: "Running", digest: "d1", stages: [], findings: [], ...status };
  return { metadata: { name: "up", namespace: "default" }, spec: { cluster: "edge" }, status: whole } as ClusterChange;
}

const BUDGET: Finding = { code: "NodesNotReady", severity: "danger", path: "spec.cluster", message: "w1 is down." };

describe("a change's flags", () => {
  async function specOf(line: string): Promise<unknown> {
    const command = addRequestOptions(new Command().exitOverride().configureOutput({ writeErr: () => undefined }));
    command.parse(line.split(" "), { from: "user" });
    const send = await readRequest(command.args[0], command.opts());
    return send(async (body) => (typeof body === "string" ? body : body.spec));
  }

  it.each([
    ["-c cluster/edge", {}],
    ["edge --kube-version 1.30", { kubeVersion: "1.30" }],
    ["edge --via 1.32.3,1.33.7 --via 1.34.1", { via: ["1.32.3", "1.33.7", "1.34.1"] }],
    ["edge --batch-size 5", { batchSize: 5 }],
    ["edge --batch-size 10%", { batchSize: "10%" }],
    ["edge --batch-size 5 --batch-size gpu=1,db=50%", { batchSize: { all: 5, gpu: 1, db: "50%" } }],
    ["edge --gate shell:true", { gate: { actionType: "shell", action: "true" } }],
    ["edge --health-timeout 0", { healthTimeoutSeconds: 0 }],
    ["edge --health-timeout 20m --renew-certificates", { healthTimeoutSeconds: 1200, renewCertificates: true }],
    ["edge --acknowledge A,B --acknowledge C", { acknowledge: ["A", "B", "C"] }],
    ["edge --restore-from operation/backup", { restoreFrom: { operation: "backup" } }],
    ["edge --restore-from backup/old/etcd.db", { restoreFrom: { operation: "backup", path: "old/etcd.db" } }],
  ])("reads %s", async (line, fields) => {
    expect(await specOf(line)).toEqual({ cluster: "edge", ...fields });
  });

  it.each([
    ["--renew-certificates", "Name the cluster"],
    ["edge -c core", 'not both "edge" and "core"'],
    ["edge --batch-size 0", "a count from 1"],
    ["edge --batch-size gpu=1 --batch-size gpu=2", '"gpu" is given twice'],
    ["edge --gate shell:a --gate shell:b", "A change has one gate"],
    ["edge --gate shell+git:a.sh", "needs a manifest"],
    ["edge --restore-from /etcd.db", "OPERATION/PATH"],
    ["edge --restore-from backup --kube-version 1.33", "cannot be used with"],
    ["-f up.yml --kube-version 1.33", "cannot be used with"],
    ["edge -f up.yml", "The manifest names its cluster"],
  ])("refuses %s", async (line, cause) => {
    await expect(specOf(line)).rejects.toThrow(cause);
  });

  it("reads a lifecycle step as a hook", () => {
    expect(addHook("lifecycle:snapshot")).toEqual([{ actionType: "lifecycle", action: "snapshot" }]);
  });
});

describe("a list of stages", () => {
  it("folds hundreds of workers, and keeps the control planes apart from them", () => {
    const stages = [...hostsNamed("cp", 3), ...hostsNamed("w", 497)].map((host) => upgrade(host, { image: "ks:2" }));
    expect(listStages(numbered(stages)).split("\n").slice(6)).toEqual([
      "3. Upgrade cp3 to 1.33.7",
      "   The control plane cp3 runs 1.32.3.",
      "   Installer: ks:2",
      "4-500. Upgrade w1, w2, w3, w4, w5, w6, w7 and 490 more to 1.33.7, 1 at a time",
      "   The worker w1 runs 1.32.3. The other 496 stages are alike.",
      "   Installer: ks:2",
    ]);
  });

  it.each<Partial<ChangeStage>>([
    { version: "1.34.3" },
    { image: "ks:2" },
    { phase: "Failed" },
    { hosts: ["w5", "x5"] },
    { reason: "An upgrade of w5 did not finish." },
  ])("does not fold a stage that has %j", (difference) => {
    const stages = hostsNamed("w", 9).map((host) => upgrade(host, host === "w5" ? difference : {}));
    expect(listTitles(numbered(stages)).match(/^[\d-]+/gm)).toEqual(["1-4", "5", "6-9"]);
  });

  it("names every host that is removed", () => {
    const hosts = hostsNamed("w", 30);
    expect(listTitles(numbered(hosts.map((host) => stage("RemoveNodes", [host]))))).toContain(hosts.join(", "));
  });
});

describe("a plan", () => {
  const plain: ChangePlan = {
    kind: "ClusterChangePlan",
    cluster: "edge",
    outcome: "created",
    digest: "d1",
    stages: [upgrade("w1")],
    findings: [],
    errors: [],
    warnings: [],
    needsApproval: false,
  };

  it.each<[Partial<ChangePlan>, string]>([
    [{ kubeVersion: "1.33.7" }, "Ends at: 1.33.7"],
    [{ outcome: "unchanged", stages: [] }, "Nothing would run"],
    [{ isProvisional: true }, "The plan is provisional"],
    [{ needsApproval: true }, "another person's approval"],
    [{ findings: [BUDGET] }, "NodesNotReady (danger) at spec.cluster\n      w1 is down."],
    [{ errors: [{ path: "spec.via", message: "skips 1.33." }] }, "Errors:\n    spec.via: skips 1.33."],
    [{ warnings: ["Its window is shut."] }, "Its window is shut."],
    [{ stages: [stage("RemoveNodes", ["w2"])] }, "It removes w2 from the cluster."],
    [{ stages: [stage("Restore", ["cp1"])] }, "loses all that was written since the snapshot"],
  ])("with %j says so", (fields, text) => {
    expect(describeChangePlan({ ...plain, ...fields })).toContain(text);
    expect(describeChangePlan(plain)).not.toContain(text);
  });
});

describe("a change that stands still", () => {
  it.each<[Partial<Status>, string]>([
    [{}, ""],
    [{ phase: "Succeeded" }, ""],
    [{ phase: "Paused" }, "change resume up"],
    [{ reason: "AwaitingApproval" }, "approve change/up"],
    [{ reason: "OutsideMaintenanceWindow" }, "override-window change/up --comment WHY"],
    [{ reason: "OperationLost", operation: "op" }, "resolve op --outcome Failed (or Succeeded)"],
    [{ phase: "Cancelled", operation: "op" }, "wait op"],
    [{ phase: "Halted", reason: "GateFailed" }, "change retry up --wait; change cancel up"],
    [{ phase: "Halted", reason: "PlanChanged" }, "change resume up --wait; change cancel up"],
    [
      { phase: "Halted", reason: "DownloadMissing", findings: [BUDGET, { ...BUDGET, code: "DownloadMissing" }] },
      "change retry up --wait; change retry up --acknowledge NodesNotReady,DownloadMissing --wait; change cancel up",
    ],
  ])("with %j suggests %j", (status, commands) => {
    const advice = nextStepOf({ suggest }, changeOf(status));
    expect(advice.replace(/^.*: /gm, "").replaceAll("\n", "; ")).toBe(commands);
  });

  it("shows the whole cause, whatever words it has", () => {
    const message = "The gate failed: 3 checks. Done: 2.";
    const change = changeOf({ phase: "Halted", reason: "GateFailed", message });
    expect(headlineOf(change)).toBe(`up: Halted (GateFailed): ${message}`);
  });

  it.each(["Failed", "Cancelled"] as const)("counts an upgrade as done though its gate is %s", (phase) => {
    const { status } = changeOf({ stages: [upgrade("cp1", { phase, isApplied: true }), upgrade("w1")] });
    expect(describeProgress(status)).toBe("Done:\n  1. Upgrade cp1 to 1.33.7\nNot done:\n  2. Upgrade w1 to 1.33.7");
  });

  it("counts a stage that failed twice as not done once", () => {
    const stages = [
      upgrade("cp1", { phase: "Succeeded" }),
      upgrade("w1", { phase: "Failed" }),
      stage("Preflight", [], { phase: "Succeeded" }),
      upgrade("w1", { phase: "Failed" }),
      upgrade("w2"),
    ];
    const change = changeOf({ phase: "Halted", stages, cordoned: ["w1"] });
    expect(describeProgress(change.status).split("\n")).toEqual([
      "Done:",
      "  1. Upgrade cp1 to 1.33.7",
      "Not done:",
      "  4. Upgrade w1 to 1.33.7",
      "  5. Upgrade w2 to 1.33.7",
      "Cordoned by it, and perhaps still so: w1",
    ]);
    expect(changeCells(change)).toMatchObject({ DONE: "3/5", STAGE: "Upgrade" });
  });
});

describe("following a change", () => {
  function heard(states: Partial<Status>[], shown?: Pick<Status, "digest" | "findings">): string[] {
    const lines: string[] = [];
    const reporter = new ChangeReporter({ suggest, say: (text) => lines.push(...text.split("\n")) }, shown);
    for (const status of states) reporter.see(changeOf(status));
    return lines;
  }

  it("says each thing once, and shows a plan that has changed", () => {
    const checking = { stages: [stage("Preflight", [], { phase: "Running", operations: ["check"] })] };
    const stages = [stage("Preflight", [], { phase: "Succeeded", operations: ["check"] }), upgrade("w1")];
    const waiting = { stages, digest: "d2", reason: "AwaitingApproval" };
    expect(heard([checking, checking, waiting, waiting], { digest: "d1", findings: [] })).toEqual([
      "  1/1 Preflight: Running (check)",
      "  1/2 Preflight: Succeeded",
      "The plan is now:",
      "  2. Upgrade w1 to 1.33.7",
      "     The worker w1 runs 1.32.3.",
      "up: Running (AwaitingApproval)",
      "  It waits for: approve change/up",
    ]);
  });

  it("folds the stages that passed before it began to look", () => {
    const passed = hostsNamed("w", 300).map((host) => upgrade(host, { phase: "Succeeded" }));
    const at = (phase: ChangeStage["phase"]) => ({ stages: [...passed, upgrade("w301", { phase })] });
    const lines = heard([at("Running"), at("Succeeded")]);
    expect(lines).toHaveLength(5);
    expect(lines[0]).toMatch(/^ {2}1-300\. Upgrade .*: Succeeded$/);
    expect(lines[4]).toBe("  301/301 Upgrade w301 to 1.33.7: Succeeded");
  });
});
