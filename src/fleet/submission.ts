// How a change or a roll-out is submitted. Each runs at most once under its name, and its spec never changes.

import { randomBytes } from "node:crypto";
import type { z } from "zod";
import { type Caller, requireRight } from "../access/rights.ts";
import { ACTIONS } from "../actions/catalog.ts";
import { HISTORY_NEEDS_NAME, type PastOutcome, pastOutcomeOf } from "../engine/record/history.ts";
import type { OperationSpec } from "../engine/record/spec.ts";
import { requireMaySubmit } from "../engine/submission/permit.ts";
import { DEFAULT_NAMESPACE, type RequestMetadata, type ResourceId, requireCurrentVersion } from "../model/envelope.ts";
import { differingPaths } from "../model/json.ts";
import { conflict, type Fault, invalid, notFound, Problem, refusal } from "../model/problem.ts";
import { check, withoutNulls } from "../model/validation.ts";
import type { Masking } from "../platform/secrets/masking.ts";
import { atTarget, hasLabels, relabel, type Target, type WriteMode, type Written } from "../sources/definition.ts";
import type { Kind } from "../store/kind.ts";
import type { Store } from "../store/store.ts";
import type { Transaction } from "../store/transaction.ts";

export interface Submission<Spec> {
  namespace: string;
  metadata: Partial<RequestMetadata> & { generateName?: string };
  spec: Spec;
  caller: Caller;
  idempotencyKey?: string;
  /** The outcome in the request's status. If set, the submission is recorded as history. */
  past?: PastOutcome;
}

export interface SubmittedKind<State, Spec> {
  kind: Kind<State, Spec>;
  /** What messages call it. */
  noun: string;
  masking: Masking<Spec>;
  /** The start of a generated name, unless the request gives one. */
  namePrefixOf(spec: Spec): string;
}

/** `requireAllowed` makes the kind's own checks: of what its schema cannot detect, and of the caller's rights. */
export function readSubmission<Spec>(
  schema: z.ZodType<{ metadata?: Submission<Spec>["metadata"]; spec: Spec; status?: unknown }>,
  { given, target, caller }: { given: unknown; target: Target; caller: Caller },
  requireAllowed: (namespace: string, spec: Spec) => void,
): Submission<Spec> {
  const faults: Fault[] = [];
  const checked = check(schema, atTarget(withoutNulls(given, ["vars", "values"]), target, faults));
  if (checked.faults || faults.length > 0) throw invalid([...faults, ...(checked.faults ?? [])]);
  const { metadata = {}, spec, status } = checked.value;
  const namespace = metadata.namespace ?? DEFAULT_NAMESPACE;
  requireAllowed(namespace, spec);
  const past = pastOutcomeOf(status);
  if (past && metadata.name === undefined) throw invalid([HISTORY_NEEDS_NAME]);
  return { namespace, metadata, spec, caller, past };
}

/** Requires the right to submit an operation that stands for the work. `place` moves a fault to the work's own field. */
export function requireMaySubmitAs(
  caller: Caller,
  namespace: string,
  operation: OperationSpec,
  place: (fault: Fault) => Fault,
): void {
  try {
    requireMaySubmit(ACTIONS, caller, namespace, operation);
  } catch (error) {
    if (!(error instanceof Problem) || error.errors.length === 0) throw error;
    throw refusal(error.status, error.code, error.errors.map(place));
  }
}

export function idOf<Spec>(
  store: Store,
  submitted: SubmittedKind<unknown, Spec>,
  submission: Submission<Spec>,
): ResourceId {
  const { namespace, metadata, spec, idempotencyKey } = submission;
  const suffix = idempotencyKey ? store.hash(idempotencyKey).slice(0, 10) : randomBytes(5).toString("hex");
  return { namespace, name: metadata.name ?? `${metadata.generateName ?? submitted.namePrefixOf(spec)}${suffix}` };
}

async function differencesFrom<Spec>(
  tx: Transaction,
  { kind, masking }: SubmittedKind<unknown, Spec>,
  id: ResourceId,
  spec: Spec,
): Promise<string[]> {
  const stored = await tx.readBody(kind, id);
  return differingPaths(stored, masking.unmask(spec, stored, "spec", []), "spec");
}

/** For PUT, PATCH and /apply. A known name with the same spec starts nothing, and takes only labels and annotations. */
export async function defineOnce<State, Spec>(
  tx: Transaction,
  submitted: SubmittedKind<State, Spec>,
  { namespace, metadata, spec, caller, mode }: Submission<Spec> & { mode: WriteMode },
  create: (id: ResourceId) => Promise<Written<State, Spec>>,
): Promise<Written<State, Spec>> {
  const { kind, noun } = submitted;
  if (metadata.name === undefined) throw invalid([{ path: "metadata.name", message: "is required." }]);
  const id = { namespace, name: metadata.name };
  const known = await tx.read(kind, id);
  if (!known && mode === "replace") throw notFound(kind.kind, id);
  if (!known) return create(id);
  if (mode === "replace") requireCurrentVersion(known.metadata, metadata.resourceVersion);
  if (!hasLabels(known, metadata)) requireRight(caller, { role: "admin" }, namespace);
  const message = `differs from the ${noun} of this name, and a spec never changes. Give this one a new name.`;
  const faults = (await differencesFrom(tx, submitted, id, spec)).map((path) => ({ path, message }));
  if (faults.length > 0) throw refusal(409, "SpecDiffers", faults);
  return relabel(tx, kind, known, metadata);
}

/** For POST. A known name is refused, unless the request repeats the first one's idempotency key and spec. */
export function submitOnce<State extends { idempotencyHash?: string }, Spec>(
  store: Store,
  submitted: SubmittedKind<State, Spec>,
  submission: Submission<Spec>,
  create: (tx: Transaction, id: ResourceId) => Promise<Written<State, Spec>>,
): Promise<Written<State, Spec>> {
  const { kind, noun } = submitted;
  const { idempotencyKey, spec } = submission;
  const id = idOf(store, submitted, submission);
  return store.transact(async (tx) => {
    const known = await tx.read(kind, id);
    if (!known) return create(tx, id);
    if (!idempotencyKey || known.state.idempotencyHash !== store.hash(idempotencyKey)) {
      const detail = `${kind.kind} "${id.name}" already exists. To finish what it left, use a new name.`;
      throw conflict("AlreadyExists", detail);
    }
    if ((await differencesFrom(tx, submitted, id, spec)).length > 0) {
      const message = `was first sent with another body, for the ${noun} "${id.name}". Use a new key.`;
      throw refusal(422, "IdempotencyKeyReused", [{ path: "Idempotency-Key", message }]);
    }
    return { outcome: "unchanged", head: known, shown: await tx.readShown(kind, id) };
  });
}
