import { beforeAll, expect, onTestFinished, test } from "vitest";
import { type Rig, shell } from "../support/rig.ts";

export function watches(current: () => Rig): void {
  let rig: Rig;
  beforeAll(() => {
    rig = current();
  });

  async function watch(path: string, headers = {}) {
    const stop = new AbortController();
    onTestFinished(() => stop.abort());
    const response = await fetch(`${rig.service.url}/api/v1${path}`, {
      headers: { authorization: `Bearer ${rig.service.token}`, ...headers },
      signal: stop.signal,
    });
    let text = "";
    const ended = (async () => {
      for await (const chunk of response.body?.pipeThrough(new TextDecoderStream()) ?? []) text += chunk;
    })().catch(() => undefined);
    const events = () =>
      text
        .split("\n")
        .slice(0, -1)
        .map((line) => JSON.parse(line));
    const changes = () => events().filter(({ type }) => type !== "BOOKMARK");
    return {
      response,
      ended,
      text: () => text,
      events,
      changes,
      brief: () => changes().map(({ type, object }) => `${type} ${object.metadata.name}`),
    };
  }

  test("a watch of one operation shows each phase in order, and ends after the last", async () => {
    await rig.cluster("phases", { paused: true });
    await rig.submit("phases", { cluster: "phases", ...shell(rig.beacon.step("phases")) });
    const one = await watch("/operations/phases?watch=true");
    const cluster = await watch("/clusters/phases?watch=true");
    await rig.patch("/clusters/phases", { spec: { paused: false } });
    await rig.reaches("phases", { phase: "Running" });
    rig.beacon.answer("phases", 0);
    await one.ended;
    const phases = one.changes().map(({ object }) => object.status.phase);
    expect(phases.filter((phase, index) => phase !== phases[index - 1])).toEqual([
      "Queued",
      "Starting",
      "Running",
      "Succeeded",
    ]);
    await expect
      .poll(() => cluster.changes().at(-1).object.status)
      .toMatchObject({ phase: "Idle", lastSuccess: { name: "phases" } });

    const resumed = await watch(
      `/operations/phases?watch=true&resourceVersion=${one.changes().at(-1).object.metadata.resourceVersion}`,
    );
    await resumed.ended;
    expect(resumed.brief()).toEqual(["MODIFIED phases"]);
  });

  test("a watch of a list follows its selector, and resumes from a version with nothing missed", async () => {
    const label = (name: string, team: string) =>
      rig.apply({ kind: "ConfigMap", metadata: { name, labels: { team } } });
    await label("before", "a");
    const { resourceVersion } = (await rig.call("GET", "/configmaps")).body;
    const live = await watch("/configmaps?watch=true&labelSelector=team=a");
    await expect.poll(live.brief).toEqual(["ADDED before"]);
    await label("moves", "b");
    await label("moves", "a");
    await rig.patch("/configmaps/moves", { data: { large: "x".repeat(100_000) } });
    await label("before", "b");
    await rig.call("DELETE", "/configmaps/moves");
    const expected = ["ADDED moves", "MODIFIED moves", "DELETED before", "DELETED moves"];
    await expect.poll(live.brief).toEqual(["ADDED before", ...expected]);
    await expect
      .poll((await watch(`/configmaps?watch=true&labelSelector=team=a&resourceVersion=${resourceVersion}`)).brief)
      .toEqual(expected);
  });

  test("server-sent events carry an id to resume from", async () => {
    const { resourceVersion } = (await rig.call("GET", "/secrets")).body;
    await rig.apply({ kind: "Secret", metadata: { name: "sent" }, stringData: { a: "hunter22" } });
    const events = await watch("/secrets?watch=true", {
      accept: "text/event-stream",
      "last-event-id": resourceVersion,
    });
    expect(events.response.headers.get("content-type")).toContain("text/event-stream");
    await expect.poll(events.text).toMatch(/^id: \d+\ndata: \{"type":"ADDED".*"data":\{"a":"\*{8}"\}\}\}\n\n/);
  });

  test("a quiet watch sends heartbeats", async () => {
    const quiet = await watch("/namespaces/quiet/clusters?watch=true");
    await expect
      .poll(quiet.events)
      .toEqual([{ type: "BOOKMARK", object: { metadata: { resourceVersion: expect.stringMatching(/^\d+$/) } } }]);
  });
}
