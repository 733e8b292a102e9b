import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { eventually } from "../../support/beacon.ts";
import { type Rig, shell, startRig } from "../../support/rig.ts";
import { hasTestbed, kubectl } from "../../support/testbed.ts";

describe.skipIf(!hasTestbed).concurrent("a cluster's pod settings, in a namespace that enforces restricted", () => {
  const NOBODY = { securityContext: { runAsUser: 65534 } };
  let rig: Rig;
  const here = (...args: string[]) => kubectl(["-n", rig.namespace, ...args]);

  beforeAll(async () => {
    rig = await startRig("kubernetes");
    await Promise.all([
      kubectl(["label", "namespace", rig.namespace, "pod-security.kubernetes.io/enforce=restricted"]),
      here("create", "serviceaccount", "site"),
      here("create", "configmap", "site", "--from-literal=motd=mounted"),
      rig.apply({ kind: "Secret", metadata: { name: "site" }, stringData: { login: "hunter-three" } }),
    ]);
    await eventually(() => expect(here("run", "a", "--image=a", "--dry-run=server")).rejects.toThrow("PodSecurity"));
  });
  afterAll(async () => {
    await rig.stop();
    await kubectl(["delete", "priorityclass", rig.namespace, "--ignore-not-found"]);
  });

  test("a user who is not root leaves artifacts, and those that it can read are kept even if one is locked", async () => {
    await rig.cluster("files", { pod: NOBODY });
    const action = 'cd "$ARTIFACTS_DIR"; id -u | tee user >locked; chmod 0 locked';
    expect(await rig.run("files", { cluster: "files", actionType: "shell", action })).toMatchObject({
      reason: "ArtifactsNotKept",
      message: "Its artifacts could not be kept. The step's user cannot read locked.",
    });
    expect(await rig.artifacts("files")).toMatchObject([{ path: "user", isComplete: false }]);
    expect(String(await rig.download("files", "user"))).toBe("65534\n");
  });

  test("a pod that no node takes is mended by an edit and a retry, and gets all that its cluster gives", async () => {
    const requiring = (name: string) => ({
      nodeAffinity: {
        requiredDuringSchedulingIgnoredDuringExecution: {
          nodeSelectorTerms: [{ matchFields: [{ key: "metadata.name", operator: "In", values: [name] }] }],
        },
      },
    });
    const awkward = "a 'b' \"c\" $(id) $HOME é\nsecond\n";
    const pod = {
      ...NOBODY,
      affinity: requiring("elsewhere"),
      serviceAccountName: "site",
      env: [
        { name: "AWKWARD", value: awkward },
        { name: "SITE_TOKEN", value: "hunter-two" },
        { name: "SITE", valueFrom: { secretKeyRef: { name: "site", key: "login" } } },
      ],
      // Its name is that of one of our own volumes.
      volumes: [{ name: "inputs", configMap: { name: "site" } }],
      volumeMounts: [{ name: "inputs", mountPath: "/mnt/site" }],
    };
    await rig.cluster("placed", { pod });
    const script = `printf '%s|' "$AWKWARD" "$SITE_TOKEN" "$SITE" "$(wc -c <<<"$SITE")" "$(id -u)" "$(cat /mnt/site/motd)"
      test -s /var/run/secrets/kubernetes.io/serviceaccount/token && echo`;
    await rig.submit("placed", { cluster: "placed", ...shell(script) });
    await rig.reaches("placed", { phase: "Starting", reason: "Unschedulable" });
    await rig.patch("/clusters/placed", { spec: { pod: { affinity: requiring("testbed") } } });
    await rig.cancel("placed");
    await rig.ended("placed");
    await rig.retry("placed");
    expect(await rig.ended("placed")).toMatchObject({ phase: "Succeeded", attempt: 2 });
    expect(await rig.output("placed")).toBe(`${awkward}|********|********|13|65534|mounted|\n`);
    expect(await here("get", "jobs,pods", "-l", "clusterName=placed", "-o", "json")).not.toMatch(/hunter|second\\n/);
  });

  test("a pod waits for its priority class to exist, and then has its priority", async () => {
    await rig.cluster("urgent", { pod: { ...NOBODY, priorityClassName: rig.namespace } });
    await rig.submit("urgent", { cluster: "urgent", ...shell(rig.beacon.step("urgent")) });
    await rig.reaches("urgent", { reason: "Refused", message: expect.stringContaining("no PriorityClass") });
    // The testbed is shared, so this class must evict nothing.
    await kubectl(["create", "priorityclass", rig.namespace, "--value=7", "--preemption-policy=Never"]);
    await rig.beacon.arrival("urgent");
    expect(await here("get", "pods", "-l", "clusterName=urgent", "-o", "jsonpath={.items[*].spec.priority}")).toBe("7");
    rig.beacon.answer("urgent", 0);
    expect(await rig.ended("urgent")).toMatchObject({ phase: "Succeeded", attempt: 1 });
  });

  test("an image whose user is not stated is confined, and one that is root fails with the remedy", async () => {
    await rig.cluster("root");
    expect(await rig.run("root", { cluster: "root", ...shell("id") })).toMatchObject({
      phase: "Failed",
      reason: "RootImage",
      message: expect.stringMatching(/testbed.local\/base:1 runs as root.*runAsUser/),
      steps: [{ phase: "Skipped" }],
    });
  });

  test("a pod that is stated to be root is refused with the cause", async () => {
    await rig.cluster("stated", { pod: { securityContext: { runAsUser: 0 } } });
    await rig.submit("stated", { cluster: "stated", ...shell("id") });
    await rig.reaches("stated", {
      reason: "Refused",
      message: expect.stringMatching(/only images that do not run as root.*violates PodSecurity/),
    });
    await rig.cancel("stated");
  });
});
