import { clusters } from "../../clusters/kind.ts";
import type { Engine } from "../../engine/engine.ts";
import { conflict } from "../../model/problem.ts";
import type { Order } from "../order.ts";
import { type Controlled, control } from "./control.ts";
import type { Draft } from "./draft.ts";
import { waveNumbers } from "./pace.ts";
import { digestOf } from "./plan.ts";
import { hasOtherInstaller, rollouts, type Target } from "./record.ts";
import { DEFAULT_WAVES, type RetryRolloutRequest, type RolloutSpec } from "./spec.ts";
import { requireUnblocked, type Survey, survey } from "./survey.ts";
import { workIn } from "./work/work.ts";
import { isOtherWorkThan } from "./work/work-kind.ts";

/** Retries the failed clusters. They and those not yet started are planned again, with the current inputs. */
export function retryRollout(order: Order, request: RetryRolloutRequest): Controlled {
  const { engine, caller } = order;
  const surveys = new Map<string, Promise<Survey>>();
  return control(order, async (draft) => {
    const { tx, metadata, state, targets } = draft;
    const failed = targets.filter(({ phase }) => phase === "Failed");
    if (state.phase === "Cancelled") {
      throw conflict(
        "NotRetryable",
        `Rollout "${metadata.name}" was cancelled. Submit it again to finish what it left.`,
      );
    }
    if (failed.length === 0 && state.phase !== "Halted") {
      throw conflict("NotRetryable", `Rollout "${metadata.name}" has no cluster that failed.`);
    }
    const kind = workIn(draft);
    if (!request.allowSuperseded) await kind.requireUnsuperseded?.(engine, draft, failed);

    const spec = await tx.readBody(rollouts, metadata);
    // Cache the survey: it can be slow, and a busy roll-out restarts this transaction often.
    const key = failed.map(({ index }) => index).join();
    const surveying = surveys.get(key) ?? surveyAgain(engine, draft, spec);
    surveys.set(key, surveying);
    const surveyed = await surveying;
    const withdrawn = await kind.withdrawOutdated?.(engine, draft, surveyed.previews);
    const left = targets.filter((target) => hasTurnLeft(target) || withdrawn?.has(target));
    replan(draft, spec, left, surveyed);
    const digest = digestOf(engine.store, spec, targets);
    draft.set({
      phase: state.phase === "Paused" ? "Paused" : "Running",
      ...(state.phase !== "Paused" && { reason: undefined, message: undefined }),
      digest,
      // A window override covers only the plan that the admin gave it for.
      windowOverride: digest === state.digest ? state.windowOverride : undefined,
      wave: left.reduce((least, { wave = least }) => Math.min(least, wave), state.wave),
      actor: caller.identity,
      acceptedFailures: 0,
      retryFrom: request.from,
      order: request.allowSuperseded ? await engine.store.version() : state.order,
    });
  });
}

function hasTurnLeft({ phase }: Target): boolean {
  return phase === "Failed" || phase === "Pending";
}

/** A cluster whose operation is queued has passed its checks, so it is planned only to compare the work. */
async function surveyAgain(engine: Engine, draft: Draft, spec: RolloutSpec): Promise<Survey> {
  const { store } = engine;
  const queued = new Set(draft.targets.flatMap(({ phase, name }) => (phase === "Queued" ? name : [])));
  const candidates = draft.targets.filter((target) => hasTurnLeft(target) || queued.has(target.name));
  const keeping = await Promise.all(candidates.map(async (each) => workIn(draft).keepsItsPlan?.(engine, draft, each)));
  const left = candidates.filter((_, index) => !keeping[index]);
  const found = await store.heads(
    clusters,
    left.map((target) => draft.clusterOf(target)),
  );
  const surveyed = await survey(engine, (work) => store.transact(work), { spec, repeats: draft.state.repeats }, found);
  requireUnblocked(surveyed.previews.filter(({ name }) => !queued.has(name)));
  return surveyed;
}

/** If the work has changed, the earlier waves prove nothing about it, so it starts again at the first wave size. */
function replan(
  draft: Draft,
  spec: RolloutSpec,
  left: Target[],
  { previews, pins, installer, isChanging, removesNodes }: Survey,
): void {
  const byName = new Map(previews.map((preview) => [preview.name, preview]));
  const isOtherWork =
    hasOtherInstaller(draft.state, installer) ||
    left.some((target) => isOtherWorkThan(target, byName.get(target.name), spec));
  const kept = draft.targets.filter((target) => !left.includes(target));
  const passed = kept.reduce((most, { wave = 0 }) => Math.max(most, wave), 0);
  const numbers = waveNumbers(spec.waves ?? DEFAULT_WAVES, left.length);
  for (const [index, target] of left.entries()) {
    const preview = byName.get(target.name);
    const { digest, work } = preview ?? target;
    const { kubeVersion, summary } = preview?.outline ?? target;
    const wave = isOtherWork ? passed + (numbers[index] ?? 1) : target.wave;
    draft.setTarget(target, {
      phase: "Pending",
      digest,
      work,
      kubeVersion,
      summary,
      wave,
      reason: undefined,
      message: undefined,
      startTime: undefined,
    });
  }
  if (previews.length > 0) draft.set({ pins, installer });
  if (isChanging) draft.set({ isChanging });
  if (removesNodes) draft.set({ removesNodes });
}
