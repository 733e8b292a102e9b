// Functions over a template's work, whether that is an operation, a roll-out or a change.

import type { Caller } from "../../../access/rights.ts";
import type { Engine } from "../../../engine/engine.ts";
import type { Hook, OperationSpec } from "../../../engine/record/spec.ts";
import type { Metadata } from "../../../model/envelope.ts";
import type { Fault } from "../../../model/problem.ts";
import type { Transaction } from "../../../store/transaction.ts";
import type { ChangeSpec } from "../../changes/spec.ts";
import type { Arguments } from "../parameters.ts";
import type { Template } from "../spec.ts";
import { cancelChange, changeWork } from "./change.ts";
import { cancelOperations, operationWork } from "./operation.ts";
import { cancelRollout, rolloutWork } from "./rollout.ts";
import type { Context, Order, Started, Work, WorkKind, WorkStatus } from "./work-kind.ts";

const NO_ARGUMENTS: Arguments = { vars: {} };

type Use<Result> = <Spec>(kind: WorkKind<Spec>, spec: Spec) => Result;

function using<Result>({ name, operation, rollout, change }: Template, given: Arguments, use: Use<Result>): Result {
  if (operation) return use(operationWork, withArguments(operation, given));
  if (change) return use(changeWork, changeWith(change, given));
  if (!rollout) throw new Error(`The template "${name}" starts nothing.`);
  return use(rolloutWork, {
    ...rollout,
    operation: rollout.operation && withArguments(rollout.operation, given),
    change: rollout.change && changeWith(rollout.change, given),
  });
}

/** Whether the template starts a change, or a roll-out of one. */
export function hasChange({ change, rollout }: Template): boolean {
  return (change ?? rollout?.change) !== undefined;
}

/** A change has no steps of the user's but its gate. */
function stepsIn({ operation, rollout, change }: Template): Steps | undefined {
  return operation ?? rollout?.operation ?? (change ?? rollout?.change)?.gate;
}

export function hasRevision(template: Template): boolean {
  const steps = stepsIn(template);
  return steps !== undefined && repositoryOf(steps) !== undefined;
}

export function requireMayStart(caller: Caller, namespace: string, template: Template, given: Arguments): void {
  using(template, given, (kind, spec) => kind.requireMayStart(caller, namespace, spec));
}

/** Returns why the template could not be submitted now. Fault paths are relative to the template. */
export function workFaults(
  context: Context,
  template: Template,
  options: { withGuardRails: boolean },
): Promise<Fault[]> {
  const [field, stepsPath] = template.rollout
    ? ["rollout", "spec.operation"]
    : [template.change ? "change" : "operation", "spec"];
  return using(template, NO_ARGUMENTS, async (kind, spec) => {
    const message = "is one moment, and a template runs many times. Use the trigger's startDeadlineSeconds.";
    const fixed = stepsIn(template)?.startDeadline ? [{ path: `${stepsPath}.startDeadline`, message }] : [];
    const faults = [...fixed, ...(await kind.faults(context, spec, options))];
    return faults.map((fault) => ({ ...fault, path: fault.path.replace(/^spec/, field) }));
  });
}

export function startWork(order: Order, template: Template, given: Arguments): Promise<Started> {
  return using(template, given, (kind, spec) => kind.start(order, spec));
}

export function statusOfWork(tx: Transaction, namespace: string, work: Work): Promise<WorkStatus> {
  const kinds = { operation: operationWork, rollout: rolloutWork, change: changeWork };
  return kinds[work.kind].statusOf(tx, namespace, work);
}

/** Roll-outs and changes are never queued, so only a template's last can be unfinished. */
export async function cancelWork(engine: Engine, automation: Metadata, lastWork: Work[]): Promise<void> {
  await cancelOperations(engine, automation);
  for (const work of lastWork) {
    if (work.kind === "rollout") await cancelRollout(engine, automation.namespace, work);
    if (work.kind === "change") await cancelChange(engine, automation.namespace, work);
  }
}

/** An operation's spec, which in a roll-out names no cluster. */
export type Steps = Omit<OperationSpec, "cluster">;

/** The repository that an event's commit belongs to: the main action's, or else the first hook's that has one. */
function repositoryOf({ git, preHook = [], postHook = [], failureHook = [] }: Steps): string | undefined {
  return (git ?? [...preHook, ...postHook, ...failureHook].find((hook) => hook.git)?.git)?.url;
}

/** A step from another repository keeps its own revision. */
function atRevision<Spec extends Steps>(spec: Spec, revision: string): Spec {
  const url = repositoryOf(spec);
  const moved = <Step extends Hook>(step: Step): Step =>
    step.git && step.git.url === url ? { ...step, git: { ...step.git, revision } } : step;
  return {
    ...moved(spec),
    preHook: spec.preHook?.map(moved),
    postHook: spec.postHook?.map(moved),
    failureHook: spec.failureHook?.map(moved),
  };
}

export function withArguments<Spec extends Steps>(steps: Spec, { vars, revision }: Arguments): Spec {
  const spec = revision === undefined ? steps : atRevision(steps, revision);
  const names = Object.keys(vars);
  if (names.length === 0) return spec;
  return {
    ...spec,
    vars: { ...spec.vars, ...vars },
    literalVars: [...new Set([...(spec.literalVars ?? []), ...names])],
  };
}

function changeWith<Spec extends Omit<ChangeSpec, "cluster">>(
  change: Spec,
  { kubeVersion, revision }: Arguments,
): Spec {
  const { gate } = change;
  return {
    ...change,
    kubeVersion: kubeVersion ?? change.kubeVersion,
    gate: gate?.git && revision !== undefined ? { ...gate, git: { ...gate.git, revision } } : gate,
  };
}
