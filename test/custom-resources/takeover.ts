// There is no kubean here, so the tests leave what its operator would: its lease, its statuses and its Jobs.
import { expect, test } from "vitest";
import { eventually } from "../support/beacon.ts";
import { shell } from "../support/rig.ts";
import { inSources, kubean, kubeanCluster, type Site, SOURCES } from "./site.ts";

const template = {
  metadata: { labels: { app: "kubean" } },
  spec: { containers: [{ name: "kubean", image: "kubean" }] },
};

const OPERATOR = {
  apiVersion: "apps/v1",
  kind: "Deployment",
  metadata: inSources("kubean"),
  spec: { replicas: 1, selector: { matchLabels: { app: "kubean" } }, template },
};

const LEASE = {
  apiVersion: "coordination.k8s.io/v1",
  kind: "Lease",
  metadata: inSources("kubean-controller"),
  spec: {
    holderIdentity: "kubean-0",
    leaseDurationSeconds: 3600,
    renewTime: new Date().toISOString().replace("Z", "000Z"),
  },
};

const TIMES = { startTime: "2026-01-05T10:00:00Z", endTime: "2026-01-05T10:20:00Z" };

const jobOf = (operation: string) => ({
  apiVersion: "batch/v1",
  kind: "Job",
  metadata: inSources(`kubean-${operation}-job`),
  spec: { template: { spec: { ...template.spec, restartPolicy: "Never" } } },
});

const COMPLETE = {
  startTime: TIMES.startTime,
  completionTime: TIMES.endTime,
  succeeded: 1,
  conditions: ["SuccessCriteriaMet", "Complete"].map((type) => ({
    type,
    status: "True",
    lastTransitionTime: TIMES.endTime,
  })),
};

/** A definition that allows only the fields that kubean's does. */
function narrowDefinition(kind: string, status: object) {
  const plural = `${kind.toLowerCase()}s`;
  const properties = {
    spec: { type: "object", "x-kubernetes-preserve-unknown-fields": true },
    status: { type: "object", ...status },
  };
  const schema = { openAPIV3Schema: { type: "object", properties } };
  const versions = [{ name: "v1alpha1", served: true, storage: true, subresources: { status: {} }, schema }];
  const spec = { group: "kubean.io", scope: "Cluster", names: { kind, plural }, versions };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.kubean.io` },
    spec,
  };
}

const texts = (...names: string[]) => Object.fromEntries(names.map((name) => [name, { type: "string" }]));
const time = { type: "string", format: "date-time" };

const KUBEANS_DEFINITIONS = [
  narrowDefinition("Cluster", {
    required: ["conditions"],
    properties: {
      conditions: {
        type: "array",
        items: {
          type: "object",
          required: ["clusterOps"],
          properties: { ...texts("clusterOps", "status"), startTime: time, endTime: time },
        },
      },
    },
  }),
  narrowDefinition("ClusterOperation", {
    properties: {
      ...texts("action", "status", "digest"),
      startTime: time,
      endTime: time,
      hasModified: { type: "boolean" },
      jobRef: { type: "object", properties: texts("name", "namespace") },
    },
  }),
];

export function describeTakeover(site: Site) {
  const calling = (name: string, more = {}) =>
    kubean("ClusterOperation", name, {
      cluster: "old",
      image: "spray-job:1",
      ...shell(site.rig.beacon.step(name)),
      ...more,
    });
  /** With the references that kubean fills in before it makes a Job. */
  const prepared = (name: string) =>
    calling(name, { entrypointSHRef: inSources(`${name}-entrypoint`), hostsConfRef: inSources("old-hosts") });
  const begun = (name: string) => ({
    digest: "md5",
    action: "install",
    status: "Running",
    startTime: TIMES.startTime,
    jobRef: jobOf(name).metadata,
  });
  const noted = (manifest: Parameters<Site["has"]>[0], note: RegExp) =>
    site.has(manifest, { metadata: { annotations: { "clusterops.io/status": expect.stringMatching(note) } } });
  const [hosts, vars, cluster] = kubeanCluster("old");

  test("while its operator is alive, nothing starts from its kinds, and its own definitions say why", async () => {
    await site.rig.service.halt();
    await site.plane.kubectl(
      ["replace", "-f", "-"],
      JSON.stringify({ apiVersion: "v1", kind: "List", items: KUBEANS_DEFINITIONS }),
    );
    const labelled = {
      ...prepared("old-done"),
      metadata: { name: "old-done", labels: { clusterName: "old", hasCompleted: "done" } },
    };
    await site.create(LEASE, OPERATOR, hosts, vars, cluster, labelled, prepared("old-running"), jobOf("old-running"));
    await site.setStatus(labelled, { ...begun("old-done"), ...TIMES, status: "Succeeded" });
    await site.setStatus(calling("old-running"), begun("old-running"));
    // kubean was stopped between two of its steps for each of these.
    await site.create(prepared("old-unnoted"), jobOf("old-unnoted"), prepared("old-unbegun"));
    for (const name of ["old-unnoted", "old-unbegun"]) await site.setStatus(calling(name), { digest: "md5" });
    await site.create(calling("old-new"));
    await site.rig.service.resume();

    await noted(calling("old-new"), new RegExp(`^Reconciling/KubeanIsRunning: .*"${SOURCES}"`));
    await eventually(async () =>
      expect(await site.events(calling("old-new"))).toEqual([expect.stringContaining("KubeanIsRunning")]),
    );
    // An operator that is restarting has no lease.
    await site.patch(LEASE, { spec: { holderIdentity: "" } });
    await site.create(calling("old-newer"));
    await noted(calling("old-newer"), /KubeanIsRunning/);
    await site.remove(calling("old-newer"));
    expect((await site.rig.call("GET", "/operations?fieldSelector=spec.cluster=old")).body.items).toEqual([]);
  });

  test("once it is stopped, what it finished is history, and its Jobs hold the lane until they end", async () => {
    const { beacon } = site.rig;
    const before = await site.get(calling("old-done"));
    await site.patch(OPERATOR, { spec: { replicas: 0 } });
    await noted(calling("old-unbegun"), /WaitingForLane: It waits for the Job kubean-system\/kubean-old-/);
    await site.rig.reaches("old-done", {
      phase: "Succeeded",
      reason: "Recorded",
      startTime: "2026-01-05T10:00:00.000Z",
    });
    expect(await site.get(calling("old-done"))).toEqual(before);

    await site.setStatus(jobOf("old-running"), COMPLETE);
    await site.has(calling("old-running"), {
      status: { ...begun("old-running"), ...TIMES, status: "Succeeded" },
      metadata: { labels: { hasCompleted: "done" } },
    });
    await noted(calling("old-unbegun"), /kubean-old-unnoted-job/);
    await site.reaches(calling("old-unnoted"), { status: "Running", jobRef: jobOf("old-unnoted").metadata });
    expect(beacon.seen("old-")).toEqual([]);
    beacon.answer("old-unbegun", 0);
    beacon.answer("old-new", 0);
    await site.remove(jobOf("old-unnoted"));
    await site.reaches(calling("old-new"), { status: "Succeeded" });
    await site.reaches(calling("old-unnoted"), { status: "Failed" });
    expect(beacon.seen("old-")).toEqual(["old-unbegun", "old-new"]);
    const words = {
      "old-new": "Succeeded",
      "old-unbegun": "Succeeded",
      "old-unnoted": "Failed",
      "old-running": "Succeeded",
      "old-done": "Succeeded",
    };
    await site.reaches(cluster, {
      conditions: Object.entries(words).map(([clusterOps, status]) => ({ clusterOps, status })),
    });
  });

  test("what it finished does not run when it is created again, from Git or from an export", async () => {
    await site.remove(calling("old-done"));
    await site.create(calling("old-done"), prepared("old-exported"));
    await site.reaches(calling("old-done"), { status: "Succeeded" });
    await noted(calling("old-exported"), /^Stalled\/Exported/);
    await site.apply([{ ...calling("old-applied"), status: { status: "Failed", ...TIMES } }]);
    await site.reaches(calling("old-applied"), { status: "Failed", ...TIMES });
    expect(site.rig.beacon.seen("old-")).toHaveLength(2);
  });

  test("an annotation gives the fields that its definitions lack", async () => {
    await site.annotate(cluster, "spec", "paused: [");
    await noted(cluster, /^Stalled\/Invalid: .*clusterops.io\/spec.*cannot be read/);
    await site.annotate(cluster, "spec", "paused: true");
    await eventually(async () =>
      expect((await site.get(cluster)).metadata.annotations).toEqual({ "clusterops.io/spec": "paused: true" }),
    );
    const stored = await site.rig.service.client.clusters.get("old");
    expect([stored.spec.paused, stored.metadata.annotations]).toEqual([true, undefined]);
  });

  test("on the way back, what kubean runs is not also run here", async () => {
    const queued = calling("old-queued");
    await site.create(queued);
    await noted(queued, /ClusterPaused/);
    await site.rig.service.halt();
    await site.patch(queued, { spec: prepared("old-queued").spec });
    await site.setStatus(queued, { ...begun("old-queued"), ...TIMES, status: "Succeeded" });
    await site.annotate(cluster, "spec", null);
    await site.rig.service.resume();
    await eventually(async () =>
      expect((await site.rig.call("GET", "/operations/old-queued")).body.status?.reason).toBe("Recorded"),
    );
    expect(site.rig.beacon.seen("old-queued")).toEqual([]);
  });
}
