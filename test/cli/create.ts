import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { describe, expect, it } from "vitest";
import { configMapContents, readDataFiles } from "../../src/cli/commands/create.ts";
import { folderOf } from "../support/folder.ts";
import type { Workbench } from "./workbench.ts";

export function create(bench: Workbench): void {
  describe("create", () => {
    it("stores a folder as a ConfigMap, and replaces it only when told to", async () => {
      const archive = gzipSync("a chart");
      const folder = folderOf({ "a.sh": "echo a\n", "web.tgz": archive, ".a.sh.swp": "x", "roles/b.yml": "b: 1\n" });
      const { configMaps } = bench.service.client;
      expect((await bench.cli("create configmap files --from-file", folder)).stdout).toBe("configmap/files created\n");
      const { data, binaryData } = await configMaps.get("files");
      expect([data, binaryData]).toEqual([{ "a.sh": "echo a\n" }, { "web.tgz": archive.toString("base64") }]);

      const only = `chart.tgz=${join(folder, "web.tgz")}`;
      expect(await bench.cli("create cm files --from-file", only)).toMatchObject({
        code: 1,
        stderr: "error: configmap/files already exists. To replace it, add --replace.\n",
      });
      expect((await bench.cli("create cm files --replace --from-file", only)).stdout).toBe(
        "configmap/files configured\n",
      );
      expect((await bench.cli("describe cm files")).stdout).toMatch(/ago\)\nBinary keys: +chart.tgz\n$/);
    });

    it("stores a Secret from stdin in a namespace, for a step to use, and never prints it", async () => {
      const words = "-n team create secret login --from-file ssh-privatekey=- -o json".split(" ");
      const { stdout } = await bench.service.cli(words, { input: "key-of-the-team\n" });
      expect(JSON.parse(stdout).data).toEqual({ "ssh-privatekey": "********" });
      const { clusters, operations } = bench.service.client.inNamespace("team");
      await clusters.create({ metadata: { name: "edge" }, spec: { sshAuthRef: { name: "login" } } });
      const copy = join(bench.folder, "copy");
      const action = `cp "$AUTH_DIR/ssh-privatekey" ${copy}`;
      await operations.create({ metadata: { name: "use" }, spec: { cluster: "edge", actionType: "shell", action } });
      await operations.wait("use");
      expect(readFileSync(copy, "utf8")).toBe("key-of-the-team\n");
    });

    it.each([
      ["CRLF and a byte-order mark", Buffer.from("\uFEFFa: ä\r\nb: 2\r\n")],
      ["UTF-16", Buffer.from("\uFEFFa: ä\r\nb: 2", "utf16le")],
    ])("reads a playbook that was saved with %s", async (_how, bytes) => {
      const files = await readDataFiles([folderOf({ "site.yml": bytes })]);
      expect(configMapContents(files)).toEqual({ data: { "site.yml": "a: ä\nb: 2\n" } });
    });

    it.each([
      [["DIR/none"], "none: there is no such file or folder."],
      [["DIR/one/a.yml", "DIR/two"], 'both give the key "a.yml"'],
      [["key=DIR/one"], 'Leave out "key="'],
      [["DIR"], "holds no file"],
      [["-"], "KEY=- for stdin"],
      [["a=-", "b=-"], "Only one key can come from stdin."],
      [["DIR/latin"], "b.yml:2: The text is neither UTF-8 nor UTF-16."],
    ])("refuses --from-file %j", async (sources, message) => {
      const folder = folderOf({ "one/a.yml": "", "two/a.yml": "", "latin/b.yml": Buffer.from("a:\n ä", "latin1") });
      const read = readDataFiles(sources.map((source) => source.replace("DIR", folder))).then(configMapContents);
      await expect(read).rejects.toThrow(message);
    });
  });

  describe("patch", () => {
    it("edits any kind, and stores nothing in a dry run", async () => {
      const name = await bench.cluster();
      const patch = "{metadata: {labels: {tier: edge}}, spec: {paused: true}}";
      const dry = await bench.cli(`patch cluster ${name} --dry-run -p`, patch);
      expect(dry.stdout).toBe(`cluster/${name} patched (dry run)\n`);
      expect((await bench.service.client.clusters.get(name)).spec.paused).toBeUndefined();
      expect((await bench.cli(`patch cluster/${name} -p`, patch)).stdout).toBe(`cluster/${name} patched\n`);
      expect((await bench.cli(`get cluster ${name} --show-labels`)).stdout).toMatch(
        /LABELS\n\S+ +Paused .* tier=edge\n$/,
      );
      expect((await bench.cli("patch cluster -p {}")).stderr).toBe("error: Name one cluster to patch.\n");
    });
  });
}
