// A real admission webhook injects real sidecars, as a service mesh does.
import { once } from "node:events";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { eventually } from "../../support/beacon.ts";
import { loopbackCertificate } from "../../support/certificates.ts";
import { BASE_IMAGE, type Rig, shell, startRig } from "../../support/rig.ts";
import { hasTestbed, kubectl, listIn } from "../../support/testbed.ts";

const THIS_MACHINE = "10.77.0.1";
const FOR_EVER = "trap exit TERM; sleep 3600 & wait";

describe.skipIf(!hasTestbed)("an injected sidecar", () => {
  const tls = loopbackCertificate(THIS_MACHINE);
  const proxy = (script: string, more = {}) => ({
    name: "proxy",
    image: BASE_IMAGE,
    command: ["bash", "-c", script],
    ...more,
  });
  let rig: Rig;

  /** By the pod's cluster. Only the last heeds the label that opts out. */
  function patchFor(labels: Record<string, string>) {
    const classic = [{ op: "add", path: "/spec/containers/0", value: proxy(FOR_EVER) }];
    const startupProbe = { exec: { command: ["test", "-e", "/tmp/up"] }, periodSeconds: 1, failureThreshold: 600 };
    const native = () =>
      proxy(`${rig.beacon.step("proxy")}; touch /tmp/up; ${FOR_EVER}`, { restartPolicy: "Always", startupProbe });
    if (labels.clusterName === "native") return [{ op: "add", path: "/spec/initContainers", value: [native()] }];
    return labels.clusterName === "classic" || labels["sidecar.istio.io/inject"] !== "false" ? classic : [];
  }

  const injector = createServer(tls, (request, response) => void inject(request, response));
  async function inject(request, response) {
    const { request: asked, ...review } = (await json(request)) as {
      request: { uid: string; object: { metadata: { labels: Record<string, string> } } };
    };
    const patch = btoa(JSON.stringify(patchFor(asked.object.metadata.labels ?? {})));
    response.setHeader("content-type", "application/json");
    response.end(
      JSON.stringify({ ...review, response: { uid: asked.uid, allowed: true, patchType: "JSONPatch", patch } }),
    );
  }
  const here = (...args: string[]) => kubectl(["-n", rig.namespace, ...args]);
  const podOf = async (cluster: string) => (await listIn(rig.namespace, "pods", `clusterName=${cluster}`))[0];

  beforeAll(async () => {
    rig = await startRig("kubernetes");
    await once(injector.listen(0, THIS_MACHINE), "listening");
    const webhook = {
      name: "sidecars.example.com",
      admissionReviewVersions: ["v1"],
      sideEffects: "None",
      clientConfig: {
        url: `https://${THIS_MACHINE}:${(injector.address() as AddressInfo).port}`,
        caBundle: btoa(tls.cert),
      },
      namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": rig.namespace } },
      rules: [{ apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["pods"] }],
    };
    const head = { apiVersion: "admissionregistration.k8s.io/v1", kind: "MutatingWebhookConfiguration" };
    await kubectl(
      ["apply", "-f", "-"],
      JSON.stringify({ ...head, metadata: { name: rig.namespace }, webhooks: [webhook] }),
    );
    await eventually(async () =>
      expect(await here("run", "probe", "--image", BASE_IMAGE, "--dry-run=server", "-o", "json")).toContain('"proxy"'),
    );
    await Promise.all(["classic", "native", "polite"].map((name) => rig.cluster(name)));
  });
  afterAll(async () => {
    await kubectl(["delete", "mutatingwebhookconfiguration", rig.namespace, "--ignore-not-found"]);
    injector.close();
    await rig.stop();
  });

  test.concurrent("is declined, and so is an autoscaler's eviction", async () => {
    expect(await rig.run("polite", { cluster: "polite", ...shell("true") })).toMatchObject({ phase: "Succeeded" });
    expect(await podOf("polite")).toMatchObject({
      metadata: { annotations: { "karpenter.sh/do-not-disrupt": "true", "linkerd.io/inject": "disabled" } },
      spec: { containers: [{ name: "installer" }] },
    });
  });

  test.concurrent("that runs for ever does not outlive the operation", async () => {
    await rig.submit("classic", { cluster: "classic", ...shell(`${rig.beacon.step("classic")}; echo ours`) });
    await rig.beacon.arrival("classic");
    expect((await podOf("classic")).spec.containers).toHaveLength(2);
    rig.beacon.answer("classic", 0);
    expect(await rig.ended("classic")).toMatchObject({ phase: "Succeeded" });
    expect(await rig.output("classic")).toBe("ours\n");
    await eventually(async () => expect(await rig.leftovers("classic")).toEqual([]));
  });

  test.concurrent("that crashes and is restarted does not free the lane", async () => {
    rig.beacon.answer("proxy", 1);
    await rig.submit("native", { cluster: "native", ...shell(rig.beacon.step("native")) });
    await eventually(async () => expect((await podOf("native")).status.initContainerStatuses[0].restartCount).toBe(1));
    expect(await rig.status("native")).toMatchObject({ phase: "Starting" });
    rig.beacon.answer("proxy", 0);
    rig.beacon.answer("native", 0);
    expect(await rig.ended("native")).toMatchObject({ phase: "Succeeded", attempt: 1 });
    await eventually(async () => expect((await podOf("native")).status.phase).toBe("Succeeded"));
  });
});
