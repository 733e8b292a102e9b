import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Client } from "../../src/client/index.ts";
import { makeDataFolder, removeDataFolder } from "./data-folder.ts";
import { runCli, startProcess } from "./process.ts";

export interface CallOptions {
  body?: unknown;
  headers?: Record<string, string>;
}

/** Calls the API as curl would. A body that is not text is sent as JSON, and text as YAML. */
export function caller(url: string, token: string) {
  return async (method: string, path: string, { body, headers }: CallOptions = {}) => {
    const isRaw = typeof body === "string" || body instanceof Buffer;
    const response = await fetch(`${url}/api/v1${path}`, {
      method,
      headers: {
        authorization: `Bearer ${token}`,
        "content-type": `application/${isRaw ? "yaml" : "json"}`,
        ...headers,
      },
      body: isRaw || body === undefined ? body : JSON.stringify(body),
    });
    const text = await response.text();
    const isJson = /\/(problem\+)?json/.test(response.headers.get("content-type") ?? "");
    return { status: response.status, headers: response.headers, text, body: isJson ? JSON.parse(text) : undefined };
  };
}

/** A real `clusterops serve` in a folder of its own, on its embedded Redis unless `args` name another. */
export async function startService(options: { args?: string[]; env?: NodeJS.ProcessEnv; dataDir?: string } = {}) {
  const { args = [], env = {}, dataDir = makeDataFolder() } = options;
  const start = (port: string) => startProcess(["serve", "--data-dir", dataDir, "--port", port, ...args], env);
  let running = await start("0");
  let earlierOutput = "";
  const { url } = running;
  const token = readFileSync(join(dataDir, "admin-token"), "utf8").trim();

  const service = {
    url,
    token,
    dataDir,
    client: new Client({ url, token }),
    call: caller(url, token),
    output: () => earlierOutput + running.output(),
    pid: () => running.child.pid ?? 0,
    cli: (words: string[], options: { input?: string } = {}) =>
      runCli(words, { ...options, env: { CLUSTEROPS_DATA_DIR: dataDir, CLUSTEROPS_URL: url } }),
    /** A further worker on the same data. The caller stops it. */
    addWorker: () =>
      startProcess(["worker", "--data-dir", dataDir, ...args.filter((arg) => arg !== "--api-only")], env),
    halt: (signal?: NodeJS.Signals) => running.stop(signal),
    async resume() {
      earlierOutput += running.output();
      running = await start(new URL(url).port);
    },
    async restart(signal?: NodeJS.Signals) {
      await service.halt(signal);
      await service.resume();
    },
    async stop() {
      await running.stop();
      await removeDataFolder(dataDir);
    },
  };
  return service;
}

export type TestService = Awaited<ReturnType<typeof startService>>;

/** A client with the token that the console gets for the printed link, which works once. */
export async function sessionOf({ url, output }: Pick<TestService, "url" | "output">) {
  const code = /#code=(\S+)/.exec(output())?.[1];
  return new Client({ url, token: (await new Client({ url, token: code }).signIn()).status.token });
}
