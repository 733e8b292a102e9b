import { once } from "node:events";
import { createServer, type IncomingMessage, request, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { describe, expect, it, onTestFinished } from "vitest";
import { ApiError, Client, type ClientOptions, ConnectionError } from "../../src/client/index.ts";
import { Workbench } from "./workbench.ts";

const bench = new Workbench();

/** Spoils one answer of the service, which has already done what was asked. */
type Mishap = (answer: IncomingMessage, response: ServerResponse) => void;

const cut: Mishap = (_answer, response) => response.destroy();
const busy: Mishap = (_answer, response) => response.writeHead(503).end("<html>Try later</html>");
const pass: Mishap = (answer, response) => answer.pipe(response.writeHead(answer.statusCode ?? 0, answer.headers));

function cutAfter(bytes: number): Mishap {
  return (answer, response) => {
    response.writeHead(200, answer.headers);
    let left = bytes;
    answer.on("data", (chunk: Buffer) => {
      if (left > 0)
        response.write(chunk.subarray(0, left), left <= chunk.length ? () => response.destroy() : undefined);
      left -= chunk.length;
    });
  };
}

/** A client whose requests meet the mishaps in turn, and then none. */
async function clientWith(mishaps: Mishap[], options: Partial<ClientOptions> = {}): Promise<Client> {
  const { url, token } = bench.service;
  const proxy = createServer((asked, response) => {
    const { method, headers } = asked;
    const sent = request(url + asked.url, { method, headers }, (answer) => (mishaps.shift() ?? pass)(answer, response));
    asked.pipe(sent.on("error", () => response.destroy()));
    response.on("close", () => sent.destroy());
  }).listen(0, "127.0.0.1");
  await once(proxy, "listening");
  onTestFinished(() => proxy.close().closeAllConnections());
  return new Client({ url: `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`, token, ...options });
}

describe("a collection", () => {
  it("creates, replaces, patches, lists and deletes", async () => {
    const { configMaps } = bench.service.client.inNamespace("team");
    const created = await configMaps.create("metadata: {name: notes}\ndata: {a: one}");
    await configMaps.replace("notes", { ...created, data: { a: "two" } });
    await expect(configMaps.replace("notes", created)).rejects.toMatchObject({ status: 409 });
    await configMaps.patch("notes", { data: { b: "three" } });
    await configMaps.patch("notes", [{ op: "move", from: "/data/a", path: "/data/c" }]);
    expect(await configMaps.list()).toMatchObject({ totalItems: 1, items: [{ data: { b: "three", c: "two" } }] });
    await configMaps.delete("notes");
    await expect(configMaps.get("notes")).rejects.toBeInstanceOf(ApiError);
  });

  it("throws a refusal with its faults", async () => {
    const refused = bench.service.client.clusters.create({ metadata: { name: "Not Valid" } });
    await expect(refused).rejects.toMatchObject({ status: 422, code: "Invalid", errors: [{ path: "metadata.name" }] });
  });

  it("never lets a name lead to another path", async () => {
    for (const name of ["", ".", ".."]) await expect(bench.service.client.secrets.delete(name)).rejects.toThrow("name");
  });

  it("starts a watch over when its version is not kept", async () => {
    const { clusters } = bench.service.client.inNamespace("expired");
    await clusters.create({ metadata: { name: "there" } });
    const events = clusters.watch({ resourceVersion: "999999999" });
    expect((await events.next()).value).toMatchObject({ type: "ADDED", object: { metadata: { name: "there" } } });
    await events.return(undefined);
  });
});

describe("on a bad connection", () => {
  it("submits once, though the answers are lost", async () => {
    const [cluster, client] = [await bench.cluster(), await clientWith([cut, busy])];
    await client.operations.submit({ spec: { cluster, actionType: "shell", action: "true" } }, { force: true });
    expect((await client.operations.list({ fieldSelector: `spec.cluster=${cluster}` })).totalItems).toBe(1);
  });

  it("does not repeat what could act twice", async () => {
    await bench.finished("failing", "false");
    await expect((await clientWith([cut])).operations.retry("failing")).rejects.toBeInstanceOf(ConnectionError);
  });

  it("gives up in the end", async () => {
    const client = await clientWith(Array<Mishap>(100).fill(busy), { reconnectMs: 300 });
    await expect(client.clusters.list()).rejects.toMatchObject({ status: 503 });
  });

  it("resumes a log that is cut within a line or a character", async () => {
    await bench.finished("accents", "for n in $(seq 200); do echo ééééé $n; done");
    const { operations } = await clientWith([cutAfter(101), cutAfter(3), cut, cutAfter(500)]);
    const options = { follow: true, tail: 150 };
    expect(await operations.log("accents", options)).toBe(
      await bench.service.client.operations.log("accents", options),
    );
  });

  it("tells of each resource once, though the watch is cut while it opens", async () => {
    const { clusters } = bench.service.client.inNamespace("cut");
    const [first] = await Promise.all(["a", "b", "c"].map((name) => clusters.create({ metadata: { name } })));
    const client = await clientWith([cutAfter(JSON.stringify(first).length + 100)], { namespace: "cut" });
    const seen: string[] = [];
    for await (const { object } of client.clusters.watch()) if (seen.push(object.metadata.name) === 3) break;
    expect(seen.toSorted()).toEqual(["a", "b", "c"]);
  });

  it("ends a wait with the signal's reason", async () => {
    await bench.submit("endless", bench.gate().script);
    const waiting = bench.service.client.operations.wait("endless", { signal: AbortSignal.timeout(50) });
    await expect(waiting).rejects.toMatchObject({ name: "TimeoutError" });
  });
});
