import { execFile } from "node:child_process";
import { dirname } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { beforeAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import { readConfig } from "../../../src/service/config.ts";
import { openArchive } from "../../../src/service/log-archive.ts";
import { SETTINGS, variableOf } from "../../../src/service/settings.ts";
import { pageOf } from "../../support/manual.ts";
import { hasCompose } from "../../support/needs.ts";

const ROOT = fileURLToPath(new URL("../../..", import.meta.url));

const KEYS = {
  CLUSTEROPS_ADMIN_TOKEN: "the-admin-token",
  CLUSTEROPS_ENCRYPTION_KEY: "the-long-encryption-key",
  CLUSTEROPS_REDIS_PASSWORD: "the-redis-password",
};

/** `config` needs no Docker engine. These variables beat those of any .env file. */
async function readServices(variables: Record<string, string>) {
  const options = { cwd: ROOT, env: { PATH: process.env.PATH, ...variables } };
  const { stdout } = await promisify(execFile)("docker-compose", ["config"], options);
  return parse(stdout).services;
}

describe.skipIf(!hasCompose)("docker-compose.yml", () => {
  let plain: Awaited<ReturnType<typeof readServices>>;
  let customised: typeof plain;
  beforeAll(async () => {
    plain = await readServices(KEYS);
    customised = await readServices({ ...KEYS, CLUSTEROPS_ARTIFACT_DAYS: "7", INSTALLER_DIR: "/srv/installer" });
  });

  test.each(Object.keys(KEYS))("has no default for %s", async (name) => {
    await expect(readServices({ ...KEYS, [name]: "" })).rejects.toThrow(/set it in \.env/);
  });

  test("gives the API and the worker the same settings, which the service accepts", () => {
    const { api, worker, redis } = plain;
    const config = readConfig({}, { ...api.environment, CLUSTEROPS_INSTALLER_DIR: ROOT });
    expect(config).toMatchObject({ runner: "local", redisPassword: redis.environment.REDISCLI_AUTH });
    expect(Object.keys(SETTINGS).map(variableOf)).toEqual(expect.arrayContaining(Object.keys(api.environment)));
    expect(worker.environment).toEqual({ ...api.environment, CLUSTEROPS_ADMIN_TOKEN: undefined });
  });

  test("puts no key in a command, and publishes only the API, on loopback", () => {
    const { api, worker, redis } = plain;
    const commands = JSON.stringify([api, worker, redis].map(({ command, healthcheck }) => [command, healthcheck]));
    for (const key of Object.values(KEYS)) expect(commands).not.toContain(key);
    expect(api.ports).toHaveLength(1);
    expect(JSON.stringify(api.ports)).toContain("127.0.0.1");
    expect([worker.ports, redis.ports]).toEqual([undefined, undefined]);
  });

  test("shares the archive between the API and the worker", () => {
    const { api, worker } = plain;
    for (const { volumes, environment } of [api, worker]) {
      expect(JSON.stringify(volumes)).toMatch(new RegExp(`"logs\\W[^,]*,?[^,]*${environment.CLUSTEROPS_LOG_ARCHIVE}`));
    }
  });

  test("keeps artifacts on volumes, from the step to the archive, for as long as .env says", async () => {
    const { worker } = customised;
    const CLUSTEROPS_DATA_DIR = /CLUSTEROPS_DATA_DIR=(\S+)/.exec(pageOf("Dockerfile"))?.[1];
    const config = readConfig({}, { CLUSTEROPS_DATA_DIR, ...worker.environment, CLUSTEROPS_INSTALLER_DIR: ROOT });
    expect(config).toMatchObject({ artifactDays: 7, artifactRetention: 10 });
    expect((await openArchive(config)).target?.place).toBe(config.logArchive);
    // $ARTIFACTS_DIR is in the data folder. Outside the volumes, the container is read-only or in memory.
    expect(JSON.stringify(worker.volumes)).toMatch(new RegExp(`"worker\\W[^,]*,?[^,]*${dirname(config.dataDir)}[:"]`));
    expect(pageOf("Dockerfile")).toContain(`install -d -o clusterops -g clusterops -m 700 ${config.logArchive}\n`);
  });

  test("mounts the installer where both look for it", () => {
    const { api, worker } = customised;
    for (const { volumes, environment } of [api, worker]) {
      expect(JSON.stringify(volumes)).toMatch(
        new RegExp(`/srv/installer[^,]*,?[^,]*${environment.CLUSTEROPS_INSTALLER_DIR}`),
      );
    }
  });
});
