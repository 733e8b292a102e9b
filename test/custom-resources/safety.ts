import { expect, test } from "vitest";
import { Client } from "../../src/client/index.ts";
import { inventoryOf, ONE_NODE } from "../fleet/changes/stand-in.ts";
import { eventually } from "../support/beacon.ts";
import { shell } from "../support/rig.ts";
import { core, inSources, kubean, kubeanCluster, own, type Site, TEAM } from "./site.ts";

export function describeSafety(site: Site) {
  const calling = (name: string, cluster = name, metadata = {}) =>
    own("ClusterOperation", name, { cluster, ...shell(site.rig.beacon.step(name)) }, metadata);
  const released = (plural: string, name: string) =>
    eventually(async () => {
      const { items } = (await site.inTeam("GET", `/audit?action=deleteObject&resource=${plural}/${name}`)).body;
      expect(items).not.toEqual([]);
    });

  test("a prune and a sync run nothing again, and neither does an edit", async () => {
    const { beacon } = site.rig;
    const [cluster, operation] = [own("Cluster", "pruned", {}), calling("pruned")];
    beacon.answer("pruned", 0, 0);
    await site.create(cluster, operation);
    await site.reaches(operation, { phase: "Succeeded" });
    await site.remove(operation);
    await site.remove(cluster);
    await Promise.all([released("operations", "pruned"), released("clusters", "pruned")]);
    const newer = own("ClusterOperation", "newer", {
      cluster: "pruned",
      ...shell('grep edited "$CONF_DIR/group_vars.yml"'),
    });
    await site.create(newer);
    await site.reaches(newer, { phase: "Pending", reason: "Missing" });
    await site.create({ ...cluster, spec: { vars: { edited: true } } }, operation);
    await site.reaches(newer, { phase: "Succeeded" });
    await site.reaches(operation, { phase: "Succeeded", attempt: 1 });

    await site.patch(operation, { spec: { action: "echo other" } });
    await site.reaches(operation, { phase: "Succeeded", hasModified: true, observedGeneration: 2 });
    expect(await site.conditions(operation)).toMatchObject({ Ready: "False SpecDiffers", Stalled: "True SpecDiffers" });
    await site.patch(operation, { spec: operation.spec });
    await site.reaches(operation, { hasModified: false, observedGeneration: 3 });
    await site.remove(operation);
    await site.create({ ...operation, spec: { ...operation.spec, action: "echo other" } });
    await site.reaches(operation, { phase: "Pending", reason: "SpecDiffers", errors: [{ path: "spec.action" }] });
    expect(beacon.seen("pruned")).toEqual(["pruned"]);
  });

  test("a deletion lets a running attempt end, and takes back one that waits", async () => {
    const { beacon } = site.rig;
    const [cluster, running, waiting] = [
      own("Cluster", "gone", {}),
      calling("gone-1", "gone"),
      calling("gone-2", "gone"),
    ];
    await site.create(cluster, running, waiting);
    await beacon.arrival("gone-1");
    await site.reaches(waiting, { phase: "Queued", reason: "WaitingForLane" });
    for (const manifest of [running, waiting, cluster]) await site.remove(manifest);
    await Promise.all([released("operations", "gone-1"), released("operations", "gone-2")]);
    expect(beacon.held("gone")).toEqual(["gone-1"]);
    expect((await site.inTeam("GET", "/operations/gone-2")).status).toBe(404);

    beacon.answer("gone-1", 0);
    beacon.answer("gone-2", 0);
    await site.create(cluster, running, waiting);
    await site.reaches(waiting, { phase: "Succeeded" });
    await site.reaches(running, { phase: "Succeeded" });
    expect(beacon.seen("gone")).toEqual(["gone-1", "gone-2"]);
  });

  test("annotations cancel and retry, and each number retries once", async () => {
    const { beacon } = site.rig;
    const [cluster, operation] = [own("Cluster", "again", {}), calling("again")];
    await site.create(cluster, operation);
    await beacon.arrival("again");
    await site.annotate(operation, "retry", "1");
    await site.reaches(operation, { observedRetry: 1, attempt: 1 });
    await site.annotate(operation, "cancel", "true");
    await site.wait(operation, "condition=Failed");
    expect(await site.events(operation)).toContainEqual(expect.stringMatching(/^Warning NotRetryable/));

    await site.patch(cluster, { spec: { vars: { mended: true } } });
    await site.reaches(cluster, { observedGeneration: 2 });
    await site.annotate(operation, "cancel", null);
    await site.annotate(operation, "retry", "2");
    await eventually(async () => expect((await site.conditions(operation)).Stalled).toBe("True InputsChanged"));
    beacon.answer("again", 3);
    await site.annotate(operation, "retry-options", "inputs: current");
    await site.reaches(operation, { phase: "Failed", attempt: 2, exitCode: 3, observedRetry: 2 });

    // As a GitOps tool would, from a manifest that has the annotation.
    await site.remove(operation);
    await released("operations", "again");
    await site.create(calling("again", "again", { annotations: { "clusterops.io/retry": "2" } }));
    await site.reaches(operation, { phase: "Failed", attempt: 2, observedRetry: 2 });
    expect(beacon.seen("again")).toHaveLength(2);
  });

  test("a change and a roll-out are retried and cancelled alike", async () => {
    const { beacon } = site.rig;
    const world = site.rig.world("steered");
    world.fail("cluster.yml");
    const spec = { inventory: inventoryOf("steered", ONE_NODE), vars: { kube_version: "1.33.2" } };
    const [cluster, change] = [
      own("Cluster", "steered", spec),
      own("ClusterChange", "steered", { cluster: "steered" }),
    ];
    const rollout = own("Rollout", "steered", { clusterSelector: "steered", operation: shell(beacon.step("steered")) });
    beacon.answer("steered", 1, 0);
    await site.create(cluster, change, rollout, own("Cluster", "steered-2", {}, { labels: { steered: "yes" } }));
    await site.reaches(rollout, { phase: "Halted" });
    await site.annotate(rollout, "retry", "1");
    await site.reaches(rollout, { phase: "Succeeded" });

    await site.reaches(change, { phase: "Halted" }, 280_000);
    const preflight = world.hold("preflight.yml");
    await site.annotate(change, "retry", "1");
    await preflight.reached();
    await site.annotate(change, "cancel", "true");
    await site.reaches(change, { phase: "Cancelled", observedRetry: 1 });
    await preflight.release();
    await site.reaches(change, { endTime: expect.any(String) });
    expect(world.work()).toEqual(["cluster.yml cp1 1.33.2"]);
  });

  test("the API cannot overwrite what an object owns, nor an object what came through the API", async () => {
    const owned = own("Cluster", "owned", { inventory: "node1\n" });
    await site.create(owned);
    await site.reaches(owned, { reason: "Accepted" });
    const edited = { ...owned, spec: { inventory: "node2\n" } };
    const headers = { "content-type": "application/merge-patch+json" };
    const refused = await Promise.all([
      site.inTeam("PUT", "/clusters/owned", edited),
      site.inTeam("POST", "/apply", [edited]),
      site.inTeam("DELETE", "/clusters/owned"),
      site.rig.call("PATCH", `/namespaces/${TEAM}/clusters/owned/inventory`, {
        body: { hosts: { node3: {} } },
        headers,
      }),
    ]);
    expect(refused.map(({ status, body }) => `${status} ${body.code}`)).toEqual(Array(4).fill("409 OwnedByObject"));
    expect(refused[0].body.detail).toContain("fleetclusters.clusterops.io/team-a/owned");
    expect((await site.inTeam("POST", "/apply?dryRun=true", [edited])).body.items).toMatchObject([
      { outcome: "configured" },
    ]);

    const guarded = { protection: { actions: ["*"] } };
    for (const name of ["earlier", "same"])
      await site.inTeam("POST", "/clusters", { metadata: { name }, spec: guarded });
    const [earlier, same] = [own("Cluster", "earlier", {}), own("Cluster", "same", guarded)];
    await site.create(earlier, same);
    await site.reaches(same, { reason: "Accepted" });
    await site.reaches(earlier, { reason: "AlreadyExists" });
    expect((await site.inTeam("GET", "/clusters/earlier")).body.spec).toEqual(guarded);
    await site.annotate(earlier, "adopt", "true");
    await site.reaches(earlier, { reason: "Accepted" });
    expect((await site.inTeam("GET", "/clusters/earlier")).body.spec).toEqual({});
  });

  test("only a person approves, and the audit trail names the object", async () => {
    const [cluster, operation] = [own("Cluster", "guarded", { protection: { actions: ["*"] } }), calling("guarded")];
    site.rig.beacon.answer("guarded", 0);
    await site.create(cluster, operation);
    await site.reaches(operation, { phase: "Queued", reason: "AwaitingApproval" });
    const { url, token } = site.rig.service;
    await new Client({ url, token, namespace: TEAM }).operations.approve("guarded");
    await site.reaches(operation, { phase: "Succeeded", approval: { by: { user: "admin" } } });
    const { items } = (await site.inTeam("GET", "/audit?action=applyObject&resource=operations/guarded")).body;
    expect(items).toMatchObject([
      { actor: { user: "fleetoperations.clusterops.io/team-a/guarded", via: "customResource" }, outcome: "done" },
    ]);
  });

  test("an object reaches nothing beyond its namespace", async () => {
    const [foreign, pod] = [
      own("Cluster", "foreign", { sshAuthRef: inSources("key") }),
      own("Cluster", "pod", { pod: { serviceAccountName: "admin" } }),
    ];
    const prying = kubean("Cluster", "prying", { sshAuthRef: { namespace: TEAM, name: "key" } });
    const unserved = own("Cluster", "unserved", {}, { namespace: "team-b" });
    await site.create(unserved, foreign, pod, prying);
    for (const manifest of [foreign, prying])
      await site.reaches(manifest, { reason: "Forbidden", errors: [{ path: "spec.sshAuthRef" }] });
    await site.reaches(pod, { reason: "Forbidden", errors: [{ path: "spec.pod.serviceAccountName" }] });
    expect((await site.get(unserved)).status).toMatchObject({ reason: "NotSeen", observedGeneration: -1 });
    await eventually(async () =>
      expect((await site.inTeam("GET", "/audit?resource=clusters/foreign")).body.items).toMatchObject([
        { outcome: "refused" },
      ]),
    );
  });

  test("no secret reaches a status or an event", async () => {
    const password = "correct-horse-battery";
    const [hosts, vars, cluster] = kubeanCluster("secretive", {
      hosts: `all: {hosts: {node1: {ansible_password: ${password}}}}`,
    });
    const failing = kubean("ClusterOperation", "secretive-1", {
      cluster: "secretive",
      ...shell(`export DB_PASSWORD=${password}; echo "$DB_PASSWORD" >&2; exit 1`),
    });
    const broken = core("ConfigMap", "secretive-broken", {
      data: { "hosts.yml": `all: {hosts: {node1: {ansible_password: "${password}}}` },
    });
    const spec = {
      cluster: "secretive",
      actionType: "playbook",
      action: "ping.yml",
      hostsConfRef: inSources("secretive-broken"),
    };
    const refused = kubean("ClusterOperation", "secretive-2", spec);
    await site.create(hosts, vars, broken, cluster, failing, refused);
    const statuses = [
      await site.reaches(failing, { status: "Failed" }),
      await site.reaches(refused, { reason: "Invalid" }),
    ];
    const events = await eventually(async () => {
      const all = [...(await site.events(failing)), ...(await site.events(refused))];
      expect(all.filter((event) => event.startsWith("Warning"))).toHaveLength(2);
      return all;
    });
    expect(JSON.stringify([statuses, events, (await site.get(cluster)).status])).not.toContain(password);
  });
}
