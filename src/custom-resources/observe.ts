// What the service knows of an object's resource, in the form of a status.

import type { Caller } from "../access/rights.ts";
import { resolveHostInputs } from "../clusters/inputs/sources.ts";
import { clusters } from "../clusters/kind.ts";
import type { Cluster } from "../clusters/schema.ts";
import { presentOperation } from "../engine/reading/present-operation.ts";
import type { View } from "../engine/reading/view.ts";
import { operations } from "../engine/record/record.ts";
import type { Operation } from "../engine/record/status.ts";
import { readFollowing } from "../engine/submission/following.ts";
import type { Automation } from "../fleet/automations/status.ts";
import type { JsonObject } from "../model/json.ts";
import { invalid } from "../model/problem.ts";
import { SourceReader } from "../sources/source-reader.ts";
import type { Standing, Statement } from "./conditions.ts";
import type { Context } from "./context.ts";
import { isCluster, isOperation } from "./kinds.ts";
import { markOf, WAITING_FOR_OBJECT } from "./mark.ts";
import type { KubeObject, Tracked } from "./object.ts";
import { isOver, kubeanJobOf, PENDING, phaseOf } from "./past.ts";
import { callerFor } from "./request.ts";
import { runOf } from "./runs.ts";

export interface Observed {
  status: JsonObject;
  standing: Standing;
  /** Conditions beside those that every kind has. */
  statements?: Statement[];
  /** A worker will soon move it on, with no event to say so. */
  isUnsettled?: boolean;
}

const ACCEPTED: Standing = { state: "Ready", reason: "Accepted", message: "The service has it." };
const UNCHECKED: Standing = { state: "Reconciling", reason: "Progressing", message: "A worker has yet to look at it." };

/** Whoever can read the object can read its status, so that shows what a viewer would see. */
function viewFor({ engine }: Context, tracked: Tracked): View {
  const { identity } = callerFor(engine, tracked);
  const caller: Caller = { identity, bindings: [{ role: "viewer", namespaces: [tracked.id.namespace] }] };
  return { engine, tx: engine.store.view(), outside: engine.outside, caller };
}

export function observe(context: Context, tracked: Tracked, object: KubeObject, isLinked: boolean): Promise<Observed> {
  const view = viewFor(context, tracked);
  return runOf(tracked.kind)
    ? observeRun(view, tracked, object, isLinked)
    : observeDefinition(view, tracked, object, isLinked);
}

async function observeDefinition(
  view: View,
  tracked: Tracked,
  object: KubeObject,
  isLinked: boolean,
): Promise<Observed> {
  const { served } = tracked.kind;
  const item = isLinked ? await view.engine.store.get(served.kind, tracked.id) : undefined;
  const shown = item && ((await served.present(view, item)) as { status?: JsonObject });
  if (shown && isCluster(tracked.kind)) return observeCluster(view, shown as Cluster);
  if (shown && tracked.kind.kind === "Automation") return observeAutomation(shown as Automation);
  return { status: { ...shown?.status, localAvailable: object.status?.localAvailable }, standing: ACCEPTED };
}

/** A cluster that follows its definition is Ready once it has got there. */
async function observeCluster({ tx }: View, { metadata, status }: Cluster): Promise<Observed> {
  const observed = { status, statements: status.conditions };
  if (!status.follow) return { ...observed, standing: ACCEPTED };
  const { phase, reason = phase, message = `Following its definition: ${phase}.`, change } = status.follow;
  if (phase === "Converged" && (await readFollowing(tx, metadata))?.editor)
    return { ...observed, standing: UNCHECKED, isUnsettled: true };
  const state =
    phase === "Converged" ? "Ready" : phase === "Blocked" || phase === "Stopped" ? "Stalled" : "Reconciling";
  return {
    ...observed,
    standing: { state, reason, message: phase === "Changing" ? `See the change "${change}".` : message },
  };
}

function observeAutomation({ metadata, status }: Automation): Observed {
  const ready = status.conditions.find(({ type }) => type === "Ready");
  const observed = { status, statements: status.conditions.filter((condition) => condition !== ready) };
  if (!ready || status.observedGeneration !== metadata.generation) return { ...observed, standing: UNCHECKED };
  const { reason, message } = ready;
  // One that is paused is as its object says.
  const state =
    ready.status === "True" || reason === "Paused" ? "Ready" : ready.status === "False" ? "Stalled" : "Reconciling";
  return { ...observed, standing: { state, reason, message } };
}

async function presentRun(
  view: View,
  { kind, id }: Tracked,
): Promise<{ status: JsonObject; isWhole: boolean } | undefined> {
  const { store } = view.engine;
  if (isOperation(kind)) {
    const item = await store.get(operations, id);
    if (!item) return undefined;
    // Presented as a new operation, which skips the check for changed inputs. The status omits that field.
    const { status }: Operation = await presentOperation(view, item, true);
    const action = status.steps.find(({ stage }) => stage === "main")?.action;
    return { status: { ...status, action }, isWhole: !item.head.state.isHistory && !status.pruned };
  }
  const item = await store.get(kind.served.kind, id);
  if (!item) return undefined;
  const { status } = (await kind.served.present(view, item)) as { status: JsonObject };
  return { status, isWhole: !(item.head.state as { isHistory?: boolean }).isHistory };
}

const DELETED = {
  phase: "Cancelled",
  reason: "Deleted",
  message: "The service no longer has it. It does not run again.",
};

async function statusOfRun(view: View, tracked: Tracked, object: KubeObject, isLinked: boolean): Promise<JsonObject> {
  const shown = isLinked ? await presentRun(view, tracked) : undefined;
  const phase = phaseOf(object) ?? PENDING;
  // The object knows more than the service of work that ran elsewhere, or has been pruned.
  const knowsMore = !isLinked || (isOver(phase) && (!shown?.isWhole || kubeanJobOf(object) !== undefined));
  const { reason: code, message: words } = shown?.status ?? {};
  const recorded = (code === "Recorded" || code === "Exported") && { reason: code, message: words };
  return knowsMore ? { ...object.status, ...recorded, phase } : (shown?.status ?? DELETED);
}

async function observeRun(view: View, tracked: Tracked, object: KubeObject, isLinked: boolean): Promise<Observed> {
  const found = await statusOfRun(view, tracked, object, isLinked);
  // The record keeps this reason until a worker looks at it again.
  const isStale = found.reason === WAITING_FOR_OBJECT && markOf(object);
  const status: JsonObject = isStale ? { ...found, reason: undefined, message: undefined } : found;
  const standing = standingOfRun(status);
  const { reason, message } = standing;
  const hasFailed = status.phase === "Failed" || status.phase === "Cancelled" || status.phase === "Halted";
  const statements = [
    {
      type: "Succeeded",
      status: status.phase === "Succeeded" ? "True" : hasFailed ? "False" : "Unknown",
      reason,
      message,
    },
    ...(hasFailed ? [{ type: "Failed", status: "True", reason, message }] : []),
  ];
  return { status, standing, statements };
}

function standingOfRun(status: JsonObject): Standing {
  const {
    phase,
    reason = phase,
    message = `It is ${phase}.`,
  } = status as { phase: string; reason?: string; message?: string };
  const isStalled = ["Failed", "Cancelled", "Halted", "Lost"].includes(phase);
  return { state: phase === "Succeeded" ? "Ready" : isStalled ? "Stalled" : "Reconciling", reason, message };
}

/** Throws if a ConfigMap or a Secret of the cluster is not there. The service stores such a cluster, but cannot use it. */
export async function requireReferences({ engine: { store, outside } }: Context, { id }: Tracked): Promise<void> {
  const tx = store.view();
  const cluster = await tx.read(clusters, id);
  const context = { store, tx, reader: new SourceReader(store, tx, outside), cluster: id };
  const { faults = [] } = cluster ? await resolveHostInputs(context, {}, cluster) : {};
  if (faults.length > 0) throw invalid(faults.map((fault) => ({ ...fault, path: "spec" })));
}
