import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { pino } from "pino";
import { expect, onTestFinished } from "vitest";
import { startApi, startMetrics } from "../../src/api/server.ts";
import { Client, type OperationSpec } from "../../src/client/index.ts";
import { type Flags, readConfig } from "../../src/service/config.ts";
import { writeLocalUrl } from "../../src/service/data-folder.ts";
import { findRedisServer } from "../../src/service/embedded-redis/find-server.ts";
import { openService } from "../../src/service/service.ts";
import { Shutdown } from "../../src/service/shutdown.ts";
import type { Clock } from "../../src/store/transaction.ts";
import { startWorkers } from "../../workers/start.ts";
import { makeDataFolder, removeDataFolder } from "../support/data-folder.ts";
import { folderOf } from "../support/folder.ts";
import { cleanEnv, runCli, startProcess } from "../support/process.ts";
import { startRedis } from "../support/redis.ts";
import { caller } from "../support/service.ts";

export const TOKEN = "the-long-admin-token-of-this-test";
export const KEY = "the-encryption-key-of-this-test";
export const PASSWORD = "the-password-in-the-inventory";

// Everything here is undone when the test ends.

export async function scratchRedis() {
  const redis = await startRedis();
  onTestFinished(() => redis.stop());
  return redis;
}

/** One set of settings, for the service and for the operator's commands alike. */
export function site(settings: NodeJS.ProcessEnv = {}) {
  const dataDir = makeDataFolder();
  onTestFinished(() => removeDataFolder(dataDir));
  const env = { CLUSTEROPS_DATA_DIR: dataDir, CLUSTEROPS_ADMIN_TOKEN: TOKEN, CLUSTEROPS_TOKEN: TOKEN, ...settings };
  return {
    dataDir,
    env,
    cli: (words: string[], extra: NodeJS.ProcessEnv = {}) => runCli(words, { env: { ...env, ...extra } }),
    async serve(words: string[] = [], extra: NodeJS.ProcessEnv = {}) {
      const running = await startProcess(["serve", "--port", "0", ...words], { ...env, ...extra });
      onTestFinished(() => running.stop());
      const { url } = running;
      return { ...running, client: new Client({ url, token: TOKEN }), call: caller(url, TOKEN) };
    },
    /** The same service inside the test's process. It starts far sooner, so use it unless the process is the subject. */
    async open({ apiOnly = false, ...flags }: Flags = {}, now?: Clock) {
      const config = readConfig({ port: "0", ...flags }, cleanEnv(env));
      const lines: string[] = [];
      const logger = pino({ level: config.logLevel }, { write: (line) => void lines.push(line) });
      const shutdown = new Shutdown(logger);
      const stop = () => shutdown.run();
      onTestFinished(stop);
      const service = await openService(config, logger, shutdown, now);
      if (!apiOnly) await startWorkers(service);
      const metricsUrl = config.metricsPort === undefined ? "" : await startMetrics(service, config.metricsPort);
      const url = await startApi(service, { adminToken: TOKEN });
      writeLocalUrl(dataDir, url);
      const client = new Client({ url, token: TOKEN });
      return { url, metricsUrl, client, call: caller(url, TOKEN), output: () => lines.join(""), stop };
    },
  };
}

export async function addClusters(client: Client, ...names: string[]) {
  const specOf = (name: string) => ({ inventory: `[all]\n${name}-1 ansible_password=${PASSWORD}\n` });
  await client.apply(names.map((name) => ({ kind: "Cluster", metadata: { name }, spec: specOf(name) })));
}

export async function submit(
  client: Client,
  name: string,
  cluster: string,
  action: string,
  rest: Partial<OperationSpec> = {},
) {
  await client.operations.submit({ metadata: { name }, spec: { cluster, actionType: "shell", action, ...rest } });
}

export function expectStatus(client: Client, name: string, status: object) {
  return expect.poll(async () => (await client.operations.get(name)).status).toMatchObject(status);
}

/** Steps that note their start in a file, and then wait to be let go. */
export function ledger() {
  const folder = folderOf();
  const starts = join(folder, "starts");
  return {
    note: (name: string) => `echo ${name} >>${starts}`,
    wait: (name: string) => `until [[ -e ${folder}/${name} || ! -d ${folder} ]]; do sleep 0.05; done`,
    letGo: (name: string) => writeFileSync(join(folder, name), ""),
    starts: () => (existsSync(starts) ? readFileSync(starts, "utf8").trim().split("\n") : []),
  };
}

/** Runs `work` over and over. The function returned ends that, and throws if a round did. */
export function keepBusy(work: (round: number) => Promise<unknown>) {
  const state = { isOver: false, rounds: 0 };
  const loop = (async () => {
    while (!state.isOver) await work(state.rounds++);
  })();
  loop.catch(() => undefined);
  return async () => {
    state.isOver = true;
    await loop;
    return state.rounds;
  };
}

/** A Redis with Redis' own defaults, but for these arguments. Returns a function that kills it. */
export async function launchRedis(folder: string, args: string[]) {
  const program = await findRedisServer(() => undefined);
  const child = spawn(program.command, ["--bind", "127.0.0.1", "--save", "", ...args], {
    cwd: folder,
    env: { ...process.env, ...program.env },
  });
  const exited = once(child, "exit");
  const kill = async () => {
    child.kill("SIGKILL");
    await exited;
  };
  onTestFinished(kill);
  for await (const line of createInterface(child.stdout)) {
    if (!/ready to accept/i.test(line)) continue;
    child.stdout.resume();
    return kill;
  }
  throw new Error(`Redis did not start with ${args.join(" ")}.`);
}

/** A self-signed certificate for 127.0.0.1. */
export function certificate(folder: string, name: string, days = 90) {
  const [cert, key] = [join(folder, `${name}.crt`), join(folder, `${name}.key`)];
  const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days ${days} -subj /CN=${name}`;
  const rest = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", cert, "-keyout", key];
  execFileSync("openssl", [...request.split(" "), ...rest], { stdio: "ignore" });
  return { cert, key };
}
