import { randomBytes } from "node:crypto";
import { clusters } from "../../clusters/kind.ts";
import { newMetadata, type ResourceId } from "../../model/envelope.ts";
import { warningsAmong } from "../../model/findings.ts";
import { keys } from "../../store/keys.ts";
import type { Transaction } from "../../store/transaction.ts";
import type { Engine } from "../engine.ts";
import { actionNamesOf, withAuthorization } from "../gates/policy.ts";
import { joinLane } from "../lanes/lane.ts";
import { specHashOf } from "../planning/digest.ts";
import { freeze } from "../planning/freeze.ts";
import type { Plan } from "../planning/plan.ts";
import { newAttempt } from "../record/attempt.ts";
import { clusterOf, operations, save } from "../record/record.ts";
import type { OperationState } from "../record/state.ts";
import { type ActionCatalog, namesFile, typeOf } from "../steps/catalog.ts";
import { isEmptyScope, type Scope } from "../steps/scope.ts";
import { indexPlannedHosts } from "./index-hosts.ts";
import type { ReadRequest } from "./request.ts";
import type { Submission, Submitted } from "./submission.ts";

/** Freezes the plan, and stores the operation at the tail of its lane. */
export async function create(
  engine: Engine,
  tx: Transaction,
  submission: Submission,
  planned: Plan,
): Promise<Submitted> {
  const { namespace, metadata, spec, warnings } = submission.request;
  const id =
    metadata.name === undefined
      ? await freeName(engine.actions, tx, submission.request)
      : { namespace, name: metadata.name };
  const hash = (text: string): string => engine.store.hash(text);
  const now = tx.now();
  const startDeadline = spec.startDeadline === undefined ? undefined : Date.parse(spec.startDeadline);
  const after = new Set([...(spec.after ?? []), ...(submission.follows ? [submission.follows] : [])]);
  const dependencies = await Promise.all([...after].map((name) => tx.read(operations, { namespace, name })));
  const ordinary = planned.steps.filter((step) => step.stage !== "failureHook");
  const steps = planned.steps.map(({ stage, actionType, title }) => ({
    stage,
    actionType,
    action: title,
    phase: "Pending" as const,
  }));

  const { frozen, texts } = await freeze(engine, tx, { plan: planned, spec });
  const state: OperationState = {
    cluster: spec.cluster,
    origin: submission.origin,
    submittedBy: submission.caller.identity,
    ...actionNamesOf(planned),
    scope: planned.scope,
    mainScope: mainScopeOf(planned),
    specHash: specHashOf(hash, spec),
    attempt: newAttempt(engine.actions, id.name, { number: 1, frozen, steps, startDeadline }, now),
    earlier: [],
    dependencies: dependencies.flatMap((head) => (head ? [{ name: head.metadata.name, uid: head.metadata.uid }] : [])),
    needs: planned.needs,
    uniqueKey: spec.uniqueKey && keys.uniqueKey(namespace, hash(spec.uniqueKey)),
    texts,
    activeDeadlineSeconds: spec.activeDeadlineSeconds,
    retry: spec.retry,
    automaticRetries: 0,
    isReadOnly: ordinary.every((step) => step.isReadOnly),
    isRoutine: submission.isScheduled && !planned.converges,
  };
  const cluster = await tx.read(clusters, { namespace, name: spec.cluster });
  const draft = withAuthorization(
    { metadata: newMetadata(id, metadata), state },
    { cluster: cluster?.state, now },
    submission.authorization,
  );
  await joinLane(engine, tx, draft);
  const context = { store: engine.store, tx, cluster: clusterOf(draft) };
  await indexPlannedHosts(engine, context, spec, planned);
  for (const step of planned.steps) await step.onSubmitted?.(context);
  const shown = engine.actions.masking.mask(spec);
  const head = save(tx, draft, { body: spec, shown });
  // A dry run lists findings separately, so they are not repeated as warnings.
  const found = submission.dryRun ? [] : warningsAmong(planned.review.findings);
  const expired =
    startDeadline !== undefined && startDeadline <= now ? ["Its start deadline has passed, so it will not run."] : [];
  return {
    outcome: "created",
    head,
    shown,
    plan: planned,
    warnings: [...warnings, ...planned.warnings, ...found, ...expired, ...[head.state.attempt.message ?? []].flat()],
  };
}

function mainScopeOf({ steps, scope }: Plan): Scope | undefined {
  const own = steps.find(({ stage }) => stage === "main")?.scope ?? scope;
  return isEmptyScope(own) || String(own) === String(scope) ? undefined : own;
}

async function freeName(
  actions: ActionCatalog,
  tx: Transaction,
  { namespace, metadata, spec }: ReadRequest,
): Promise<ResourceId> {
  const other = typeOf(actions, spec).nameOf?.(spec) ?? spec.actionType;
  const stem = (namesFile(actions, spec) ? (spec.action ?? "").replace(/\.\w+$/, "") : other)
    .toLowerCase()
    .match(/[a-z0-9]+/g);
  const prefix = metadata.generateName ?? `${[spec.cluster, ...(stem ?? []).slice(0, 4)].join("-").slice(0, 200)}-`;
  for (;;) {
    const id = { namespace, name: prefix + randomBytes(4).toString("hex") };
    if (!(await tx.read(operations, id))) return id;
  }
}
