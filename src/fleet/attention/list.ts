// The list of what needs a person. The API, the command line, the console and the metrics all show this one.

import pLimit from "p-limit";
import { type Caller, may, requireRight } from "../../access/rights.ts";
import { EVERY_NAMESPACE } from "../../access/schema.ts";
import { clusters } from "../../clusters/kind.ts";
import type { Engine } from "../../engine/engine.ts";
import { operations } from "../../engine/record/record.ts";
import { formatId, type ResourceId } from "../../model/envelope.ts";
import { canonicalJson } from "../../model/json.ts";
import { Problem } from "../../model/problem.ts";
import type { Requirement } from "../../model/selectors.ts";
import { keys } from "../../store/keys.ts";
import { type Kind, NAMESPACE_FIELD, type Stored } from "../../store/kind.ts";
import { findAll } from "../../store/list.ts";
import { automations } from "../automations/record.ts";
import { type ChangeRecord, changes } from "../changes/record.ts";
import { type RolloutRecord, rollouts } from "../rollouts/record.ts";
import { type Failure, forgetFailures } from "./failures.ts";
import { troublesOfCluster } from "./of-clusters.ts";
import { isApproved, troubleOfAutomation, troubleOfOperation, troubleOfParent } from "./of-work.ts";
import { ATTENTION_REASONS, type AttentionItem, SEVERITIES, type Trouble } from "./schema.ts";

/** Reads go in batches, so that other callers get their turns. */
const AT_ONCE = 200;
const UNFINISHED = ["Running", "Paused", "Halted"];

export interface Selection {
  namespaces: string[];
  cluster?: string;
}

type Item = Omit<AttentionItem, "isDismissible">;

const equals = (key: string, value: string): Requirement => ({ key, values: [value], negated: false });

function idsIn(
  { store }: Engine,
  kind: Kind,
  { namespaces }: Selection,
  fields: Requirement[],
): Promise<ResourceId[][]> {
  const places = namespaces.includes(EVERY_NAMESPACE)
    ? [[]]
    : namespaces.map((each) => [equals(NAMESPACE_FIELD, each)]);
  return Promise.all(places.map((place) => findAll(store, kind, { labels: [], fields: [...place, ...fields] })));
}

async function recordsIn<State>(
  engine: Engine,
  kind: Kind<State>,
  selection: Selection,
  phases?: string[],
): Promise<Stored<State>[]> {
  const { cluster } = selection;
  const own = cluster && kind.fields?.["spec.cluster"] ? [equals("spec.cluster", cluster)] : [];
  const filters = phases?.map((phase) => [...own, equals("status.phase", phase)]) ?? [own];
  const ids = (await Promise.all(filters.map((fields) => idsIn(engine, kind, selection, fields)))).flat(2);
  return (await pLimit(AT_ONCE).map(ids, (id) => engine.store.head(kind, id))).filter((head) => head !== undefined);
}

async function clustersIn(engine: Engine, selection: Selection): Promise<ResourceId[]> {
  const all = (await idsIn(engine, clusters, selection, [])).flat();
  return all.filter(({ name }) => name === (selection.cluster ?? name));
}

/** A change or a roll-out is approved and retried as a whole, so one item stands for its parts. */
function folded(trouble: Trouble, unfinished: Map<string, ChangeRecord | RolloutRecord>): Trouble {
  const { namespace, reason, change, rollout } = trouble;
  const parent = unfinished.get(change ? `change ${namespace}/${change}` : `rollout ${namespace}/${rollout ?? ""}`);
  if (!parent) return trouble;
  const isAsking = reason === "AwaitingApproval" && !isApproved(parent);
  const hasHalted = parent.state.phase === "Halted" && (isAsking || ["Failed", "Outdated", "Halted"].includes(reason));
  const whole = (isAsking || hasHalted) && troubleOfParent(parent, hasHalted ? "Halted" : reason);
  return whole ? folded(whole, unfinished) : trouble;
}

async function findTroubles(engine: Engine, selection: Selection): Promise<Trouble[]> {
  const [waiting, openChanges, openRollouts, allAutomations, ofClusters] = await Promise.all([
    recordsIn(engine, operations, selection, ["Lost", "Queued"]),
    recordsIn(engine, changes, selection, UNFINISHED),
    recordsIn(engine, rollouts, selection, UNFINISHED),
    selection.cluster ? [] : recordsIn(engine, automations, selection),
    clustersIn(engine, selection).then((ids) => pLimit(AT_ONCE).map(ids, (id) => troublesOfCluster(engine, id))),
  ]);
  const unfinished = new Map<string, ChangeRecord | RolloutRecord>([
    ...openChanges.map((record) => [`change ${formatId(record.metadata)}`, record] as const),
    ...openRollouts.map((record) => [`rollout ${formatId(record.metadata)}`, record] as const),
  ]);
  const found = [
    ...waiting.map(troubleOfOperation),
    ...[...openChanges, ...(selection.cluster ? [] : openRollouts)].map((record) => troubleOfParent(record)),
    ...allAutomations.map(troubleOfAutomation),
    ...ofClusters.flat(),
  ];
  return found.flatMap((trouble) => (trouble ? folded(trouble, unfinished) : []));
}

/** Includes what has been dismissed. */
async function findItems(engine: Engine, selection: Selection): Promise<Item[]> {
  const items = (await findTroubles(engine, selection)).map(
    ({ kind, namespace, name, cluster, reason, message, time, occurrence }): Item => {
      const id = engine.store.hash(canonicalJson([kind, namespace, name, reason, occurrence])).slice(0, 12);
      return { id, reason, severity: SEVERITIES[reason], kind, namespace, name, cluster, message, time };
    },
  );
  return [...new Map(items.map((item) => [item.id, item])).values()];
}

function byUrgency(a: Item, b: Item): number {
  const rank = ATTENTION_REASONS.indexOf(a.reason) - ATTENTION_REASONS.indexOf(b.reason);
  return rank || (b.time ?? "").localeCompare(a.time ?? "") || a.id.localeCompare(b.id);
}

export async function listAttention(engine: Engine, selection: Selection): Promise<Item[]> {
  const items = await findItems(engine, selection);
  const tx = engine.store.view();
  const namespaces = [...new Set(items.map(({ namespace }) => namespace))];
  const dismissed = new Set(
    (await Promise.all(namespaces.map((each) => tx.readCell<string[]>(keys.dismissed(each))))).flat(),
  );
  return items.filter(({ id }) => !dismissed.has(id)).sort(byUrgency);
}

/** What only an admin can mend, only an admin can dismiss. */
function dismissersOf({ reason }: Item): { role: "admin" | "operator" } {
  return { role: reason === "Lost" || reason === "Restored" ? "admin" : "operator" };
}

export function presentItem(caller: Caller, item: Item): AttentionItem {
  return { ...item, isDismissible: may(caller, dismissersOf(item), item.namespace) };
}

/** Takes an item off the list, and changes nothing else. */
export function dismiss(engine: Engine, { namespace, name: id }: ResourceId, caller: Caller): Promise<Item> {
  return engine.store.transact(async (tx) => {
    const dismissed = (await tx.readCell<string[]>(keys.dismissed(namespace))) ?? [];
    const items = new Map((await findItems(engine, { namespaces: [namespace] })).map((item) => [item.id, item]));
    const item = items.get(id);
    if (!item)
      throw new Problem(404, "NotFound", `Nothing with the id "${id}" needs a person in the namespace "${namespace}".`);
    requireRight(caller, dismissersOf(item), namespace);
    if (item.cluster && (item.reason === "Failed" || item.reason === "Outdated")) {
      const isMeant = ({ name, endTime }: Failure): boolean =>
        name === item.name && endTime === Date.parse(item.time ?? "");
      await forgetFailures(tx, { namespace, name: item.cluster }, isMeant);
    } else {
      // The ids of problems that have gone are dropped here.
      tx.writeCell(keys.dismissed(namespace), [...new Set([...dismissed.filter((each) => items.has(each)), id])]);
    }
    return item;
  });
}
