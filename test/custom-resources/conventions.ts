import { expect, test } from "vitest";
import { parse } from "yaml";
import { inventoryOf, ONE_NODE } from "../fleet/changes/stand-in.ts";
import { eventually } from "../support/beacon.ts";
import { sharedFolderOf, writeFiles } from "../support/folder.ts";
import { blockWith, ROOT } from "../support/manual.ts";
import { MAIN } from "../support/process.ts";
import { shell } from "../support/rig.ts";
import { testbedEnv } from "../support/testbed.ts";
import { runBash } from "../system/docs/bash.ts";
import { core, inSources, kubean, kubeanCluster, own, type Site, TEAM } from "./site.ts";

const TIME = expect.stringMatching(/^\d{4}-[\d-]+T[\d:]+Z$/);

export function describeConventions(site: Site) {
  const cwd = sharedFolderOf();

  test("the manual's example runs", async () => {
    const block = (mark: string) => blockWith("docs/custom-resources.md", mark);
    const { url, token } = site.rig.service;
    const env = { KUBECONFIG: site.plane.kubeconfigPath, PATH: testbedEnv.PATH, CLUSTEROPS_TOKEN: token };
    writeFiles(cwd, { "edge-1.yml": block("kind: ClusterOperation") });
    const script = [
      `set -e; clusterops() { "${process.execPath}" "${MAIN}" "$@"; }`,
      block("apply -f edge-1.yml"),
      block("annotate"),
      "kubectl create namespace argocd; kubectl -n argocd create configmap argocd-cm",
      `cd "${ROOT}"; ${block("argocd-cm")}`,
    ];
    const { code, output } = await runBash(script.join("\n"), { cwd, url, env });
    expect(code, output).toBe(0);
    expect(output).toMatch(
      /clusteroperation.clusterops.io\/greet +edge-1 .* Succeeded.*greeting.*hello.*argocd-cm patched/s,
    );
  });

  test("kubean's manifests run, and show what kubean's would", async () => {
    const { beacon } = site.rig;
    const [hosts, vars, cluster] = kubeanCluster("plain");
    // As a program in Go sends it, and with a field of old manifests.
    const unset = {
      extraArgs: "",
      resources: {},
      preHook: null,
      hostsConfRef: { name: "", namespace: "" },
      backoffLimit: 0,
    };
    const action = `cat "$CONF_DIR/group_vars.yml"\n${beacon.step("plain")}`;
    const operation = kubean("ClusterOperation", "plain-install", {
      cluster: "plain",
      image: "spray-job:1",
      ...shell(action),
      ...unset,
    });
    await site.apply([hosts, vars, cluster, operation]);
    await beacon.arrival("plain");
    const running = await site.has(operation, {
      status: { status: "Running" },
      metadata: { labels: { clusterName: "plain" } },
    });
    expect(running.metadata.labels).toEqual({ clusterName: "plain" });
    expect(await site.conditions(operation)).toMatchObject({
      Ready: expect.stringMatching(/^False/),
      Reconciling: expect.stringMatching(/^True/),
    });

    beacon.answer("plain", 0);
    await site.wait(operation, "jsonpath={.status.status}=Succeeded");
    await site.wait(operation, "condition=Ready");
    const { digest } = await site.rig.status("plain-install");
    const { status } = await site.has(operation, { metadata: { labels: { hasCompleted: "done" } } });
    expect(status).toMatchObject({ digest, startTime: TIME, endTime: TIME, hasModified: false, observedGeneration: 1 });
    expect(await site.rig.output("plain-install")).toContain("colour: blue");
    const { startTime, endTime } = status;
    await site.reaches(cluster, {
      conditions: [{ clusterOps: "plain-install", status: "Succeeded", startTime, endTime }],
    });
    await eventually(async () => expect(await site.events(operation)).toContain("Normal Succeeded: It is Succeeded."));

    // kubean's names lead to kubean's kinds, though ours have the same.
    const table = await site.plane.kubectl(["get", "cluster/plain", "clusteroperations/plain-install"]);
    expect(table).toMatch(/cluster\.kubean\.io\/plain +Idle +True +Accepted/);
    expect(table).toMatch(/CLUSTER +ACTION +PHASE +READY.*\n.*plain-install +plain +cat .* Succeeded +True/);
  });

  test("an operation may come before its cluster, its ConfigMaps and the operation that it follows", async () => {
    const [hosts, vars, cluster] = kubeanCluster("late");
    const hook = shell("hook.sh", { actionSource: "configmap", actionSourceRef: inSources("late-hook") });
    const [first, second, third] = [{}, {}, { preHook: [hook], after: ["late-4"] }].map((more, index) =>
      kubean("ClusterOperation", `late-${3 - index}`, { cluster: "late", ...shell("true"), ...more }),
    );
    await site.create(first, second, third);
    await site.reaches(third, {
      phase: "Pending",
      reason: "Missing",
      message: expect.stringContaining('Cluster "default/late"'),
    });
    expect((await site.get(third)).status.status).toBeUndefined();
    await site.create(cluster);
    await site.reaches(cluster, { reason: "Missing", message: expect.stringContaining("late-hosts") });
    expect(await site.conditions(cluster)).toMatchObject({ Ready: "False Missing", Reconciling: "True Missing" });

    await site.create(hosts, vars);
    await site.reaches(second, { status: "Succeeded" });
    // They ran in the order of their creation, and not of their names.
    const [one, two] = await Promise.all([site.rig.status("late-3"), site.rig.status("late-2")]);
    expect(Date.parse(one.endTime)).toBeLessThanOrEqual(Date.parse(two.startTime));
    await site.create(core("ConfigMap", "late-hook", { data: { "hook.sh": "true" } }));
    await site.create(kubean("ClusterOperation", "late-4", { cluster: "late", ...shell("true") }));
    await site.reaches(third, { status: "Succeeded" });
    await site.reaches(cluster, { reason: "Accepted" });
  });

  test("a playbook gets the variables that are applied just after it", async () => {
    const [hosts, vars, cluster] = kubeanCluster("sorted", { hosts: inventoryOf("sorted", ONE_NODE) });
    await site.create(hosts, vars, cluster);
    await site.reaches(cluster, { reason: "Accepted" });
    const spec = {
      cluster: "sorted",
      actionType: "playbook",
      action: "ping.yml",
      postHook: [shell('cat "$CONF_DIR/group_vars.yml"')],
    };
    const operation = kubean("ClusterOperation", "sorted", spec);
    await site.create(operation);
    await site.patch(vars, { data: { "group_vars.yml": "colour: green" } });
    await site.reaches(operation, { status: "Succeeded" });
    expect(await site.rig.output("sorted")).toContain("colour: green");
  });

  test("a refusal and a finding show with their codes, and go when they are mended", async () => {
    const cluster = own("Cluster", "picky", {
      inventory: inventoryOf("picky"),
      maintenance: { timezone: "Mars/Olympus" },
    });
    const spec = { cluster: "picky", actionType: "playbook", action: "ping.yml", extraArgs: "--limit w1,w2" };
    const operation = own("ClusterOperation", "picky", spec);
    await site.create(cluster, operation);
    await site.reaches(cluster, {
      reason: "Invalid",
      errors: [{ path: "spec.maintenance.timezone" }],
      observedGeneration: 1,
    });
    expect(await site.conditions(cluster)).toEqual({
      Accepted: "False Invalid",
      Ready: "False Invalid",
      Stalled: "True Invalid",
    });
    await site.reaches(operation, { phase: "Pending", reason: "ClusterNotAccepted" });

    await site.patch(cluster, { spec: { maintenance: null } });
    await site.reaches(operation, { phase: "Pending", reason: "LimitUnknown", errors: [{ code: "LimitUnknown" }] });
    await eventually(async () =>
      expect(await site.events(operation)).toContainEqual(expect.stringMatching(/^Warning LimitUnknown: .*w2/)),
    );
    await site.patch(cluster, { spec: { inventory: inventoryOf("picky", { workers: ["w1", "w2"] }) } });
    expect((await site.reaches(operation, { phase: "Succeeded" })).errors).toBeUndefined();
    await site.reaches(cluster, { reason: "Accepted", observedGeneration: 3 });
  });

  test("kubectl explains the kinds, refuses an unknown field, and sees no difference after a server-side apply", async () => {
    const { kubectl } = site.plane;
    expect(await kubectl(["explain", "clusterchanges.spec.via"])).toContain("The versions to pass through");
    await expect(site.apply([own("Cluster", "typo", { pasued: true })])).rejects.toThrow(
      /unknown field "(spec.)?pasued"/,
    );
    const vars = { nothing: null, nested: { list: [1, "two", null] } };
    const manifests = [
      own("Cluster", "applied", { vars }),
      own("ClusterOperation", "applied", { cluster: "applied", ...shell("true") }),
    ];
    await site.apply(manifests, "--server-side");
    await site.reaches(manifests[1], { phase: "Succeeded" });
    expect((await site.inTeam("GET", "/clusters/applied")).body.spec).toEqual({ vars });
    const list = JSON.stringify({ apiVersion: "v1", kind: "List", items: manifests });
    expect(await kubectl(["diff", "--server-side", "-f", "-"], list)).toBe("");
    expect(
      await kubectl(["-n", TEAM, "get", "fcl/applied", "clusteroperations.clusterops.io/applied", "-o", "name"]),
    ).toBe("cluster.clusterops.io/applied\nclusteroperation.clusterops.io/applied\n");
  });

  test("a fleet with its roll-out, automation and notifier is applied in any order, and pruned", async () => {
    const [labels, operation] = [{ fleet: "git" }, shell("true")];
    const rollout = own("Rollout", "git", { clusterSelector: "fleet=git", operation, waves: [1, "100%"] });
    const automation = own("Automation", "git", {
      eventSources: [{ name: "yearly", calendar: { interval: "8760h" } }],
      templates: [{ name: "ping", operation: { cluster: "git-1", ...operation } }],
      triggers: [{ eventSource: "yearly", template: "ping" }],
    });
    const notifier = own("Notifier", "git", {
      type: "slack",
      secretRef: { name: "slack" },
      events: ["*"],
      labelSelector: "never",
    });
    const offer = own("LocalArtifactSet", "git", { items: [] });
    const clusters = ["git-1", "git-2"].map((name) => own("Cluster", name, {}, { labels }));
    await site.create(rollout, automation, notifier, offer, ...clusters);
    await site.wait(rollout, "condition=Succeeded");
    await site.reaches(rollout, { counts: { total: 2, succeeded: 2 } });
    await site.wait(automation, "condition=Ready");
    await site.reaches(automation, { owner: { user: "automations.clusterops.io/team-a/git", via: "customResource" } });
    await site.reaches(notifier, { phase: "Untried", reason: "Accepted" });
    await site.reaches(offer, { reason: "Accepted" });

    for (const manifest of [rollout, automation, notifier, offer]) await site.remove(manifest);
    for (const plural of ["automations", "notifiers", "localartifactsets"])
      await eventually(async () => expect((await site.inTeam("GET", `/${plural}/git`)).status).toBe(404));
    await site.create(rollout);
    await site.reaches(rollout, { phase: "Succeeded" });
    expect((await site.inTeam("GET", "/operations?fieldSelector=spec.cluster=git-2")).body.totalItems).toBe(1);
  });

  test("a change installs a cluster, whose kubeconfig goes to a Secret, and an edit of its version upgrades it", async () => {
    const world = site.rig.world("led");
    const [hosts, vars, cluster] = kubeanCluster("led", {
      hosts: inventoryOf("led", ONE_NODE),
      vars: "kube_version: 1.33.2",
    });
    await site.create(hosts, vars, { ...cluster, spec: { ...cluster.spec, follow: true } });
    await site.has(
      cluster,
      { status: { reason: "Converged", version: "v1.33.2" }, spec: { kubeconfRef: inSources("led-kubeconf") } },
      280_000,
    );
    const secret = await site.get(core("Secret", "led-kubeconf", {}));
    expect(atob(secret.data.config)).toBe(await site.rig.service.client.clusters.kubeconfig("led"));
    await expect(site.get(core("ConfigMap", "led-kubeconf", {}))).rejects.toThrow("not found");
    expect((await site.rig.service.client.clusters.get("led")).spec.kubeconfRef).toBeUndefined();

    const data = { "group_vars.yml": "kube_version: 1.33.7" };
    const files = [hosts, { ...vars, data }, { ...cluster, spec: { ...cluster.spec, follow: true } }];
    const [same, edited, planned] = (await site.rig.call("POST", "/apply?dryRun=true", { body: files })).body.items;
    expect([same.outcome, planned.outcome]).toEqual(["unchanged", "unchanged"]);
    expect(edited.diff).toMatchObject([
      { patch: expect.stringContaining("-kube_version: 1.33.2\n+kube_version: 1.33.7") },
    ]);
    expect(planned.nextChanges).toMatchObject([{ startsByItself: true, plan: { kubeVersion: "1.33.7" } }]);

    await site.patch(vars, { data });
    await site.reaches(cluster, { reason: "Changing" });
    await site.reaches(cluster, { reason: "Converged", version: "v1.33.7" }, 280_000);
    expect(world.work()).toEqual(["cluster.yml cp1 1.33.2", "upgrade-cluster.yml cp1 1.33.7"]);

    await site.remove(cluster);
    await eventually(async () =>
      expect((await site.rig.service.client.clusters.get("led")).spec.follow).toBeUndefined(),
    );
    expect(world.work()).toHaveLength(2);
  });

  test("a kubeconfig's Secret goes when it is forgotten, and one of the user's is never overwritten", async () => {
    const text = site.plane.kubeconfig();
    const reporting = (name: string, cluster: string, data: object) => {
      const postHook = [shell(`python3 "$CLUSTEROPS_INPUTS/report.py" kubeconfig <<<'${JSON.stringify(data)}'`)];
      return kubean("ClusterOperation", name, { cluster, actionType: "playbook", action: "ping.yml", postHook });
    };
    const specOf = (name: string) => ({ inventory: inventoryOf(name, ONE_NODE) });
    const [kept, keptSecret] = [kubean("Cluster", "kept", specOf("kept")), core("Secret", "kept-kubeconf", {})];
    const users = kubean("Cluster", "users", { ...specOf("users"), kubeconfRef: inSources("users-kubeconf") });
    const usersSecret = core("Secret", "users-kubeconf", { stringData: { config: `# mine\n${text}` } });
    await site.create(
      kept,
      users,
      usersSecret,
      reporting("kept-1", "kept", { text }),
      reporting("users-1", "users", { text }),
    );
    await site.has(kept, { spec: { kubeconfRef: inSources("kept-kubeconf") } });
    expect(atob((await site.get(keptSecret)).data.config)).toBe(text);
    await site.reaches(users, { kubeconfig: { operation: "users-1" }, reason: "Accepted" });
    expect(atob((await site.get(usersSecret)).data.config)).toContain("# mine");

    await site.create(reporting("kept-2", "kept", { text: null }));
    await eventually(() => expect(site.get(keptSecret)).rejects.toThrow("not found"));
    expect((await site.get(kept)).spec.kubeconfRef).toBeUndefined();
  });

  test("what a precheck found goes to the ConfigMap that kubean's users read", async () => {
    const [hosts, vars, cluster] = kubeanCluster("checked", { hosts: inventoryOf("checked", ONE_NODE) });
    const found = [
      { name: "cp1", os: "Debian 12", kernel: "6.1.0-28-amd64", arch: "x86_64", hasDocker: false, problems: [] },
    ];
    const postHook = [shell(`python3 "$CLUSTEROPS_INPUTS/report.py" precheck <<<'${JSON.stringify(found)}'`)];
    const operation = kubean("ClusterOperation", "checked", {
      cluster: "checked",
      actionType: "playbook",
      action: "ping.yml",
      postHook,
    });
    await site.create(hosts, vars, cluster, operation);
    await site.has(cluster, {
      spec: { preCheckRef: inSources("checked-precheck-result") },
      status: { observedGeneration: 2 },
    });
    const { data } = await site.get(core("ConfigMap", "checked-precheck-result", {}));
    expect(parse(data.kubean_data_temp_cache)).toEqual({
      cp1: {
        ping_connection: "True",
        os_type: { NAME: "Debian", VERSION_ID: "12" },
        existing_docker: "False",
        os_kernel_version_output: "6.1.0-28-amd64",
        os_kernel_version: "6.1.0",
        architecture: "x86_64",
      },
    });
  });
}
