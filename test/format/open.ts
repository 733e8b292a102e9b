// The three ways in which a user brings old data to a new release.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { Redis } from "ioredis";
import { pino } from "pino";
import { expect } from "vitest";
import { startEmbeddedRedis } from "../../src/service/embedded-redis/server.ts";
import { makeDataFolder } from "../support/data-folder.ts";
import { serveHttp } from "../support/http.ts";
import { runCli, type ServiceProcess } from "../support/process.ts";
import { startRig } from "../support/rig.ts";
import { layOutFiles } from "./files.ts";
import type { Fixture } from "./fixture.ts";
import { PLAYBOOK } from "./probes.ts";
import { runCommands } from "./redis-commands.ts";

export type Form = "store" | "backup" | "export";

/** On a machine whose date is before the fixture's, nothing in it would be due yet. */
function clockNoEarlierThan(time: string) {
  const lag = Date.parse(time) - Date.now();
  const clock = new URL(`later-clock.mjs?ms=${lag}`, import.meta.url);
  return lag > 0 ? { NODE_OPTIONS: `--import ${clock.href}` } : {};
}

/** Returns a data folder that is as the fixture's release left it. */
export async function layOutStore({ files, commands }: Pick<Fixture, "files" | "commands">) {
  const dataDir = makeDataFolder();
  layOutFiles(dataDir, files);
  const server = await startEmbeddedRedis(dataDir, pino({ level: "silent" }));
  const redis = new Redis({ path: server.socket });
  try {
    await runCommands(redis, commands);
  } finally {
    redis.disconnect();
    await server.stop();
  }
  return dataDir;
}

/** As after the loss of a disk: only the key and the admin's token were kept. */
async function restore({ files, backup }: Fixture, env: NodeJS.ProcessEnv) {
  const dataDir = makeDataFolder();
  const kept = files.filter(({ path }) => ["encryption-key", "admin-token"].includes(path));
  layOutFiles(dataDir, kept);
  expect(await runCli(["restore", backup, "--data-dir", dataDir], { env })).toMatchObject({ code: 0 });
  return dataDir;
}

/** An API on a fixture's data, with no worker until one is asked for, and a receiver for its notifiers. */
export async function openFixture(fixture: Fixture, form: Form) {
  const env = clockNoEarlierThan(fixture.facts.time);
  const folders = { store: () => layOutStore(fixture), backup: () => restore(fixture, env), export: makeDataFolder };
  const dataDir = await folders[form]();
  const installer = join(dataDir, "installer");
  mkdirSync(installer);
  writeFileSync(join(installer, "cluster.yml"), PLAYBOOK);

  const received: { path?: string; headers: Record<string, string>; body: string }[] = [];
  const receiver = await serveHttp((request, response) => {
    void text(request).then((body) => {
      received.push({ path: request.url, headers: request.headers as Record<string, string>, body });
      response.writeHead(204).end();
    });
  });
  // The servers that the data names are gone, and their ports may be anyone's. Submitting a release checks that its
  // cluster's address is allowed, but nothing calls it: probes are off, and the release's cluster is paused.
  const allowed = `${receiver.url}/,${fixture.facts.clusterUrl}/`;
  const args = ["--api-only", "--installer-dir", installer, "--allowed-addresses", allowed];
  const rig = await startRig("local", args, env, dataDir);
  let worker: ServiceProcess | undefined;

  return {
    rig,
    receiver: { url: receiver.url, received },
    /** The service has a key of its own, so it seals everything anew. */
    importExport() {
      const [folder, keyFile] = [join(dataDir, "export"), join(dataDir, "old-key")];
      layOutFiles(folder, fixture.exported);
      writeFileSync(keyFile, fixture.encryptionKey);
      return rig.service.cli(["import", folder, "--key-file", keyFile]);
    },
    async startWorker() {
      worker = await rig.service.addWorker();
    },
    async stop() {
      await worker?.stop();
      await rig.stop();
      receiver.close();
    },
  };
}

export type Opened = Awaited<ReturnType<typeof openFixture>>;
