import type { ResourceId } from "../../resources/envelope.ts";
import { canonicalJson } from "../../resources/json.ts";
import { messageOf } from "../../resources/problem.ts";
import { abbreviate } from "../../resources/text.ts";
import { SourceReader } from "../../sources/source-reader.ts";
import { keys } from "../../store/keys.ts";
import type { Transaction } from "../../store/transaction.ts";
import { clusters } from "../kind.ts";
import { connectTo } from "../kubeconfig/client.ts";
import { findKubeconfig, type KubeconfigContext } from "../kubeconfig/find.ts";
import { type Kubeconfig, type KubeconfigSettings, readKubeconfig } from "../kubeconfig/read.ts";
import { expiriesIn, serverExpiry } from "./certificates.ts";
import { stopProbing } from "./schedule.ts";
import type { Health } from "./schema.ts";

const TIMEOUT_MS = 10_000;

type Sighting = Omit<Health, "time">;

export function readHealth(tx: Transaction, cluster: ResourceId): Promise<Health | undefined> {
  return tx.readCell<Health>(keys.health(cluster));
}

/** Asks a cluster's API how it is, and stores the answer. An outage of a secret store throws, and changes nothing. */
export async function probeCluster(context: KubeconfigContext, cluster: ResourceId, stop: AbortSignal): Promise<void> {
  const { store, outside, settings } = context;
  const find = (tx: Transaction): ReturnType<typeof findKubeconfig> =>
    findKubeconfig({ tx, reader: new SourceReader(store, tx, outside) }, cluster);
  const source = await store.transact(async (tx) => {
    const found = await find(tx);
    if (!found && (await readHealth(tx, cluster))) tx.touch(clusters, cluster);
    if (!found) stopProbing(tx, cluster);
    return found && ("unresolved" in found ? found : { version: found.version, text: await found.load() });
  });
  if (!source) return;
  const seen = "unresolved" in source ? unreachable(source.unresolved) : await look(source.text, settings, stop);
  if (stop.aborted) return;

  await store.transact(async (tx) => {
    // A kubeconfig that came meanwhile has asked for a look of its own.
    if (versionOf(await find(tx)) !== versionOf(source)) return;
    const before = await readHealth(tx, cluster);
    const after: Health = {
      ...seen,
      version: seen.version ?? before?.version,
      certificates: { ...seen.certificates, server: seen.certificates.server ?? before?.certificates.server },
      time: new Date().toISOString(),
    };
    tx.writeCell(keys.health(cluster), after);
    if (canonicalJson({ ...before, time: "" }) !== canonicalJson({ ...after, time: "" })) tx.touch(clusters, cluster);
  });
}

function versionOf(found: { version: string } | { unresolved: string } | undefined): string | undefined {
  return found && ("version" in found ? found.version : found.unresolved);
}

function unreachable(message: string, certificates: Health["certificates"] = {}): Sighting {
  return { reachable: false, message: abbreviate(message, 300), certificates };
}

async function look(text: string, settings: KubeconfigSettings, stop: AbortSignal): Promise<Sighting> {
  let kubeconfig: Kubeconfig;
  try {
    kubeconfig = readKubeconfig(text, settings);
  } catch (error) {
    return unreachable(messageOf(error));
  }
  const api = connectTo(kubeconfig, settings);
  const patience = new AbortController();
  const giveUp = (): void => patience.abort();
  const timer = setTimeout(giveUp, TIMEOUT_MS);
  stop.addEventListener("abort", giveUp);
  const [answer, server] = await Promise.all([
    api.request<{ gitVersion?: unknown } | null>({ path: "/version", timeoutMs: TIMEOUT_MS, signal: stop }).then(
      (body) => ({ version: body?.gitVersion, failure: "Its /version is not that of a Kubernetes." }),
      (error: unknown) => ({ version: undefined, failure: messageOf(error) }),
    ),
    serverExpiry(kubeconfig, settings, patience.signal),
  ]);
  clearTimeout(timer);
  stop.removeEventListener("abort", giveUp);
  api.close();

  const [client] = expiriesIn(kubeconfig.user["client-certificate-data"]);
  // During a change of authority, the bundle holds the old one too.
  const authority = expiriesIn(kubeconfig.cluster["certificate-authority-data"]).sort().at(-1);
  const certificates = { server, client, authority };
  if (typeof answer.version !== "string") return unreachable(answer.failure, certificates);
  return { reachable: true, version: abbreviate(answer.version, 64), certificates };
}
