// One installation under test: two APIs and three workers, with all that they stand on.

import { randomBytes } from "node:crypto";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { createStandIn, type Simulated } from "../../../fleet/changes/stand-in.ts";
import { createNamespace, deleteNamespace } from "../../../support/testbed.ts";
import { Ledger } from "../ledger.ts";
import type { RunnerName } from "../schedule.ts";
import { KubernetesProxy } from "./kubernetes-proxy.ts";
import { type Defer, Member } from "./member.ts";
import { RedisGroup } from "./redis-group.ts";
import { startRedisProxy } from "./redis-proxy.ts";
import { prepareReleases, type Releases } from "./releases.ts";
import { Tripwire } from "./tripwire.ts";

export const CHANGED_CLUSTER = "changed";

export interface Rig {
  token: string;
  dataDir: string;
  logArchive: string;
  ledger: Ledger;
  redis: RedisGroup;
  redisProxy: { cutAll(): void };
  tripwire: Tripwire;
  apis: Member[];
  workers: Member[];
  /** These two reach Redis through the proxy. The others find it through the Sentinels. */
  tapped: { api: Member; worker: Member };
  kubernetes?: { namespace: string; proxy: KubernetesProxy };
  releases?: Releases;
  /** The cluster that changes run on. Only the local runner finds the stand-in for Ansible. */
  simulated?: Simulated;
}

async function openKubernetes(kubeconfig: string, tripwire: Tripwire, defer: Defer): Promise<Rig["kubernetes"]> {
  const namespace = await createNamespace();
  defer(() => deleteNamespace(namespace));
  const proxy = new KubernetesProxy(tripwire);
  await proxy.listen(kubeconfig);
  defer(() => proxy.close());
  return { namespace, proxy };
}

export async function startRig(runner: RunnerName, folder: string, defer: Defer): Promise<Rig> {
  const [dataDir, logArchive, kubeconfig] = [join(folder, "data"), join(folder, "logs"), join(folder, "kubeconfig")];
  mkdirSync(logArchive);
  const [ledger, redis, tripwire] = [new Ledger(runner), new RedisGroup(folder), new Tripwire()];
  defer(() => redis.stop());
  await redis.start();
  await ledger.listen();
  defer(() => ledger.close());
  const redisProxy = await startRedisProxy(() => redis.masterPort, tripwire);
  defer(() => redisProxy.close());
  const kubernetes = runner === "kubernetes" ? await openKubernetes(kubeconfig, tripwire, defer) : undefined;
  const releases = kubernetes && (await prepareReleases(folder, defer));
  const standIn = kubernetes ? undefined : await createStandIn();
  defer(() => standIn?.close());

  const token = randomBytes(32).toString("hex");
  const env = {
    CLUSTEROPS_ADMIN_TOKEN: token,
    CLUSTEROPS_ENCRYPTION_KEY: randomBytes(32).toString("hex"),
    CLUSTEROPS_DATA_DIR: dataDir,
    CLUSTEROPS_LOG_ARCHIVE: logArchive,
    CLUSTEROPS_RUNNER: runner,
    // A pruned operation would look like a lost one.
    CLUSTEROPS_RETENTION: "1000",
    CLUSTEROPS_ARTIFACT_RETENTION: "1000",
    CLUSTEROPS_STOP_GRACE_SECONDS: "5",
    ...(standIn && { ...standIn.env, CLUSTEROPS_INSTALLER_DIR: standIn.installerDir }),
    ...(kubernetes && {
      KUBECONFIG: kubeconfig,
      CLUSTEROPS_JOB_NAMESPACE: kubernetes.namespace,
      CLUSTEROPS_TOOLS_IMAGE: releases?.toolsImage,
      CLUSTEROPS_DEFAULT_IMAGE: "testbed.local/base:1",
    }),
  };
  const member = (name: string, args: string[], redisEnv: Record<string, string>): Member =>
    new Member(args, { ...env, ...redisEnv }, join(folder, `${name}.log`));
  const viaSentinels = { CLUSTEROPS_REDIS_URL: redis.url };
  // Behind the proxy there is no Sentinel to count the replicas.
  const viaProxy = { CLUSTEROPS_REDIS_URL: redisProxy.url, CLUSTEROPS_REDIS_REPLICAS: "1" };
  const serve = ["serve", "--api-only", "--port", "0"];
  const tapped = {
    api: member("api-1", serve, viaProxy),
    worker: member("worker-1", ["worker"], viaProxy),
  };
  const apis = [tapped.api, member("api-2", serve, viaSentinels)];
  const workers = [tapped.worker, ...["worker-2", "worker-3"].map((name) => member(name, ["worker"], viaSentinels))];
  const members = [...apis, ...workers];
  defer(() => Promise.all(members.map((each) => each.kill())));
  await allEnded(members.map((each) => each.start()));
  return {
    token,
    dataDir,
    logArchive,
    ledger,
    redis,
    redisProxy,
    tripwire,
    apis,
    workers,
    tapped,
    kubernetes,
    releases,
    simulated: standIn?.world(CHANGED_CLUSTER),
  };
}

/** Unlike Promise.all, this leaves nothing running that could start a process after the clean-up. */
export async function allEnded(tasks: Promise<unknown>[]): Promise<void> {
  const failure = (await Promise.allSettled(tasks)).find((result) => result.status === "rejected");
  if (failure) throw failure.reason;
}
