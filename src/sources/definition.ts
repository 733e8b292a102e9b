import type { z } from "zod";
import {
  DEFAULT_NAMESPACE,
  type Metadata,
  newMetadata,
  type RequestMetadata,
  type ResourceId,
  requireCurrentVersion,
} from "../model/envelope.ts";
import { canonicalJson, isObject, type JsonObject } from "../model/json.ts";
import { conflict, type Fault, invalid, notFound } from "../model/problem.ts";
import { listSome } from "../model/text.ts";
import { check, withoutNulls } from "../model/validation.ts";
import type { AddressSettings } from "../platform/http/allow-list.ts";
import type { Masking, Restoring } from "../platform/secrets/masking.ts";
import { keys } from "../store/keys.ts";
import type { Kind, Listed, Notes, Stored } from "../store/kind.ts";
import type { Store } from "../store/store.ts";
import type { Transaction } from "../store/transaction.ts";
import { fieldsOf, presumedFieldsOf, withOtherFields } from "./applied-fields.ts";
import { marksFrom, storedMarksOf, taggingLens, withHashesOf } from "./marks.ts";

/** A kind that users write and nothing runs: a cluster, a ConfigMap or a Secret. */
export interface Definition<
  Request extends { metadata: RequestMetadata } = { metadata: RequestMetadata },
  State = unknown,
  Body = unknown,
> extends Kind<State, Body> {
  requestSchema: z.ZodType<Request>;
  masking: Masking<Body>;
  /** Restores the stored values behind masks, and adds the faults that the schema cannot detect. */
  bodyOf(request: Request, stored: Body | undefined, restoring: Restoring): Body;
  /** Returns the stored body as a request, without fields that conflict with `beside`. Defaults to it as `spec`. */
  asRequest?(stored: Body, beside: Request): JsonObject;
  /** The faults that can still be found in a request that its schema refused. */
  furtherFaults?(value: unknown): Fault[];
  /** The faults that depend on the service's settings. */
  faultsUnder?(settings: AddressSettings, shown: Body): Fault[];
  summarize(body: Body, hash: (text: string) => string): State;
}

/** Where a request's path says that the resource is. */
export interface Target {
  namespace?: string;
  name?: string;
  /** Whether a document may name another namespace than the path does. */
  isDefaultOnly?: boolean;
}

export type WriteMode = "create" | "replace" | "apply";

/** A write that is valid, and is about to be made. */
export interface Change<Body> {
  id: ResourceId;
  stored: Body | undefined;
  body: Body;
  isRelabelled: boolean;
}

export interface Write {
  value: unknown;
  target: Target;
  mode: WriteMode;
  /** False for an apply whose fields a later one should leave alone. */
  track?: boolean;
  /** A plan of an apply, which may show an edit of what a custom resource owns. */
  dryRun?: boolean;
  /** Secrets that the service itself has moved within the value. */
  moved?: Iterable<string>;
}

/** Each method throws to refuse. `namespace` runs before anything is read, so its refusal reveals nothing. */
export interface Permit {
  namespace(namespace: string): void;
  change(change: Change<unknown>): void;
}

export interface Written<State, Body> extends Listed<State, Body> {
  outcome: "created" | "configured" | "unchanged";
}

/** Fills in the name and namespace from the path, and adds a fault where the document disagrees. */
export function atTarget(value: unknown, target: Target, faults: Fault[]): unknown {
  if (!isObject(value) || (value.metadata !== undefined && !isObject(value.metadata))) return value;
  const metadata = { ...value.metadata };
  for (const field of ["namespace", "name"] as const) {
    const wanted = target[field];
    if (wanted === undefined) continue;
    metadata[field] ||= wanted;
    if (metadata[field] !== wanted && !target.isDefaultOnly) {
      faults.push({ path: `metadata.${field}`, message: `must be "${wanted}", as the request's path says.` });
    }
  }
  return { ...value, metadata };
}

/** The part of a definition that `readWrite` needs. */
export type Readable<Request extends { metadata: RequestMetadata }, State, Body> = Omit<
  Definition<Request, State, Body>,
  "summarize"
>;

interface ReadWrite<State, Body> {
  existing: Stored<State> | undefined;
  stored: Body | undefined;
  body: Body;
  isSameBody: boolean;
  /** For the record of a new generation. */
  metadata: Metadata;
  notes: Notes;
}

/** Checks a write and the right to make it, and writes nothing. */
export async function readWrite<Request extends { metadata: RequestMetadata }, State, Body>(
  store: Store,
  tx: Transaction,
  definition: Readable<Request, State, Body>,
  write: Write,
  permit: Permit,
): Promise<ReadWrite<State, Body>> {
  const given = checkedRequest(definition, write);
  const { metadata } = given;
  const id = { namespace: metadata.namespace ?? DEFAULT_NAMESPACE, name: metadata.name };
  permit.namespace(id.namespace);
  const existing = await tx.read(definition, id);
  requireWritable(definition, id, existing, write.mode);
  // Only a replace checks the version, since an exported manifest carries one that means nothing here.
  if (existing && write.mode === "replace") requireCurrentVersion(existing.metadata, metadata.resourceVersion);

  const stored = existing && (await tx.readBody(definition, id));
  const live = existing && stored && { head: existing, body: stored };
  const { request, applied } = withLiveFields(definition, given, write, live);
  const marks = marksFrom(store, [existing && storedMarksOf(existing)]);
  const restoring = definition.masking.restoringFor(request, stored, taggingLens(store, definition, id, marks));
  const body = definition.bodyOf(request, stored, restoring);
  if (restoring.faults.length > 0) throw invalid(restoring.faults);

  const isSameBody = existing !== undefined && canonicalJson(body) === canonicalJson(stored);
  const labelled = { labels: request.metadata.labels, annotations: request.metadata.annotations };
  permit.change({ id, stored, body, isRelabelled: !hasLabels(existing, labelled) });
  const base = existing ? { ...existing.metadata, generation: existing.metadata.generation + 1 } : newMetadata(id, {});
  const moved = [...restoring.unrecognised, ...(write.moved ?? [])];
  const notes = { applied, secretHashes: withHashesOf(store, moved, existing?.notes?.secretHashes) };
  return { existing, stored, body, isSameBody, metadata: { ...base, ...labelled }, notes };
}

function checkedRequest<Request extends { metadata: RequestMetadata }>(
  definition: Pick<Definition<Request>, "requestSchema" | "furtherFaults">,
  write: Write,
): Request {
  const faults: Fault[] = [];
  const value = atTarget(withoutNulls(write.value, ["vars", "values", "data", "stringData"]), write.target, faults);
  const checked = check(definition.requestSchema, value);
  if (checked.faults) throw invalid([...faults, ...checked.faults, ...(definition.furtherFaults?.(value) ?? [])]);
  // A document that disagrees with the path must not be compared with another resource.
  if (faults.length > 0) throw invalid(faults);
  return checked.value;
}

/** Merges the live fields into an apply. A document with this resource's uid is a full copy, so it replaces it. */
function withLiveFields<Request extends { metadata: RequestMetadata }, Body>(
  definition: Pick<Readable<Request, unknown, Body>, "asRequest">,
  request: Request,
  { mode, track = true, value }: Write,
  stored: { head: Stored<unknown>; body: Body } | undefined,
): { request: Request; applied: string[] } {
  const fields = fieldsOf(request).toSorted();
  if (!stored) return { request, applied: mode === "apply" && track ? fields : [] };
  const { labels, annotations, uid } = stored.head.metadata;
  const content = definition.asRequest?.(stored.body, request) ?? { spec: stored.body };
  const live = { metadata: { labels, annotations }, ...content };
  const before = new Set(stored.head.notes?.applied ?? presumedFieldsOf(live));
  const kept = fields.filter((path) => before.has(path));
  const isCopy = isObject(value) && isObject(value.metadata) && value.metadata.uid === uid;
  if (mode !== "apply" || isCopy) return { request, applied: kept };
  return {
    request: withOtherFields(request, { live, removed: before, written: value }),
    applied: track ? fields : kept,
  };
}

export async function writeDefinition<Request extends { metadata: RequestMetadata }, State, Body>(
  store: Store,
  tx: Transaction,
  definition: Definition<Request, State, Body>,
  write: Write,
  permit: Permit,
): Promise<Written<State, Body> & { change: Omit<Change<Body>, "isRelabelled"> }> {
  const { existing, stored, body, isSameBody, metadata, notes } = await readWrite(store, tx, definition, write, permit);
  const change = { id: metadata, stored, body };
  if (existing && isSameBody) return { ...(await relabel(tx, definition, existing, { ...metadata, notes })), change };
  const state = definition.summarize(body, (text) => store.hash(text));
  const shown = maskedBody(store, definition.masking, body, notes);
  const head = tx.put(definition, { metadata, state, notes }, { body, shown });
  return { outcome: existing ? "configured" : "created", head, shown, change };
}

/** The names in the secret-vars annotation are masked on each read instead, since they can change without the body. */
export function maskedBody<Body>(store: Store, masking: Masking<Body>, body: Body, notes: Notes): Body {
  return masking.mask(body, marksFrom(store, [{ names: [], hashes: notes.secretHashes ?? [] }]));
}

function requireWritable(kind: Kind, id: ResourceId, existing: Stored<unknown> | undefined, mode: WriteMode): void {
  if (!existing && mode === "replace") throw notFound(kind.kind, id);
  if (existing?.metadata.deletionTimestamp) throw conflict("Deleting", `${kind.kind} "${id.name}" is being deleted.`);
  if (existing && mode === "create") {
    throw conflict("AlreadyExists", `${kind.kind} "${id.name}" already exists. Change it with PUT, PATCH or /apply.`);
  }
}

type Labelled = Pick<RequestMetadata, "labels" | "annotations">;

export function hasLabels(stored: Stored<unknown> | undefined, wanted: Labelled): boolean {
  const textOf = ({ labels = {}, annotations = {} }: Labelled): string => canonicalJson([labels, annotations]);
  return textOf(stored?.metadata ?? {}) === textOf(wanted);
}

export async function relabel<State, Body>(
  tx: Transaction,
  kind: Kind<State, Body>,
  head: Stored<State>,
  { labels, annotations, notes = head.notes }: Labelled & { notes?: Notes },
): Promise<Written<State, Body>> {
  const shown = await tx.readShown(kind, head.metadata);
  const outcome = hasLabels(head, { labels, annotations }) ? "unchanged" : "configured";
  // Do not add notes to a record that has none: they would imply that this release masked it.
  const noted = head.notes && notes;
  if (outcome === "unchanged" && canonicalJson(noted) === canonicalJson(head.notes)) return { outcome, head, shown };
  const metadata = { ...head.metadata, labels, annotations };
  return { outcome, head: tx.put(kind, { metadata, state: head.state, notes: noted }), shown };
}

export async function requireUnneeded(tx: Transaction, kind: Kind, id: ResourceId): Promise<void> {
  const users = (await tx.readMembers(keys.neededBy(kind.plural, id))).toSorted();
  if (users.length === 0) return;
  const named = listSome(users);
  throw conflict(
    "InUse",
    `${kind.kind} "${id.name}" is needed by unfinished operations: ${named}. Wait, or cancel them.`,
  );
}

export async function deleteDefinition<State, Body>(
  store: Store,
  kind: Kind<State, Body>,
  id: ResourceId,
): Promise<Listed<State, Body>> {
  return store.transact(async (tx) => {
    const head = await tx.read(kind, id);
    if (!head) throw notFound(kind.kind, id);
    await requireUnneeded(tx, kind, id);
    const shown = await tx.readShown(kind, id);
    tx.essential = true;
    tx.erase(kind, head);
    return { head, shown };
  });
}
