import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { eventually } from "../../support/beacon.ts";
import { type Rig, shell, startRig } from "../../support/rig.ts";
import { hasTestbed, headOfLog, kubectl, listIn } from "../../support/testbed.ts";

describe.skipIf(!hasTestbed)("what Kubernetes can do to an attempt", () => {
  let rig: Rig;
  beforeAll(async () => {
    rig = await startRig("kubernetes", [
      "--image-pull-grace-seconds=5",
      "--pod-node-selector=kubernetes.io/hostname=testbed",
      "--pod-labels=team=platform",
      '--pod-annotations={"example.com/note": "a, b"}',
      '--pod-tolerations=[{"key": "edge", "operator": "Exists"}]',
      "--pod-image-pull-secrets=registry",
    ]);
  });
  afterAll(() => rig.stop());

  const here = (...args: string[]) => kubectl(["-n", rig.namespace, ...args]);
  const podOf = async (name: string) =>
    (await listIn(rig.namespace, "pods", `job-name=${(await rig.status(name)).jobRef.name}`))[0];
  const submit = async (name: string, spec: object) => {
    await rig.cluster(name);
    await rig.submit(name, { cluster: name, ...spec });
  };
  const hold = async (name: string, before = "") => {
    await submit(name, {
      ...shell(before + rig.beacon.step(name)),
      failureHook: [shell(rig.beacon.step(`${name}-hook`))],
    });
    await rig.beacon.arrival(name);
    return (await podOf(name)).metadata.name;
  };

  describe.concurrent("side by side", () => {
    test("the pod has the operation's resources and the service's settings, and no token", async () => {
      await submit("shaped", {
        ...shell("test ! -e /var/run/secrets/kubernetes.io"),
        resources: { limits: { memory: "64Mi", cpu: 0.5 } },
      });
      expect((await rig.ended("shaped")).phase).toBe("Succeeded");
      const pod = await podOf("shaped");
      expect(pod).toMatchObject({
        metadata: { labels: { team: "platform", clusterName: "shaped" }, annotations: { "example.com/note": "a, b" } },
        spec: {
          nodeSelector: { "kubernetes.io/hostname": "testbed" },
          imagePullSecrets: [{ name: "registry" }],
          containers: [{ resources: { limits: { memory: "64Mi", cpu: "500m" } } }],
        },
      });
      expect(pod.spec.tolerations).toContainEqual({ key: "edge", operator: "Exists" });
      await eventually(async () => expect((await podOf("shaped")).metadata.finalizers).toBeUndefined());
    });

    test("a container that runs out of memory is OutOfMemory, with its log up to then", async () => {
      await submit("hungry", {
        ...shell("echo before; python3 -c 'x = b\"x\" * (1 << 30)'"),
        resources: { limits: { memory: "48Mi" } },
      });
      expect(await rig.ended("hungry")).toMatchObject({
        phase: "Failed",
        reason: "OutOfMemory",
        steps: [{ phase: "Failed" }],
      });
      expect(await rig.output("hungry")).toMatch(/^before\n/);
    });

    test("an image that cannot be pulled shows at once, and fails after a short grace", async () => {
      await submit("imageless", { ...shell("true"), image: "testbed.local/missing:1" });
      const seen = new Set<string>();
      const { status } = await rig.service.client.operations.wait("imageless", {
        onChange: (now) => seen.add(`${now.status.phase} ${now.status.reason}`),
      });
      expect(seen).toContain("Starting ImagePullFailed");
      expect(status).toMatchObject({
        phase: "Failed",
        reason: "ImagePullFailed",
        message: expect.stringContaining("missing:1"),
      });
      await eventually(async () => expect(await rig.leftovers("imageless")).toEqual([]));
    });

    test("a cancel while the pod cannot be scheduled leaves no Job and no pod", async () => {
      await submit("huge", { ...shell("true"), resources: { requests: { cpu: 1000 } } });
      await rig.reaches("huge", {
        phase: "Starting",
        reason: "Unschedulable",
        message: expect.stringContaining("cpu"),
      });
      await rig.cancel("huge");
      expect(await rig.ended("huge")).toMatchObject({ phase: "Cancelled", steps: [{ phase: "Skipped" }] });
      await eventually(async () => expect(await rig.leftovers("huge")).toEqual([]));
    });

    test("a Job that Kubernetes refuses fails with the refusal, and frees the lane", async () => {
      await submit("absurd", {
        ...shell("true"),
        resources: { requests: { memory: "2Gi" }, limits: { memory: "1Gi" } },
      });
      expect(await rig.ended("absurd")).toMatchObject({
        phase: "Failed",
        reason: "Refused",
        message: expect.stringContaining("memory"),
      });
      expect((await rig.run("sane", { cluster: "absurd", ...shell("true") })).phase).toBe("Succeeded");
    });

    test.each([
      [
        "evicted",
        (pod: string) =>
          kubectl(
            ["create", "--raw", `/api/v1/namespaces/${rig.namespace}/pods/${pod}/eviction`, "-f", "-"],
            JSON.stringify({ apiVersion: "policy/v1", kind: "Eviction", metadata: { name: pod } }),
          ),
      ],
      ["force-deleted", (pod: string) => here("delete", "pod", pod, "--force", "--grace-period=0", "--wait=false")],
      ["jobless", (pod: string) => here("delete", "job", pod.replace(/-\w+$/, ""), "--wait=false")],
    ])("a pod that is %s ends Disrupted, and nothing runs again", async (name, disrupt) => {
      await disrupt(await hold(name));
      expect(await rig.ended(name)).toMatchObject({ phase: "Failed", reason: "Disrupted", attempt: 1 });
      expect([rig.beacon.seen(name), rig.beacon.held(name)]).toEqual([[name], []]);
    });

    test("a pod that vanishes is Lost, and holds its lane until a person resolves it", async () => {
      const pod = await hold("vanished", "trap '' TERM; ");
      await rig.submit("next", { cluster: "vanished", ...shell("true") });
      expect((await rig.call("POST", "/operations/vanished/resolve", { body: { outcome: "Failed" } })).body.code).toBe(
        "NotLost",
      );
      await here("patch", "pod", pod, "--type=merge", "-p", '{"metadata": {"finalizers": null}}');
      await here("delete", "pod", pod, "--force", "--grace-period=0", "--wait=false");
      await rig.reaches("vanished", { phase: "Lost", reason: "PodMissing" });
      expect((await rig.cancel("vanished")).status.phase).toBe("Lost");
      expect((await rig.call("POST", "/operations/vanished/retry")).body.detail).toContain("Resolve it first");
      await eventually(() => expect(rig.beacon.held("vanished")).toEqual([]));
      expect(await rig.status("next")).toMatchObject({ phase: "Queued", reason: "WaitingForLane" });

      const resolved = await rig.service.cli([
        "resolve",
        "vanished",
        "--outcome",
        "Failed",
        "--comment",
        "checked the hosts",
      ]);
      expect(resolved.code, resolved.stderr).toBe(0);
      expect(await rig.status("vanished")).toMatchObject({
        phase: "Failed",
        reason: "Resolved",
        message: expect.stringContaining("checked the hosts"),
      });
      expect((await rig.ended("next")).phase).toBe("Succeeded");
      await eventually(async () => expect(await rig.leftovers("vanished")).toEqual([]));
    });
  });

  test("a pod that quota refuses shows the refusal, and starts once there is room", async () => {
    await here("create", "quota", "none", "--hard=pods=0");
    await eventually(async () =>
      expect(await here("get", "quota", "none", "-o", "jsonpath={.status.hard.pods}")).toBe("0"),
    );
    await submit("quota", shell("true"));
    await rig.reaches("quota", {
      phase: "Starting",
      reason: "Refused",
      message: expect.stringContaining("exceeded quota"),
    });
    await here("delete", "quota", "none");
    expect((await rig.ended("quota")).phase).toBe("Succeeded");
  });

  test("a log that rotates while no worker reads it has each line once, or a marked gap", async () => {
    const { beacon } = rig;
    const lines = (from: number, to: number) => `seq -f '%0200.0f' ${from} ${to}`;
    await submit(
      "rotated",
      shell(
        [
          lines(1, 10),
          beacon.step("rotated-1"),
          lines(11, 70_000),
          beacon.step("rotated-2"),
          lines(70_001, 70_010),
        ].join("\n"),
      ),
    );
    await eventually(async () => expect(await rig.output("rotated")).toMatch(/010\n$/));
    const pod = (await podOf("rotated")).metadata.name;
    await rig.service.halt("SIGKILL");
    beacon.answer("rotated-1", 0);
    await beacon.arrival("rotated-2");
    await eventually(async () => expect(await headOfLog(rig.namespace, pod, 2000)).not.toContain(":begin::"));

    await rig.service.resume();
    beacon.answer("rotated-2", 0);
    expect((await rig.ended("rotated")).phase).toBe("Succeeded");
    const log = await rig.log("rotated", "?follow=true");
    expect(log).toMatch(/0010\n\[clusterops\] some output is missing here/);
    const numbers = (log.match(/^\d+$/gm) ?? []).map(Number);
    expect(numbers.filter((number, index) => number <= (numbers[index - 1] ?? 0))).toEqual([]);
    expect(numbers.at(-1)).toBe(70_010);
  });
});

describe.skipIf(!hasTestbed)("an operation with no usable image", () => {
  let rig: Rig;
  beforeAll(async () => {
    rig = await startRig("kubernetes", ["--default-image", ""]);
    await rig.cluster("edge");
  });
  afterAll(() => rig.stop());

  test.each([undefined, "spray-job:<TAG>"])("%s is a 422, and makes no Job", async (image) => {
    const { body } = await rig.call("POST", "/operations", {
      body: { spec: { cluster: "edge", image, ...shell("true") } },
    });
    expect(body).toMatchObject({ status: 422, errors: [{ path: "spec.image" }] });
    expect(await rig.leftovers("edge")).toEqual([]);
  });
});
