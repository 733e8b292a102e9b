import type { z } from "zod";
import { permitOf } from "../../access/permit-definition.ts";
import { type Caller, requireRight } from "../../access/rights.ts";
import { configMapFaults } from "../../clusters/checks.ts";
import { readHealth } from "../../clusters/health/observed.ts";
import { askForProbe } from "../../clusters/health/schedule.ts";
import { adoptCredentials, withoutCredentials } from "../../clusters/kept/credentials.ts";
import { clusters, clusterTerms } from "../../clusters/kind.ts";
import { keptKubeconfigs } from "../../clusters/kubeconfig/kept.ts";
import { protectionFaults, protectionSchema } from "../../clusters/policy/protection.ts";
import type { ResourceId } from "../../model/envelope.ts";
import type { FindingCode } from "../../model/findings.ts";
import { isObject, own } from "../../model/json.ts";
import { invalid, Problem } from "../../model/problem.ts";
import { type Change, type Definition, type Write, type Written, writeDefinition } from "../../sources/definition.ts";
import { configMaps, type SourceBody } from "../../sources/kinds.ts";
import type { Kind } from "../../store/kind.ts";
import type { Transaction } from "../../store/transaction.ts";
import type { Engine } from "../engine.ts";
import { callWorker } from "../lanes/lane.ts";
import { noteEdit } from "./following.ts";
import { tryNewGitInventory } from "./git-inventory.ts";
import { indexHosts, indexHostsIn, noteReplaced } from "./index-hosts.ts";
import { requireUnowned } from "./ownership.ts";
import type { RepeatOptions } from "./repeat.ts";

/** Writes a cluster, a ConfigMap or a Secret. */
export async function define(
  engine: Engine,
  tx: Transaction,
  definition: Definition,
  write: Write & RepeatOptions & { caller: Caller },
): Promise<Written<unknown, unknown>> {
  const written = await (definition === clusters
    ? defineCluster(engine, tx, write)
    : defineOther(engine, tx, definition, write));
  return unlessOwned(engine, tx, { kind: definition, write }, written);
}

/** Refuses a write that has changed what a custom resource owns. */
export async function unlessOwned<Result extends Written<unknown, unknown>>(
  engine: Engine,
  tx: Transaction,
  { kind, write }: { kind: Kind; write: Pick<Write, "dryRun"> & { caller: Caller } },
  written: Result,
): Promise<Result> {
  if (written.outcome !== "unchanged" && !write.dryRun)
    await requireUnowned(engine, tx, { kind, id: written.head.metadata, writer: write.caller.identity });
  return written;
}

async function defineOther(
  engine: Engine,
  tx: Transaction,
  definition: Definition,
  write: Write & { caller: Caller },
): Promise<Written<unknown, unknown>> {
  const permit = permitOf(write.caller, definition);
  const { change, ...written } = await writeDefinition(engine.store, tx, definition, write, permit);
  const faults = definition.faultsUnder?.(engine.settings, written.shown) ?? [];
  if (faults.length > 0) throw invalid(faults);
  if (definition === configMaps && written.outcome !== "unchanged") {
    await requireReadable(engine, change as Change<SourceBody>);
    const replaced = own((change as Change<SourceBody>).stored?.data, "hosts.yml");
    await indexHostsIn(engine, tx, written.head.metadata, replaced);
    for (const id of await engine.store.indexed(clusters, clusterTerms.hostsIn(written.head.metadata)))
      await noteEdit(tx, id, write.caller.identity);
  }
  return written;
}

/** Writes a cluster, and wakes a worker if it changed: an unpaused cluster may have work waiting. */
async function defineCluster(
  engine: Engine,
  tx: Transaction,
  { caller, force, ...write }: Write & RepeatOptions & { caller: Caller },
): Promise<Written<unknown, unknown>> {
  const { value, credentials } = withoutCredentials(write.value);
  const words = Object.values(engine.actions.types).flatMap(({ protectedAs = [] }) => protectedAs);
  const { protection } = isObject(value) && isObject(value.spec) ? value.spec : {};
  const faults = protectionFaults(protectionSchema.safeParse(protection).data, words);
  const written = await writeDefinition(
    engine.store,
    tx,
    clusters,
    { ...write, value },
    permitOf(caller, clusters),
  ).catch((error: unknown) => {
    const isInvalid = error instanceof Problem && error.code === "Invalid";
    throw isInvalid && faults.length > 0 ? invalid([...error.errors, ...faults]) : error;
  });
  if (faults.length > 0) throw invalid(faults);
  const { metadata } = written.head;
  const bringsCredentials = Object.keys(credentials).length > 0;
  if (bringsCredentials) requireRight(caller, { role: "admin" }, metadata.namespace);
  const areNew = bringsCredentials && (await adoptCredentials(tx, metadata, credentials, force));
  if (written.outcome === "configured") callWorker(engine, tx, metadata);
  if (written.change.stored) await noteReplaced(engine, tx, metadata, written.change.stored);
  await tryNewGitInventory(engine, tx, written.change);
  await trackCluster(engine, tx, metadata);
  if (written.outcome !== "unchanged") await noteEdit(tx, metadata, caller.identity);
  return areNew && written.outcome === "unchanged" ? { ...written, outcome: "configured" } : written;
}

/** Validates the inventory and variables in a ConfigMap. Keys that the write leaves unchanged are not checked. */
async function requireReadable({ store }: Engine, { id, stored, body }: Change<SourceBody>): Promise<void> {
  const isInUse = (await store.count(clusters, clusterTerms.hostsIn(id))) > 0;
  const changed = Object.entries(body.data).filter(([key, text]) => text !== own(stored?.data, key));
  const faults = changed.flatMap(([key, text]) => configMapFaults(key, text, isInUse));
  if (faults.length > 0) throw invalid(faults);
}

/** A kind that users can write, with the function that writes it. */
export interface DefinedKind<State = unknown, Body = unknown> {
  kind: Kind<State, Body>;
  requestSchema: z.ZodType;
  define(
    engine: Engine,
    tx: Transaction,
    write: Write & RepeatOptions & { caller: Caller; acknowledge?: FindingCode[] },
  ): Promise<Written<State, Body>>;
  /** Returns further fields for its item in a dry run of an apply. It is called just before `define`. */
  preview?(...call: Parameters<DefinedKind["define"]>): Promise<object | undefined>;
  /** Only for kinds that start operations. An apply writes these last, and reports `changes` of the final one. */
  describeKnown?(engine: Engine, tx: Transaction, id: ResourceId): Promise<{ isHistory?: boolean; changes: string[] }>;
}

/** Brings what is derived from a cluster's definition up to date. Whatever stores one must call it. */
export async function trackCluster(engine: Engine, tx: Transaction, id: ResourceId): Promise<void> {
  await indexHosts(engine, tx, id);
  const hasKubeconfig = (await tx.read(clusters, id))?.state.kubeconfRef ?? (await tx.read(keptKubeconfigs, id));
  if (hasKubeconfig || (await readHealth(tx, id))) askForProbe(tx, id);
}
