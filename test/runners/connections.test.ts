import type { ServerResponse } from "node:http";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { KubernetesApi } from "../../src/platform/kubernetes/api.ts";
import { Silence, Unreachable } from "../../src/platform/kubernetes/errors.ts";
import { Mirror } from "../../src/platform/kubernetes/mirror.ts";
import { CONTAINER, type Pod } from "../../src/runners/kubernetes/marks.ts";
import { createKubernetesRunner } from "../../src/runners/kubernetes/runner.ts";
import type { Runner } from "../../src/runners/runner.ts";
import { folderOf } from "../support/folder.ts";
import { serveHttp } from "../support/http.ts";
import { launchOf, logger, NONCE, readLog } from "./attempts.ts";

type Reply = (response: ServerResponse) => void;

function json(body: object, status = 200): Reply {
  return (response) => response.writeHead(status).end(`${JSON.stringify(body)}\n`);
}

const silence: Reply = () => undefined;
const reset: Reply = (response) => response.destroy();

/** Gives the replies in order, and then is silent. */
async function serve(replies: Reply[], user = {}): Promise<KubernetesApi> {
  const server = await serveHttp((_, response) => (replies.shift() ?? silence)(response));
  const cluster = { server: server.url, "insecure-skip-tls-verify": true };
  const config = {
    "current-context": "fake",
    clusters: [{ name: "fake", cluster }],
    users: [{ name: "fake", user }],
    contexts: [{ name: "fake", context: { cluster: "fake", user: "fake" } }],
  };
  const KUBECONFIG = join(folderOf({ config: JSON.stringify(config) }), "config");
  const api = await KubernetesApi.fromEnvironment({ KUBECONFIG });
  onTestFinished(() => {
    api.close();
    server.close();
  });
  return api;
}

function listOf(...items: object[]): Reply {
  return json({ items, metadata: { resourceVersion: "1" } });
}

describe("KubernetesApi", () => {
  it("says what to do when there is no kubeconfig", async () => {
    await expect(KubernetesApi.fromEnvironment({ HOME: folderOf() })).rejects.toThrow("set KUBECONFIG");
  });

  it("does not quote a kubeconfig that it cannot parse", async () => {
    const KUBECONFIG = join(folderOf({ broken: "token: hunter2\n  : [" }), "broken");
    await expect(KubernetesApi.fromEnvironment({ KUBECONFIG })).rejects.toThrow(/not valid\.$/);
  });

  it("logs in with the token that a kubeconfig's program prints", async () => {
    const exec = { command: "echo", args: [JSON.stringify({ status: { token: "printed" } })] };
    const api = await serve([(response) => json({ sent: response.req.headers.authorization })(response)], { exec });
    expect(await api.request({ path: "/x" })).toEqual({ sent: "Bearer printed" });
  });

  it("tries again after a 429, and after an idle connection is closed", async () => {
    const api = await serve([json({}, 429), reset, json({ done: true })]);
    expect(await api.request({ path: "/x" })).toEqual({ done: true });
  });

  it("gives up on a silent server, and on a silent stream", async () => {
    const api = await serve([silence, (response) => response.write("a")]);
    await expect(api.request({ path: "/x", timeoutMs: 200 })).rejects.toThrow(Silence);
    const stream = api.stream({ path: "/x", timeoutMs: 200 });
    await expect(stream.next().then(() => stream.next())).rejects.toThrow(Silence);
  });

  it("takes a cut connection for an outage that may pass, whatever its path says", async () => {
    const api = await serve([reset, reset]);
    const error = await api
      .request({ path: "/apis/cert-manager.io/v1/certificates" })
      .catch((thrown: unknown) => thrown);
    expect(error).toBeInstanceOf(Unreachable);
    expect(error).toMatchObject({ isLasting: false });
  });

  it.each(["DEPTH_ZERO_SELF_SIGNED_CERT", "UNABLE_TO_VERIFY_LEAF_SIGNATURE", "AddressNotAllowed"])(
    "does not expect %s to pass",
    (code) => {
      expect(new Unreachable("", { cause: Object.assign(new Error(), { code }) }).isLasting).toBe(true);
    },
  );

  it("withholds a refusal's words about a Secret", async () => {
    const api = await serve([json({ message: 'admission webhook "policy" denied the request: hunter2' }, 400)]);
    const error = await api.request({ method: "POST", path: "/api/v1/namespaces/a/secrets", body: {} }).catch(String);
    expect(error).toContain("policy");
    expect(error).not.toContain("hunter2");
  });
});

describe("Mirror", () => {
  const item = (uid: string): Pod => ({ metadata: { uid, resourceVersion: "1" } });

  it.each<[string, Reply]>([
    ["a 500", json({}, 500)],
    ["a 410", json({ type: "ERROR", object: { code: 410 } })],
    ["a cut", (response) => response.write('{"type":', () => response.destroy())],
    ["silence", silence],
  ])("finds what changed during %s, and is not trusted meanwhile", async (_, fault) => {
    let meanwhile: unknown = "not asked";
    const relist: Reply = (response) => {
      meanwhile = mirror.get("all");
      listOf(item("kept"), item("new"))(response);
    };
    const api = await serve([listOf(item("kept"), item("gone")), fault, relist]);
    const told: unknown[] = [];
    const onChange = (pod: Pod, isGone: boolean): void => void told.push(`${isGone ? "-" : "+"}${pod.metadata?.uid}`);
    const keyOf = (): string => "all";
    const mirror = new Mirror({ api, path: "/pods", labelSelector: "", logger, keyOf, onChange, watchSeconds: 0.1 });
    const done = new AbortController();
    const running = mirror.run(done.signal);
    await expect.poll(() => told).toEqual(["+kept", "+gone", "-gone", "+new"]);
    done.abort();
    await running;
    expect(meanwhile).toBeUndefined();
  });
});

describe("the Kubernetes runner on a bad connection", () => {
  const { ref } = launchOf([]);
  const handle = { ref, instance: "uid" };
  const podWith = (state: object): Reply =>
    listOf({ metadata: { name: "pod", uid: "uid" }, status: { containerStatuses: [{ name: CONTAINER, state }] } });
  const running = podWith({ running: {} });
  const exited = podWith({ terminated: { exitCode: 0 } });
  const at = (second: number, text: string): string => `2026-01-01T01:00:0${second}.5+01:00 ${text}\n`;
  const HEAD = at(0, `::clusterops:${NONCE}:begin::`) + at(1, "same") + at(1, "same");
  const WHOLE = HEAD + at(1, "same") + at(2, "last").trimEnd();

  function text(body: string): Reply {
    return (response) => response.end(body);
  }

  async function runnerOn(replies: Reply[]): Promise<Runner> {
    const pod = { nodeSelector: {}, tolerations: [], imagePullSecrets: [], labels: {}, annotations: {} };
    const settings = { namespace: "a", installation: "test", stopGraceSeconds: 1, jobTtlSeconds: 1, pod, logger };
    return createKubernetesRunner({ api: await serve(replies), ...settings });
  }

  it("gives each line once when the stream is cut within a line", async () => {
    const cut: Reply = (response) => response.write(HEAD + at(1, "sa").trimEnd(), () => response.destroy());
    const runner = await runnerOn([running, cut, exited, text(WHOLE), exited, text(WHOLE)]);
    expect(await readLog(runner, handle)).toMatchObject({ lines: ["same", "same", "same", "last"], hasGap: false });
  });

  it("does not take a response that ends early for the log's end", async () => {
    const runner = await runnerOn([exited, text(HEAD), exited, text(WHOLE), exited, text(WHOLE)]);
    expect((await readLog(runner, handle)).lines).toHaveLength(4);
  });

  it("ends with a gap when the kubelet has dropped the log", async () => {
    const runner = await runnerOn([running, text(HEAD), exited, text("unable to retrieve container logs for x")]);
    expect(await readLog(runner, handle)).toMatchObject({ lines: ["same", "same"], hasGap: true });
  });

  it("does not end the log while the kubelet cannot be reached", async () => {
    const runner = await runnerOn(Array.from({ length: 5 }, () => [exited, json({ message: "down" }, 500)]).flat());
    await expect(readLog(runner, handle)).rejects.toThrow("down");
  });

  it("makes no observation of an error", async () => {
    await expect((await runnerOn([json({}, 503)])).observe(handle)).rejects.toThrow("503");
  });

  it("adopts a Job whose creation was not answered", async () => {
    const launch = launchOf(["true"]);
    const volumes = [{ name: "inputs", projected: { sources: [{ secret: { name: "inputs" } }] } }];
    const podIsAllowed = json({});
    const metadata = { uid: "job", labels: { "clusterops.io/installation": "test" } };
    const runner = await runnerOn([
      podIsAllowed,
      reset,
      json({ metadata, spec: { template: { spec: { volumes } } } }),
      json({}),
    ]);
    expect((await runner.prepare(launch)).jobRef?.uid).toBe("job");
  });
});
