import { conflict, Problem } from "../../model/problem.ts";
import { didYouMean } from "../../model/suggest.ts";
import { abbreviate } from "../../model/text.ts";
import { fingerprintOf, readEndpoint, readPublicKey } from "../../platform/ssh/host-keys.ts";
import type { SourceReader } from "../../sources/source-reader.ts";
import type { Stored } from "../../store/kind.ts";
import type { Store } from "../../store/store.ts";
import type { Transaction } from "../../store/transaction.ts";
import { type ClusterState, clusters } from "../kind.ts";
import { readChecks } from "./last-checks.ts";
import { type Pin, presentPin, readPins, writePin } from "./pins.ts";
import type { HostKey, PinRequest } from "./schema.ts";
import { readHostTable } from "./table.ts";

export interface PinContext {
  store: Store;
  tx: Transaction;
  reader: SourceReader;
  cluster: Stored<ClusterState>;
}

/** `host` is a name in the inventory, or the address and port of a jump host. */
export async function replacePin(
  context: PinContext,
  host: string,
  { key, fingerprint }: PinRequest,
): Promise<HostKey> {
  const { endpoint } = await locate(context, host);
  const chosen = readPublicKey(key ?? "") ?? (await presentedKey(context, endpoint, fingerprint));
  const pin: Pin = { keys: [chosen], source: "user", time: new Date().toISOString() };
  write(context, endpoint, pin);
  return presentPin(endpoint, pin);
}

/** Deletes a pin, so that the next connection pins whichever key the host presents. */
export async function forgetPin(context: PinContext, host: string): Promise<HostKey> {
  const { endpoint, pin } = await locate(context, host);
  if (!pin) throw new Problem(404, "NotFound", `No key is pinned for ${endpoint}.`);
  write(context, endpoint, undefined);
  return presentPin(endpoint, pin);
}

function write({ tx, cluster }: PinContext, endpoint: string, pin: Pin | undefined): void {
  writePin(tx, cluster.metadata, endpoint, pin);
  tx.touch(clusters, cluster.metadata);
}

async function locate(
  { store, tx, reader, cluster }: PinContext,
  host: string,
): Promise<{ endpoint: string; pin?: Pin }> {
  const [rows, pins] = await Promise.all([readHostTable(tx, reader, cluster), readPins(store, tx, cluster.metadata)]);
  const row = rows.find(({ name }) => name === host);
  const endpoint = row ? row.endpoint : readEndpoint(host);
  // A bare word is more likely a misspelt name than an address.
  if (!endpoint || !(row || pins.has(endpoint) || /[.:]/.test(host))) {
    const names = rows.map(({ name }) => name);
    const near = row ? "" : didYouMean(host, names);
    const fact = row ? `The address of "${host}" is a template.` : `There is no host "${abbreviate(host, 80)}".`;
    throw new Problem(404, "NotFound", `${fact}${near || " Give ADDRESS:PORT."}`);
  }
  const pin = pins.get(endpoint);
  if (pin?.source === "knownHosts") {
    throw conflict(
      "PinnedInSpec",
      `The key of ${endpoint} is among the known hosts in the cluster's manifest. Change it there.`,
    );
  }
  return { endpoint, pin };
}

async function presentedKey({ store, cluster }: PinContext, endpoint: string, fingerprint = ""): Promise<string> {
  const checks = [...(await readChecks(store, cluster.metadata)).values()];
  const seen = checks.flatMap(({ presentedKey: shown }) => (shown?.endpoint === endpoint ? shown.key : []));
  const key = seen.find((candidate) => fingerprintOf(candidate) === fingerprint);
  if (key) return key;
  const detail = seen[0]
    ? `In its last check, ${endpoint} presented ${fingerprintOf(seen[0])}, and not that key.`
    : `No check has seen a key of ${endpoint}. Check the host first, or give the whole key.`;
  throw conflict("KeyNotPresented", detail);
}
