// What stands in the way of pruning a definition: something that stays and needs it, or what would be lost with it.

import { type Caller, may } from "../../access/rights.ts";
import { keptCredentials } from "../../clusters/kept/credentials.ts";
import { clusters } from "../../clusters/kind.ts";
import { keptKubeconfigs } from "../../clusters/kubeconfig/kept.ts";
import { clusterOf, isFinished, operations, operationTerms } from "../../engine/record/record.ts";
import type { AppliedItem } from "../../fleet/apply-result.ts";
import { formatId, parseId, type ResourceId } from "../../model/envelope.ts";
import { advised, type Fault, labelOf } from "../../model/problem.ts";
import { listSome } from "../../model/text.ts";
import { keys } from "../../store/keys.ts";
import type { Store } from "../../store/store.ts";
import type { Transaction } from "../../store/transaction.ts";
import type { Records, ReferenceTarget } from "../kinds/kind.ts";
import { KINDS } from "../kinds/table.ts";

const BATCH = 100;

interface Use {
  user: ReferenceTarget;
  target: ReferenceTarget;
}

const keyOf = (resource: ReferenceTarget): string => labelOf(resource.kind.kind, resource);

/** Searches once for all of `going`, and returns a function that gives the fault of one that is still used. */
export async function findUses(
  store: Store,
  tx: Transaction,
  { going, applied, caller }: { going: ReferenceTarget[]; applied: AppliedItem[]; caller: Caller },
): Promise<(target: ReferenceTarget) => Fault[]> {
  const users = new Map(going.map((target) => [keyOf(target), new Map<string, ReferenceTarget>()]));
  const uses = going.length > 0 ? [await references(store, tx, going), await byOperations(tx, going, applied)] : [];
  for (const { user, target } of uses.flat()) {
    if (!users.has(keyOf(user))) users.get(keyOf(target))?.set(keyOf(user), user);
  }
  return (target) => {
    const all = [...(users.get(keyOf(target))?.values() ?? [])];
    if (all.length === 0) return [];
    const names = all
      .filter(({ namespace }) => may(caller, { role: "viewer" }, namespace))
      .map((user) => `${user.kind.kind} "${user.namespace === target.namespace ? user.name : formatId(user)}"`);
    const unseen = all.length > names.length && `${all.length - names.length} in namespaces that you cannot read`;
    const named = [listSome(names.toSorted()), unseen].filter(Boolean).join(", and by ");
    const message = `${target.kind.kind} "${target.name}" cannot be pruned: it is still used by ${named}. Keep it among the documents until nothing uses it.`;
    return [{ path: "", message }];
  };
}

/** Reads what the apply has written through the transaction, and the rest past it, so that busy records cannot starve it. */
async function references(store: Store, tx: Transaction, going: ReferenceTarget[]): Promise<Use[]> {
  const uses: Use[] = [];
  for (const { kind, references: referrer } of KINDS) {
    const searched = [...new Set(going.flatMap((target) => referrer?.termsFor(target) ?? []))];
    if (!referrer || searched.length === 0) continue;
    const written = new Set(tx.written(kind).map(({ metadata }) => formatId(metadata)));
    const stored = (await Promise.all(searched.map((term) => store.indexed(kind, term)))).flat();
    const ids = [...new Set([...stored.map(formatId), ...written])];
    const usesBy = async (id: string): Promise<Use[]> => {
      const user = { kind, ...parseId(id) };
      const targets = await referrer.targetsOf(written.has(id) ? recordsIn(tx) : store, user);
      return targets.map((target) => ({ user, target }));
    };
    while (ids.length > 0) uses.push(...(await Promise.all(ids.splice(0, BATCH).map(usesBy))).flat());
  }
  return uses;
}

function recordsIn(tx: Transaction): Records {
  return {
    head: (kind, id) => tx.read(kind, id),
    async get(kind, id) {
      const head = await tx.read(kind, id);
      return head && { head, shown: await tx.readShown(kind, id) };
    },
  };
}

/** An operation among the documents needs its cluster even once it has ended, or the next apply would refuse it. */
async function byOperations(tx: Transaction, going: ReferenceTarget[], applied: AppliedItem[]): Promise<Use[]> {
  const byNeed = new Map(going.map((target) => [keys.neededBy(target.kind.plural, target), target]));
  const items = applied.filter(({ kind }) => kind === operations.kind);
  const records = await Promise.all(items.map((item) => tx.read(operations, item)));
  return records.flatMap((record) => {
    if (!record) return [];
    const user = { kind: operations, ...record.metadata };
    const needed = isFinished(record) ? [] : record.state.needs.flatMap((key) => byNeed.get(key) ?? []);
    return [{ kind: clusters, ...clusterOf(record) }, ...needed].map((target) => ({ user, target }));
  });
}

/** A cluster's definition can be applied again, but nothing brings these back. */
export async function lossFaults(store: Store, tx: Transaction, cluster: ResourceId): Promise<Fault[]> {
  const [count, credentials, kubeconfig, pins] = await Promise.all([
    store.count(operations, operationTerms.owned(cluster)),
    tx.read(keptCredentials, cluster),
    tx.read(keptKubeconfigs, cluster),
    store.redis.hlen(keys.hostKeys(cluster)),
  ]);
  const losses = [
    count > 0 && `its ${count === 1 ? "operation" : `${count} operations`} with logs and artifacts`,
    credentials && "Kubespray's kept credentials",
    kubeconfig && "its kept kubeconfig",
    pins > 0 && "its pinned host keys",
  ].filter(Boolean);
  if (losses.length === 0) return [];
  const cause = `Pruning Cluster "${cluster.name}" would delete for good: ${losses.join(", ")}.`;
  return [{ path: "", ...advised("PruneClusters", cause, "To delete it anyway, set pruneClusters.") }];
}
