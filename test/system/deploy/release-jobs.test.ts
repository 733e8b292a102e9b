import type { V1Job } from "@kubernetes/client-node";
import { describe, expect, onTestFinished, test } from "vitest";
import { ANNOTATIONS, annotationsOf, FINALIZER, GATE, LABELS } from "../../../src/runners/kubernetes/marks.ts";
import { runCli } from "../../support/process.ts";
import { createNamespace, deleteNamespace, hasTestbed, kubectl, listIn, testbedEnv } from "../../support/testbed.ts";

function jobOf(name: string, { release = "gone", command = "true", pod = {}, annotations = {} } = {}) {
  const labels = { [LABELS.attempt]: name, release };
  const ref = { id: name, cluster: { namespace: "default", name: "edge" }, operation: name };
  const containers = [{ name: "step", image: "testbed.local/base:1", command: command.split(" ") }];
  const spec = { restartPolicy: "Never", terminationGracePeriodSeconds: 1, containers, ...pod };
  return {
    apiVersion: "batch/v1",
    kind: "Job",
    metadata: { name, labels, annotations: { ...annotationsOf(ref), ...annotations } },
    spec: { backoffLimit: 0, template: { metadata: { labels, finalizers: [FINALIZER] }, spec } },
  };
}

describe("release-jobs", () => {
  test("refuses a time that is no number", async () => {
    const { code, stderr } = await runCli(["release-jobs", "--job-namespace=a", "--selector=a=b", "--keep-seconds=1d"]);
    expect([code, stderr]).toEqual([1, expect.stringContaining("--keep-seconds must be a whole number")]);
  });

  test.skipIf(!hasTestbed)("deletes what has not begun or is recorded, and spares the rest", async () => {
    const namespace = await createNamespace();
    onTestFinished(() => deleteNamespace(namespace));
    const gated = { schedulingGates: [{ name: GATE }] };
    const items = [
      jobOf("gated", { pod: gated }),
      jobOf("of-another-release", { pod: gated, release: "other" }),
      jobOf("recorded", { annotations: { [ANNOTATIONS.released]: "true" } }),
      jobOf("running", { command: "sleep infinity" }),
      jobOf("unrecorded"),
      jobOf("unschedulable", { pod: { nodeSelector: { pool: "none" } } }),
    ];
    await kubectl(["-n", namespace, "create", "-f", "-"], JSON.stringify({ apiVersion: "v1", kind: "List", items }));
    const pods = async () =>
      (await listIn(namespace, "pods")).map(({ metadata, status }) =>
        [
          metadata?.labels?.[LABELS.attempt],
          status?.phase,
          metadata?.finalizers?.includes(FINALIZER) ? "held" : "free",
        ].join(" "),
      );
    await expect
      .poll(pods)
      .toEqual([
        "gated Pending held",
        "of-another-release Pending held",
        "recorded Succeeded held",
        "running Running held",
        "unrecorded Succeeded held",
        "unschedulable Pending held",
      ]);

    const flags = [`--job-namespace=${namespace}`, "--selector=release=gone", "--keep-seconds=600"];
    const { code, stdout } = await runCli(["release-jobs", ...flags], { env: testbedEnv });

    expect(code).toBe(0);
    expect(stdout.match(/(?<=The operation ")[^"]+/g)).toEqual(["running", "unrecorded"]);
    expect(
      (await listIn<V1Job>(namespace, "jobs")).map((job) => [job.metadata?.name, job.spec?.ttlSecondsAfterFinished]),
    ).toEqual([
      ["of-another-release", undefined],
      ["running", 600],
      ["unrecorded", 600],
    ]);
    await expect
      .poll(pods)
      .toEqual(["of-another-release Pending held", "running Running free", "unrecorded Succeeded free"]);
  });
});
