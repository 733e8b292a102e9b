// One pass over a cluster's objects: first the cluster, then its work in the order of creation, then their statuses.

import { formatObject } from "../access/objects.ts";
import { isObject } from "../model/json.ts";
import { conflict, Problem } from "../model/problem.ts";
import { hasStatus } from "../platform/kubernetes/errors.ts";
import type { OutsideSources } from "../sources/reference.ts";
import { carryDefinition, releaseDefinition } from "./carry-definition.ts";
import { carryRun, releaseRun } from "./carry-run.ts";
import { Waiting } from "./conditions.ts";
import { auditObject, type Context, linkOf } from "./context.ts";
import { awaitAbandonedJob, inherit, RUNNING_ELSEWHERE } from "./inherit.ts";
import { isCluster, isOperation } from "./kinds.ts";
import { isRace, type KubeObject, ObjectChanged, type Tracked, versionOf } from "./object.ts";
import { requireReferences } from "./observe.ts";
import { kubeanJobOf, pastOf } from "./past.ts";
import { publishKept } from "./publish.ts";
import { report } from "./report.ts";
import { runOf } from "./runs.ts";

/** An object, with what this worker remembers of it. */
export interface Entry {
  tracked: Tracked;
  /** When its spec was first seen. */
  since: number;
  /** For work, the service has accepted it. */
  isAccepted: boolean;
  /** For a cluster, the uid and generation whose references were all found. */
  resolved?: string;
}

/** What an object needs after a pass: nothing, another pass at this time, or another as after a failure. */
export type Next = undefined | number | "backOff" | { error: unknown };

export interface Pass {
  /** The objects to work on, oldest first. */
  due: Entry[];
  /** Those of kubean's operations that the cluster has, oldest first. */
  operations(): KubeObject[];
  /** When a Cluster object of the namespace was last edited. */
  clustersSince: number;
  settle(entry: Entry, next: Next): void;
}

/** kubectl applies a folder in the order of its files' names, so new variables often come just after their operation. */
const SETTLE_MS = 2000;
const POLL_MS = 1000;

/** Each ConfigMap is read once, so one that arrives during the pass cannot let a later operation go first. */
function readingOnce(outside: OutsideSources): OutsideSources {
  const answers = new Map<string, ReturnType<OutsideSources["read"]>>();
  return {
    ...outside,
    read(...question) {
      const answer = answers.get(question.join(" ")) ?? outside.read(...question);
      answers.set(question.join(" "), answer);
      return answer;
    },
  };
}

/** Returns the refusal, if there is one. Kubernetes' refusal to let us work is one too. */
async function refusalOf(work: () => Promise<unknown>): Promise<Problem | undefined> {
  try {
    await work();
    return undefined;
  } catch (error) {
    if (hasStatus(error, 403)) return conflict("KubernetesForbidden", error.message);
    if (error instanceof Problem) return error;
    throw error;
  }
}

/** The object, if no edit has come since `before`. A status must not claim a generation that was never carried. */
function unedited({ current }: Tracked, before: KubeObject): KubeObject {
  if (versionOf(current) !== versionOf(before)) throw new ObjectChanged();
  return current;
}

function operatorOf({ takeover }: Context, { kind }: Tracked): Waiting | undefined {
  const { operator } = takeover;
  return kind.isKubean && operator ? new Waiting(operator.reason, operator.message) : undefined;
}

/** Why no further work may be submitted in a pass. "briefly" is for a moment's wait, which no status shows. */
type Hold = Problem | "briefly" | undefined;

const attempt = (work: Promise<Next>): Promise<Next> => work.catch((error: unknown) => ({ error }));

export async function passOver(given: Context, pass: Pass): Promise<void> {
  const context = { ...given, engine: { ...given.engine, outside: readingOnce(given.engine.outside) } };
  const present = pass.due.filter(({ tracked }) => tracked.object);
  for (const entry of pass.due.filter(({ tracked }) => !tracked.object))
    pass.settle(entry, await attempt(release(context, entry.tracked)));

  let hold: Hold;
  const carried = new Map<Entry, Carried>();
  for (const entry of present.filter(({ tracked }) => !runOf(tracked.kind))) {
    const failure = await attempt(carry(context, entry.tracked).then((result) => void carried.set(entry, result)));
    if (failure) pass.settle(entry, failure);
    hold ??= failure ? "briefly" : holdFor(entry.tracked, carried.get(entry)?.refusal);
  }
  for (const entry of present.filter(({ tracked }) => runOf(tracked.kind))) {
    const next = await attempt(passOverRun(context, pass, entry, hold));
    if (!context.takeover.jobs.has(entry.tracked.key)) hold ??= holdBehind(entry, next);
    pass.settle(entry, next);
  }
  for (const [entry, result] of carried)
    pass.settle(entry, await attempt(reportDefinition(context, pass, entry, result)));
}

interface Carried {
  object: KubeObject;
  refusal: Problem | undefined;
}

async function carry(context: Context, tracked: Tracked): Promise<Carried> {
  const object = tracked.current;
  const refusal = operatorOf(context, tracked) ?? (await refusalOf(() => carryDefinition(context, tracked, object)));
  return { object, refusal };
}

/** Work must not start from a cluster's last definition while its object says something else. */
function holdFor({ key }: Tracked, refusal: Problem | undefined): Hold {
  if (!refusal || refusal instanceof Waiting) return refusal;
  return new Waiting("ClusterNotAccepted", `${key}: ${refusal.message}`);
}

/** New work that is only delayed keeps its place. Work that is refused lets later work go first. */
function holdBehind({ tracked: { key, object }, isAccepted }: Entry, next: Next): Hold {
  if (isAccepted || !object || pastOf(object) || next === undefined || next === "backOff") return undefined;
  if (typeof next === "number" || isRace(next.error)) return "briefly";
  return new Waiting("WaitingForEarlier", `It waits for ${key}, which cannot be read at present.`);
}

async function release(context: Context, tracked: Tracked): Promise<Next> {
  const link = await linkOf(context, tracked);
  if (link && !link.isReleased && formatObject(link.object) === tracked.key) {
    if (await tracked.fetch()) throw new ObjectChanged();
    const run = runOf(tracked.kind);
    await (run ? releaseRun(context, tracked, run, link) : releaseDefinition(context, tracked, link));
    await auditObject(context, tracked, "deleteObject", "released");
  }
  return (await refusalOf(() => awaitAbandonedJob(context, tracked))) ? Date.now() + POLL_MS : undefined;
}

async function reportDefinition(context: Context, pass: Pass, entry: Entry, carried: Carried): Promise<Next> {
  const { tracked } = entry;
  let [object, { refusal }] = [unedited(tracked, carried.object), carried];
  const isOurs = isCluster(tracked.kind) && !operatorOf(context, tracked);
  if (isOurs && !refusal) {
    refusal = await refusalOf(async () => {
      if (tracked.kind.isKubean) object = await publishKept(context, tracked, object);
      const version = versionOf(object);
      if (entry.resolved !== version) await requireReferences(context, tracked);
      entry.resolved = version;
    });
  }
  const operations = isOurs && tracked.kind.isKubean ? pass.operations() : undefined;
  const { isUnsettled } = await report(context, { tracked, object, refusal, operations });
  if (refusal) return operatorOf(context, tracked) ? undefined : "backOff";
  return isUnsettled ? Date.now() + POLL_MS : undefined;
}

/** A script starts at once. Other work waits for SETTLE_MS, which is little beside its own duration. */
function settlesAt({ tracked, since }: Entry, { spec = {} }: KubeObject, { clustersSince }: Pass): number {
  if (!isOperation(tracked.kind))
    return Math.max(since, tracked.kind.kind === "Rollout" ? clustersSince : 0) + SETTLE_MS;
  const steps = [spec, spec.preHook, spec.postHook].flat().filter(isObject);
  return steps.every(({ actionType }) => actionType === "shell") ? 0 : since + SETTLE_MS;
}

async function passOverRun(context: Context, pass: Pass, entry: Entry, hold: Hold): Promise<Next> {
  const { tracked } = entry;
  const [run, operator] = [runOf(tracked.kind), operatorOf(context, tracked)];
  let object = tracked.current;
  entry.isAccepted = (await linkOf(context, tracked))?.uid === object.metadata.uid;
  // While kubean's operator is alive, it writes the status of the work that it began.
  if (operator && (kubeanJobOf(object) || (!entry.isAccepted && pastOf(object)))) return undefined;
  const isNew = !entry.isAccepted && !pastOf(object);
  const readyAt = Math.max(settlesAt(entry, object, pass), hold === "briefly" ? Date.now() + POLL_MS : 0);
  if (isNew && Date.now() < readyAt) return readyAt;

  const refusal = await refusalOf(async () => {
    const cause = operator ?? hold;
    if (isNew && cause instanceof Problem) throw cause;
    if (isOperation(tracked.kind)) object = await inherit(context, tracked, object);
    if (run) await carryRun(context, tracked, run, object);
  });
  entry.isAccepted = (await linkOf(context, tracked))?.uid === object.metadata.uid;
  await report(context, { tracked, object: unedited(tracked, object), refusal });
  return nextAfter(entry, refusal);
}

function nextAfter(entry: Entry, refusal: Problem | undefined): Next {
  if (!refusal || (entry.isAccepted && refusal.code === "SpecDiffers")) return undefined;
  if (refusal.status >= 500) return { error: refusal };
  return refusal.code === RUNNING_ELSEWHERE ? Date.now() + POLL_MS : "backOff";
}
