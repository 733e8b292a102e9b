import { once } from "node:events";
import { readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer, type IncomingMessage, request, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { addArtifact } from "../../src/cli/operation-flags.ts";
import { placeIn, saveFile } from "../../src/cli/save-file.ts";
import { ApiError, Client, type ClientOptions, ConnectionError, IntegrityError } from "../../src/client/index.ts";
import { folderOf } from "../support/folder.ts";
import type { Workbench } from "./workbench.ts";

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

export function client(bench: Workbench): void {
  /** The address of a proxy whose requests meet the mishaps in turn, and then none. */
  async function proxyWith(mishaps: Mishap[]): Promise<string> {
    const { url } = bench.service;
    const proxy = createServer((asked, response) => {
      const { method, headers } = asked;
      const sent = request(url + asked.url, { method, headers }, (answer) =>
        (mishaps.shift() ?? pass)(answer, response),
      );
      asked.pipe(sent.on("error", () => response.destroy()));
      response.on("close", () => sent.destroy());
    }).listen(0, "127.0.0.1");
    await once(proxy, "listening");
    onTestFinished(() => proxy.close().closeAllConnections());
    return `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`;
  }

  async function clientWith(mishaps: Mishap[], options: Partial<ClientOptions> = {}): Promise<Client> {
    return new Client({ url: await proxyWith(mishaps), token: bench.service.token, ...options });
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
      await expect(refused).rejects.toMatchObject({
        status: 422,
        code: "Invalid",
        errors: [{ path: "metadata.name" }],
      });
    });

    it("never lets a name lead to another path", async () => {
      for (const name of ["", ".", ".."])
        await expect(bench.service.client.secrets.delete(name)).rejects.toThrow("name");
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

  describe("artifacts", () => {
    const ODD = "a b/ü?#%=.txt";
    const altered: Mishap = (answer, response) => response.writeHead(200, answer.headers).end("x".repeat(300_000));
    const stalled: Mishap = (answer, response) => response.writeHead(200, answer.headers).write("x");
    const unannounced: Mishap = (_answer, response) => response.end("<html>Sign in</html>");
    let cluster: string;
    beforeAll(async () => {
      const leave = `cd "$ARTIFACTS_DIR"; mkdir 'a b'; printf '\\377odd' >'${ODD}'; head -c 300000 /dev/zero >large.db`;
      cluster = (await bench.finished("backup", leave)).spec.cluster;
    });

    it.each([
      ["cut short", cutAfter(1000), ConnectionError],
      ["altered", altered, IntegrityError],
      ["sent with no hash", unannounced, IntegrityError],
    ])("a download that is %s throws, and leaves the earlier file", async (_, mishap, error) => {
      const folder = folderOf({ "large.db": "earlier" });
      const chunks = (await clientWith([mishap])).operations.streamArtifact("backup", "large.db");
      await expect(saveFile(join(folder, "large.db"), chunks, { force: true })).rejects.toThrow(error);
      expect([readdirSync(folder), readFileSync(join(folder, "large.db"), "utf8")]).toEqual([["large.db"], "earlier"]);
    });

    it("a file that appears during a download is not replaced", async () => {
      const path = join(folderOf(), "taken");
      const saving = saveFile(path, bench.service.client.operations.streamArtifact("backup", ODD), {});
      writeFileSync(path, "theirs");
      await expect(saving).rejects.toThrow("--force");
      expect(readFileSync(path, "utf8")).toBe("theirs");
    });

    it("an interrupted download leaves nothing", async () => {
      const folder = folderOf();
      const download = bench.launch(
        `artifacts backup large.db --dir ${folder} --url ${await proxyWith([pass, stalled])}`,
      );
      await expect.poll(() => readdirSync(folder), { timeout: 60_000 }).toEqual([expect.stringMatching(/^\.partial-/)]);
      download.child.kill("SIGINT");
      await download.code;
      expect([download.child.signalCode, readdirSync(folder)]).toEqual(["SIGINT", []]);
    });

    it.each(["../a", "/a", "a/../../b", "..\\a", "a//b", "", "a\0", "link/a"])("the path %j gets no place", (path) => {
      const folder = folderOf();
      symlinkSync(folderOf(), join(folder, "link"));
      expect(() => placeIn(folder, path)).toThrow(/names no file within a folder|is a link/);
    });

    it("are listed, and downloaded privately and never over a file unasked", async () => {
      expect((await bench.cli("artifacts backup")).stdout).toMatch(
        /^PATH .*\na b\/ü\S+ +4 B +yes .*\nlarge.db +293 KiB /,
      );
      expect((await bench.cli(`artifacts -c ${cluster} --name .db -o name`)).stdout).toBe("backup@1/large.db\n");
      expect((await bench.cli("artifacts backup@1/large.db")).stdout).toBe("\0".repeat(300_000));
      expect((await bench.cli("artifacts backup large.bd")).stderr).toContain('Did you mean "large.db"?');

      const folder = folderOf({ "large.db": "earlier" });
      const refused = await bench.cli(`artifacts backup --dir ${folder}`);
      expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining("large.db exists. Add --force") });
      expect(readdirSync(folder)).toEqual(["large.db"]);
      expect(await bench.cli(`artifacts backup --dir ${folder} --force`)).toMatchObject({ code: 0, stderr: "" });
      expect(readFileSync(join(folder, ODD), "latin1")).toBe("\xffodd");
      expect(statSync(join(folder, "large.db"))).toMatchObject({ size: 300_000, mode: 0o100600 });
    });

    it.each([
      ["a/b/c=d@1", { operation: "a", path: "b/c=d@1" }],
      ["new.db=a.b@2/c", { operation: "a.b", attempt: 2, path: "c", as: "new.db" }],
    ])("--artifact reads %s", (text, entry) => {
      expect(addArtifact(text)).toEqual([entry]);
    });

    it("are planned as inputs, announced when kept, and deleted", async () => {
      const flags = [
        `-c${cluster}`,
        "--artifact",
        `given=backup/${ODD}`,
        "--shell",
        'cp "$INPUTS_DIR"/* "$ARTIFACTS_DIR"',
      ];
      expect((await bench.cli("plan", ...flags)).stdout).toContain(
        `Inputs:\n    $INPUTS_DIR/given: backup@1/${ODD} (4 B)`,
      );
      const advice = "1 file (4 B). To download: clusterops artifacts copy --dir copy";
      expect((await bench.cli("run --name copy --follow", ...flags)).stdout).toContain(`copy: Kept ${advice}`);
      expect((await bench.cli("describe op copy")).stdout).toContain(advice);
      expect((await bench.cli("delete artifacts copy")).stdout).toBe("operation/copy: 1 file (4 B) deleted\n");
      expect(await bench.service.client.operations.artifacts("copy")).toEqual([]);
    });
  });
}
