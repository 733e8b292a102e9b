import { once } from "node:events";
import { readFileSync } from "node:fs";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { join } from "node:path";
import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { KubernetesApi } from "../../src/platform/kubernetes/api.ts";
import { HEARTBEAT, HeartbeatFilter } from "../../src/runners/kubernetes/heartbeats.ts";
import { createKubernetesRunner } from "../../src/runners/kubernetes/runner.ts";
import { eventually } from "../support/beacon.ts";
import { folderOf } from "../support/folder.ts";
import { SEEDED, textFrom } from "../support/properties.ts";
import { createNamespace, deleteNamespace, hasTestbed, kubectl, testbedEnv } from "../support/testbed.ts";
import { begin, LINGER, launchOf, logger, withoutMarkers } from "./attempts.ts";

const STAMP = "2027-01-01T02:03:04.123456789Z ";
const BEAT = STAMP + HEARTBEAT;

function filtered(log: string, cuts: number[]) {
  const [bytes, filter] = [Buffer.from(log), new HeartbeatFilter()];
  const ends = [...cuts.map((cut) => cut % (bytes.length + 1)).sort((a, b) => a - b), bytes.length];
  return Buffer.concat([...ends.map((end, at) => filter.push(bytes.subarray(ends[at - 1] ?? 0, end))), filter.end()]);
}

test("a log reads as it would without its heartbeats, wherever they fall and however it arrives", () => {
  const part = fc.record({ text: textFrom("a :é", 1, 90), beats: fc.nat(2) });
  const line = fc.record({ before: fc.nat(2), parts: fc.array(part, { minLength: 1, maxLength: 3 }) });
  // The kubelet stamps whatever follows a line's end, and the first heartbeat continues the line that it interrupts.
  const interruption = (beats: number) => (beats ? HEARTBEAT + BEAT.repeat(beats - 1) + STAMP : "");
  const property = fc.property(fc.array(line, { maxLength: 5 }), fc.nat(2), fc.array(fc.nat()), (lines, last, cuts) => {
    const sent = lines.map(({ before, parts }) => {
      const text = parts.map(({ text, beats }, at) => (at > 0 ? interruption(beats) : "") + text).join("");
      return `${BEAT.repeat(before)}${STAMP}${text}\n`;
    });
    const clean = lines.map(({ parts }) => `${STAMP}${parts.map(({ text }) => text).join("")}\n`);
    expect(filtered(sent.join("") + BEAT.repeat(last), cuts).toString()).toBe(clean.join(""));
  });
  fc.assert(property, SEEDED);
});

test("a finished line is not held back", () => {
  expect(new HeartbeatFilter().push(Buffer.from(`${BEAT}${STAMP}a\n${BEAT}`)).toString()).toBe(`${STAMP}a\n`);
});

/** A way to the testbed's API server, whose open connections can go silent as they do behind a firewall that forgot them. */
async function openRelay() {
  const kubeconfig = readFileSync(testbedEnv.KUBECONFIG, "utf8");
  const [given = "", host = "", port] = /server: "https:\/\/([\d.]+):(\d+)"/.exec(kubeconfig) ?? [];
  const sockets: Socket[] = [];
  const server = createServer((near) => {
    const far = connect(Number(port), host);
    for (const socket of [near, far]) sockets.push(socket.on("error", () => undefined));
    near.pipe(far).pipe(near);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const relayed = `server: "https://127.0.0.1:${(server.address() as AddressInfo).port}", tls-server-name: kubernetes.default.svc`;
  const api = await KubernetesApi.fromEnvironment({
    KUBECONFIG: join(folderOf({ config: kubeconfig.replace(given, relayed) }), "config"),
  });
  onTestFinished(() => {
    api.close();
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return { api, silence: () => sockets.map((socket) => socket.unpipe()) };
}

test.skipIf(!hasTestbed)(
  "a quiet step keeps its log's connection, and one that dies silently is replaced",
  async () => {
    const [{ api, silence }, namespace] = await Promise.all([openRelay(), createNamespace()]);
    const done = new AbortController();
    onTestFinished(() => {
      done.abort();
      return deleteNamespace(namespace);
    });
    const pod = { nodeSelector: {}, tolerations: [], imagePullSecrets: [], labels: {}, annotations: {} };
    const settings = { installation: "test", stopGraceSeconds: 3, jobTtlSeconds: 600, logger };
    const runner = createKubernetesRunner({ api, namespace, pod, ...settings });
    const handle = await begin(runner, launchOf([`trap 'echo woken' USR1; echo $$; ${LINGER}`]));
    const stream = vi.spyOn(api, "stream");
    const lines: string[] = [];
    const follow = async () => {
      for await (const output of runner.output(handle, "", done.signal))
        lines.push(...withoutMarkers(output.lines.map(({ text }) => text)));
    };
    void follow().catch(() => undefined);
    await eventually(() => expect(lines).toContain("ready"));
    const follows = () => stream.mock.calls.filter(([{ query }]) => query?.follow).length;
    const [name, before] = [(await kubectl(["-n", namespace, "get", "pods", "-o", "name"])).trim(), follows()];

    // By the second heartbeat the step has been quiet for longer than a connection may be.
    const heartbeats = async () => (await kubectl(["-n", namespace, "logs", name])).split(HEARTBEAT).length - 1;
    await vi.waitFor(async () => expect(await heartbeats()).toBeGreaterThan(1), { timeout: 90_000, interval: 3000 });
    expect(follows()).toBe(before);

    silence();
    await kubectl(["-n", namespace, "exec", name, "--", "kill", "-USR1", lines[0] ?? ""]);
    await eventually(() => expect(lines.slice(1)).toEqual(["ready", "woken"]));
    expect(follows()).toBe(before + 1);
  },
);
