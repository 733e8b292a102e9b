import { execFileSync } from "node:child_process";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { customResourceDefinitions } from "../../src/custom-resources/definitions.ts";
import { pageOf } from "../support/manual.ts";
import { hasLua } from "../support/needs.ts";

test('the chart has the current definitions, or else run "npm run crds"', () => {
  const lines = customResourceDefinitions().map((definition) => `${JSON.stringify(definition)}\n`);
  expect(pageOf("charts/clusterops/files/definitions.jsonl") === lines.join("")).toBe(true);
  // kubectl apply keeps a copy of each in an annotation.
  expect(Math.max(...lines.map((line) => line.length))).toBeLessThan(256 * 1024);
});

describe.skipIf(!hasLua)("the health check for Argo CD", () => {
  const { data } = parse(pageOf("charts/clusterops/files/argocd-health.yaml"));
  const checks = parse(data["resource.customizations"]);

  function toLua(value: unknown): string {
    if (Array.isArray(value)) return `{${value.map(toLua).join()}}`;
    if (typeof value !== "object") return JSON.stringify(value);
    return `{${Object.entries(value ?? {})
      .map(([key, child]) => `[${toLua(key)}]=${toLua(child)}`)
      .join()}}`;
  }

  const stated = (type: string, reason = "Any") => [
    { type: "Accepted", status: "True" },
    { type: "Ready", status: type === "Ready" ? "True" : "False" },
    { type, status: "True", reason },
  ];
  const seen = (type: string, reason?: string) => ({ observedGeneration: 2, conditions: stated(type, reason) });
  const noted = (note: string) => ({ "clusterops.io/status": note });

  test.each([
    ["Healthy", "ClusterOperation", seen("Ready")],
    ["Degraded", "ClusterOperation", seen("Stalled")],
    ["Progressing", "ClusterOperation", seen("Reconciling")],
    ["Progressing", "ClusterOperation", { ...seen("Ready"), observedGeneration: 1 }],
    ["Progressing", "Cluster", { observedGeneration: -1 }],
    ["Suspended", "ClusterOperation", seen("Reconciling", "AwaitingApproval")],
    ["Suspended", "Rollout", { ...seen("Reconciling"), phase: "Paused" }],
    [
      "Degraded",
      "Cluster",
      { observedGeneration: 2, conditions: [{ clusterOps: "a" }], standardConditions: stated("Stalled") },
    ],
    // Under kubean's own definitions.
    ["Healthy", "Cluster", { conditions: [] }],
    ["Healthy", "ClusterOperation", { status: "Succeeded" }],
    ["Degraded", "ClusterOperation", { status: "Failed" }],
    ["Progressing", "ClusterOperation", {}],
    ["Degraded", "ClusterOperation", { status: "Succeeded" }, noted("Stalled/SpecDiffers: no")],
    ["Progressing", "Cluster", { conditions: [] }, noted("Reconciling/Missing: no")],
  ])("says %s of a %s with %j", (word, kind, status, annotations = {}) => {
    const script = checks["clusterops.io/*"]["health.lua"];
    expect(checks["kubean.io/*"]["health.lua"]).toBe(script);
    const object = toLua({ kind, metadata: { generation: 2, annotations }, status });
    const input = `obj = ${object}\nio.write((function()\n${script}\nend)().status)`;
    expect(execFileSync("lua5.1", ["-"], { input, encoding: "utf8" })).toBe(word);
  });
});
