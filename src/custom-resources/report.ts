// Writes an object's status, labels and events, but only those that have changed.

import { DEFAULT_NAMESPACE, labelValueSchema } from "../model/envelope.ts";
import { canonicalJson, type JsonObject } from "../model/json.ts";
import { messageOf, type Problem, shownFault } from "../model/problem.ts";
import { conditionsIn, type Standing, stamp, standingOfRefusal, statementsOf } from "./conditions.ts";
import { auditObject, type Context, linkOf } from "./context.ts";
import { conditionsFieldOf, isCluster, isOperation } from "./kinds.ts";
import { kubeanConditionsOf, kubeanFieldsOf } from "./kubean-status.ts";
import { markOf } from "./mark.ts";
import { ANNOTATIONS, annotationOf, type KubeObject, type Tracked } from "./object.ts";
import { type Observed, observe } from "./observe.ts";
import { isOver, PENDING, phaseOf } from "./past.ts";
import { runOf } from "./runs.ts";
import { keepAllowed } from "./structural.ts";

const MOST_ERRORS = 20;
const MOST_EVENT_CHARACTERS = 1000;
/** etcd takes about 1.5 MiB for the whole object. */
const MOST_CHARACTERS = 512 * 1024;

export interface Report {
  tracked: Tracked;
  object: KubeObject;
  /** Why the object, or its last edit, is not accepted. */
  refusal?: Problem;
  /** For one of kubean's clusters, its operations' objects. Without them, its `conditions` stay as they are. */
  operations?: KubeObject[];
}

interface Verdict {
  observed: Observed;
  standing: Standing;
  isLinked: boolean;
  retries?: number;
}

export async function report(context: Context, given: Report): Promise<Observed> {
  const { tracked, object, refusal } = given;
  const link = await linkOf(context, tracked);
  const isLinked = link?.uid === object.metadata.uid;
  const observed = await observe(context, tracked, object, isLinked);
  const standing = refusal ? standingOfRefusal(refusal) : observed.standing;
  const verdict = { observed, standing, isLinked, retries: isLinked ? link.retries : undefined };

  const schema = context.schemas.get(tracked.kind) ?? {};
  const status = keepAllowed(withinLimit(statusOf(given, verdict)), schema);
  const isSame = canonicalJson(status) === canonicalJson(object.status ?? {});
  const written = isSame ? object : await tracked.writeStatus(object, status);
  const note = schema.properties?.reason ? undefined : noteOf(given, verdict);
  const after = await writeMetadata(tracked, written, note);

  // Only the worker whose write went through sees a difference. Work that is recorded as history gets no event.
  if (gistOf(tracked, after) !== gistOf(tracked, object) && standing.reason !== "Recorded") {
    await recordEvent(context, tracked, after, standing);
    if (refusal && standing.state === "Stalled") await auditObject(context, tracked, "applyObject", refusal);
  }
  return observed;
}

function statusOf(given: Report, { observed, standing, isLinked, retries }: Verdict): JsonObject {
  const { tracked, object, refusal } = given;
  const [field, { generation }] = [conditionsFieldOf(tracked.kind), object.metadata];
  const statements = [...statementsOf(standing, refusal && standing), ...(observed.statements ?? [])];
  // Work that was accepted keeps its own reason beside its phase.
  const { reason, message } = isLinked && runOf(tracked.kind) ? observed.standing : standing;
  return {
    ...observed.status,
    ...fieldsOfKind(given, observed.status),
    reason,
    message,
    errors: refusal?.errors.length ? refusal.errors.slice(0, MOST_ERRORS).map(shownFault) : undefined,
    observedGeneration: generation,
    observedRetry: retries || undefined,
    [field]: stamp(statements, conditionsIn(object.status?.[field]), generation),
  };
}

function fieldsOfKind({ tracked: { kind }, object, refusal, operations }: Report, status: JsonObject): JsonObject {
  if (kind.isKubean && isCluster(kind))
    return { conditions: operations ? kubeanConditionsOf(operations) : conditionsIn(object.status?.conditions) };
  if (!isOperation(kind)) return {};
  const isEdited = refusal?.code === "SpecDiffers" && status.digest !== undefined;
  return { hasModified: isEdited || status.hasModified, ...(kind.isKubean && kubeanFieldsOf(status)) };
}

/** A very large roll-out or change loses its long lists. The API has them. */
function withinLimit(status: JsonObject): JsonObject {
  if (JSON.stringify(status).length <= MOST_CHARACTERS) return status;
  const isLong = (value: unknown): boolean => (JSON.stringify(value)?.length ?? 0) > MOST_CHARACTERS / 4;
  return Object.fromEntries(Object.entries(status).filter(([, value]) => !isLong(value)));
}

/** kubean's own definitions have no field for a reason, so an annotation holds it. */
function noteOf({ refusal }: Report, { standing, observed: { status } }: Verdict): string | undefined {
  const { state, reason, message } = standing;
  const isPlain = state === "Ready" || reason === status.phase || reason === "Recorded";
  return isPlain && !refusal ? undefined : `${state}/${reason}: ${message}`;
}

/** The labels that kubean's operator gives an operation. */
function kubeanLabelsOf(object: KubeObject): Record<string, string | undefined> {
  const clusterName = labelValueSchema.safeParse(object.spec?.cluster).data;
  const { hasCompleted } = object.metadata.labels ?? {};
  // Until the object has a phase, this label may be all that says it has run.
  const phase = phaseOf(object) ?? PENDING;
  return {
    clusterName,
    hasCompleted: isOver(phase) ? "done" : phase === PENDING && !markOf(object) ? hasCompleted : undefined,
  };
}

function differing(
  wanted: Record<string, string | undefined>,
  present: Record<string, string> = {},
): object | undefined {
  const entries = Object.entries(wanted).filter(([key, value]) => value !== present[key]);
  return entries.length > 0 ? Object.fromEntries(entries.map(([key, value]) => [key, value ?? null])) : undefined;
}

async function writeMetadata(tracked: Tracked, object: KubeObject, note: string | undefined): Promise<KubeObject> {
  const { kind } = tracked;
  const labels = differing(kind.isKubean && isOperation(kind) ? kubeanLabelsOf(object) : {}, object.metadata.labels);
  const annotations = differing({ [ANNOTATIONS.status]: note }, object.metadata.annotations);
  return labels || annotations ? tracked.merge(object, { metadata: { labels, annotations } }) : object;
}

/** The phase and the reason. An event is sent when either changes. */
function gistOf({ kind }: Tracked, object: KubeObject): string {
  const ready = conditionsIn(object.status?.[conditionsFieldOf(kind)]).find(({ type }) => type === "Ready");
  const reason = ready?.reason ?? annotationOf(object, "status")?.split(":")[0];
  return [runOf(kind) && phaseOf(object), reason].join();
}

/** Never throws, since an event is only a courtesy. Kubernetes keeps those of cluster-scoped objects in `default`. */
export async function recordEvent(
  { api, engine }: Context,
  { kind, key }: Tracked,
  { metadata: { name, namespace, uid } }: KubeObject,
  { state, reason, message }: Standing,
): Promise<void> {
  const time = new Date().toISOString();
  const body = {
    metadata: { generateName: `${name.slice(0, 50).replace(/[.-]+$/, "")}-` },
    involvedObject: { apiVersion: `${kind.group}/${kind.version}`, kind: kind.kind, name, namespace, uid },
    type: state === "Stalled" ? "Warning" : "Normal",
    reason,
    message: message.slice(0, MOST_EVENT_CHARACTERS),
    source: { component: "clusterops" },
    firstTimestamp: time,
    lastTimestamp: time,
    count: 1,
  };
  await api
    .request({ method: "POST", path: `/api/v1/namespaces/${namespace ?? DEFAULT_NAMESPACE}/events`, body })
    .catch((error: unknown) => engine.logger.warn({ object: key, cause: messageOf(error) }, "an event was not stored"));
}
