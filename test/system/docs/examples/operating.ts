import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { loopbackCertificate } from "../../../support/certificates.ts";
import { makeDataFolder, removeDataFolder } from "../../../support/data-folder.ts";
import { folderOf } from "../../../support/folder.ts";
import { openInProcess } from "../../../support/in-process.ts";
import { hasAnsible, hasOpenssl, hasSeaweed } from "../../../support/needs.ts";
import { shell } from "../../../support/rig.ts";
import { S3_KEYS, startSeaweed } from "../../../support/seaweed.ts";
import { startService } from "../../../support/service.ts";
import { hasTestbed } from "../../../support/testbed.ts";
import type { Example } from "../example.ts";
import { namespaceForTest, serve, swap } from "../site.ts";

/** For a command that would otherwise read the data of the site's service. */
function emptyDataFolder() {
  const folder = makeDataFolder();
  onTestFinished(() => removeDataFolder(folder));
  return { CLUSTEROPS_DATA_DIR: folder };
}

export const operating: Example[] = [
  {
    page: "docs/operating.md",
    marks: ["clusterops doctor"],
    needs: hasTestbed,
    async run(site, command) {
      const env = { CLUSTEROPS_JOB_NAMESPACE: await namespaceForTest() };
      expect(await site.sh(command, { env })).toMatch(/ok +Kubernetes.*Errors: 0/s);
    },
  },
  {
    page: "docs/operating.md",
    marks: ["--tls-cert"],
    needs: hasOpenssl,
    async run(site, block) {
      const { key, cert } = loopbackCertificate();
      const cwd = folderOf({ "tls.crt": cert, "tls.key": key, "ca.crt": cert });
      const [command = "", client = ""] = block.split("\n");
      const { url, token } = await serve(swap(command, { "0.0.0.0": "127.0.0.1", " tls.": ` ${cwd}/tls.` }));
      const printed = await site.sh(swap(client, { "https://ops.example:8080": url }), { cwd, env: { TOKEN: token } });
      expect(printed).toMatch(/No clusters/i);
    },
  },
  {
    page: "docs/operating.md",
    marks: ["clusterops backup", "resume add-node4"],
    async run(site, backingUp, resuming) {
      const service = await serve();
      const names = ["add-node4", "reset-edge-2"];
      await service.client.apply(
        names.flatMap((name) => [
          { kind: "Cluster", metadata: { name }, spec: { paused: true } },
          { kind: "ClusterOperation", metadata: { name }, spec: shell("true", { cluster: name }) },
        ]),
      );
      const cwd = folderOf();
      await site.sh(backingUp, { cwd, service });
      await service.halt();
      await site.sh('mv "$CLUSTEROPS_DATA_DIR/redis" old-redis; clusterops restore clusterops.backup', {
        cwd,
        service,
      });
      await service.resume();
      expect(await site.sh(resuming, { service })).toMatch(/reset-edge-2 .*Restored/);
      await service.client.clusters.patch("add-node4", { spec: { paused: false } });
      const ended = await Promise.all(names.map((name) => service.client.operations.wait(name)));
      expect(ended.map(({ status }) => status.phase)).toEqual(["Succeeded", "Cancelled"]);
    },
  },
  {
    page: "docs/format.md",
    marks: ["The data has format"],
    async run(_site, message) {
      const dataDir = emptyDataFolder().CLUSTEROPS_DATA_DIR;
      const { engine, shutdown } = await openInProcess({ dataDir });
      await engine.store.redis.incr("{clusterops}:format").finally(() => shutdown.run());
      await expect(startService({ dataDir })).rejects.toThrow(message.trim());
    },
  },
  {
    page: "docs/export.md",
    marks: ["clusterops export", "frozen-inputs/"],
    needs: hasAnsible,
    async run(site, commands, listing) {
      await site.localEdge();
      await site.apply({ kind: "Secret", metadata: { name: "edge-1-ssh" }, stringData: { passphrase: "letmein" } });
      const postHook = [{ actionType: "shell", action: 'echo kept >"$ARTIFACTS_DIR/report"' }];
      await site.run("install", { cluster: "edge-1", actionType: "playbook", action: "cluster.yml", postHook });
      const [exporting = "", importing = ""] = commands.split("\n");
      const cwd = folderOf({ "old-data/encryption-key": readFileSync(join(site.service.dataDir, "encryption-key")) });
      const [service] = await Promise.all([serve(), site.sh(exporting, { cwd })]);
      const files = readdirSync(join(cwd, "fleet"), { recursive: true, encoding: "utf8" })
        .filter((path) => statSync(join(cwd, "fleet", path)).isFile())
        .map((path) => path.replace(/\/\w+\.sealed/, "/9f2c….sealed").replace(/-1-\w{10}\//, "-1-3f2a…/"));
      expect(new Set(files)).toEqual(new Set(listing.match(/^\S+/gm)));
      await site.sh(importing, { cwd, service });
      expect(await service.client.operations.log("install")).toContain("ran on node4");
    },
  },
  {
    page: "docs/log-archive.md",
    marks: ["export CLUSTEROPS_LOG_ARCHIVE="],
    needs: hasSeaweed,
    async run(site, commands) {
      const store = await startSeaweed();
      onTestFinished(() => store.stop());
      const here = {
        "https://s3.example.com/ops/logs": store.urlOf("ops"),
        "ACCESS_KEY=...": `ACCESS_KEY=${S3_KEYS.accessKeyId}`,
        "SECRET_KEY=...": `SECRET_KEY=${S3_KEYS.secretAccessKey}`,
      };
      expect(await site.sh(swap(commands, here), { env: emptyDataFolder() })).toMatch(/ok +Finished logs go to http/);
    },
  },
];
