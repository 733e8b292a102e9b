// How often the Kubernetes runner asks for pods, counted by a server on loopback that answers when it is told to.
import type { ServerResponse } from "node:http";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { KubernetesApi } from "../../src/platform/kubernetes/api.ts";
import { AwaitedPods } from "../../src/runners/kubernetes/awaited-pods.ts";
import { GATE, type Job, LABELS, type Pod } from "../../src/runners/kubernetes/marks.ts";
import { Objects } from "../../src/runners/kubernetes/objects.ts";
import { serveHttp } from "../support/http.ts";
import { launchOf, logger, numbers } from "./attempts.ts";

const JOB = { name: "job", uid: "job-uid" };

function podOf(id: string): Pod {
  const ownerReferences = [{ apiVersion: "batch/v1", kind: "Job", ...JOB }];
  const labels = { [LABELS.attempt]: id, "batch.kubernetes.io/controller-uid": JOB.uid };
  return {
    metadata: { uid: `pod-of-${id}`, labels, ownerReferences },
    spec: { containers: [], schedulingGates: [{ name: GATE }] },
  };
}

function sendList(response: ServerResponse, items: object[]) {
  response.end(JSON.stringify({ items, metadata: { resourceVersion: "1" } }));
}

/** `onAsked` gets each question about one attempt's pods. `pods` are what a watch starts with. */
async function playKubernetes(
  onAsked: (response: ServerResponse, id: string) => void,
  { pods = [] as Pod[], readJob = (): Job => ({}), onEventsRead = (): unknown => undefined } = {},
) {
  let watch: ServerResponse | undefined;
  const server = await serveHttp((request, response) => {
    const { pathname, searchParams } = new URL(request.url ?? "", server.url);
    const id = searchParams.get("labelSelector")?.split(`${LABELS.attempt}=`)[1];
    if (pathname.endsWith("/events")) onEventsRead();
    if (id) onAsked(response, id);
    else if (searchParams.has("watch")) watch = response;
    else if (pathname.includes("/jobs/")) response.end(JSON.stringify({ metadata: JOB, ...readJob() }));
    else sendList(response, pathname.endsWith("/pods") ? pods : [{ message: "exceeded quota" }]);
  });
  const api = new KubernetesApi({ cluster: { server: server.url }, user: {}, namespace: "a" });
  const objects = new Objects(api, "a", "test");
  const done = new AbortController();
  onTestFinished(() => {
    done.abort();
    api.close();
    server.close();
  });
  let onChange = () => {};
  return {
    objects,
    startWatch: async () => {
      void objects.watchPods(() => onChange(), logger, done.signal);
      await expect.poll(() => watch).toBeDefined();
    },
    /** Returns once the watch has taken the news. */
    announce: (pod: Pod) =>
      new Promise<void>((resolve) => {
        onChange = resolve;
        watch?.write(`${JSON.stringify({ type: "ADDED", object: pod })}\n`);
      }),
  };
}

describe("a Job that has no pod", () => {
  const handle = { ref: launchOf([]).ref, placement: { jobRef: { namespace: "a", ...JOB } } };
  const REFUSED = { kind: "preparing", obstacle: { reason: "Refused", message: "exceeded quota" } };

  const startTime = "2026-01-01T00:00:00Z";

  /** The clock stands still, at 0, until the test moves it. */
  async function awaitPod({ isWatched, job = { status: { startTime } } }: { isWatched: boolean; job?: Job }) {
    const askedAt: number[] = [];
    const listed: string[] = [];
    const readJob = () => {
      askedAt.push(Date.now() / 1000);
      return job;
    };
    const listPods = (response: ServerResponse) => {
      listed.push("pods");
      sendList(response, []);
    };
    const played = await playKubernetes(listPods, { readJob, onEventsRead: () => listed.push("events") });
    vi.setSystemTime(0);
    onTestFinished(() => void vi.useRealTimers());
    if (isWatched) await played.startWatch();
    const awaited = new AwaitedPods(logger);
    const observe = (fresh?: boolean) => awaited.observe(played.objects, handle, fresh);
    return { ...played, askedAt, listed, observe };
  }

  it("is asked about ever less often, down to twice a minute, and its obstacle is remembered in between", async () => {
    const { announce, askedAt, observe } = await awaitPod({ isWatched: true });
    for (let time = 0; time <= 110_000; time += 500) {
      vi.setSystemTime(time);
      // A watch that stays silent is not trusted.
      await announce(podOf("another"));
      expect(await observe()).toEqual(time < 1500 ? { kind: "preparing" } : REFUSED);
    }
    expect(askedAt).toEqual([1.5, 3, 6, 12, 24, 48, 78, 108]);
  });

  it("gets its pod from the watch, with no question and no wait", async () => {
    const { announce, askedAt, observe } = await awaitPod({ isWatched: true });
    expect(await observe()).toEqual({ kind: "preparing" });
    await announce(podOf(handle.ref.id));
    expect([await observe(), askedAt]).toEqual([{ kind: "candidate", instance: `pod-of-${handle.ref.id}` }, []]);
  });

  it.each([
    ["a fresh answer is wanted", { isWatched: true }, true],
    ["no watch could tell of its pod", { isWatched: false }, false],
  ])("is asked about each time when %s", async (_situation, watching, fresh) => {
    const { askedAt, listed, observe } = await awaitPod(watching);
    expect([await observe(fresh), await observe(fresh), askedAt]).toEqual([REFUSED, REFUSED, [0, 0]]);
    expect(listed).toEqual(["pods", "events", "pods", "events"]);
  });

  it.each<[string, Job, object, string[]]>([
    ["its controller has not come to it", { status: {} }, { kind: "preparing" }, []],
    ["its pod is on the way", { status: { startTime, active: 1 } }, { kind: "preparing" }, []],
    ["its controller could make no pod", { status: { startTime } }, REFUSED, ["events"]],
    ["it has failed", { status: { conditions: [{ type: "Failed", status: "True" }] } }, { kind: "absent" }, ["pods"]],
    ["it was replaced", { metadata: { uid: "another" } }, { kind: "absent" }, ["pods"]],
  ])("costs no more lists than it must when %s", async (_situation, job, seen, lists) => {
    const { askedAt, listed, observe } = await awaitPod({ isWatched: true, job });
    await observe();
    vi.setSystemTime(2000);
    expect([await observe(), askedAt, listed]).toEqual([seen, [2], lists]);
  });
});

describe("committed pods", () => {
  it("are asked for four at a time while no watch runs, and the rest come from the watch once it is back", async () => {
    const ids = numbers(20);
    const asked: [ServerResponse, string][] = [];
    const { objects, startWatch } = await playKubernetes((...question) => asked.push(question), {
      pods: ids.map(podOf),
    });
    const find = (id: string) => objects.findPod({ ref: { ...launchOf([]).ref, id }, instance: `pod-of-${id}` });
    const found = Promise.all(ids.map(find));
    await expect.poll(() => asked.length).toBeGreaterThanOrEqual(4);

    await startWatch();
    // What the watch knows does not wait behind the questions.
    expect(await find("20")).toEqual(podOf("20"));
    expect(asked.map(([, id]) => id).toSorted()).toEqual(["1", "2", "3", "4"]);
    for (const [response, id] of asked) sendList(response, [podOf(id)]);
    expect([await found, asked.length]).toEqual([ids.map(podOf), 4]);
  });
});
