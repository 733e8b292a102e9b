import type { z } from "zod";
import type { Need } from "../../access/rights.ts";
import type { Engine } from "../../engine/engine.ts";
import type { View } from "../../engine/reading/view.ts";
import type { DefinedKind } from "../../engine/submission/define.ts";
import type { Automator } from "../../fleet/automations/delete.ts";
import type { ResourceId } from "../../model/envelope.ts";
import { notFound } from "../../model/problem.ts";
import type { Choices } from "../../model/selectors.ts";
import type { Masking } from "../../platform/secrets/masking.ts";
import type { Companion, Whole } from "../../store/companion.ts";
import type { Head, Kind, Listed, Stored } from "../../store/kind.ts";
import type { Store } from "../../store/store.ts";
import type { Transaction } from "../../store/transaction.ts";

export interface LogFile {
  id: string;
  attempt: number;
  ending: "log" | "results.jsonl";
}

/** How a kind is exported and imported. A record is exported as stored, so most kinds need few of these options. */
export interface Portability<State = unknown, Body = unknown> {
  /** Whether import accepts an edited file. */
  takesEdits?: boolean;
  /** Lists the records to export. By default, these are all that the API lists. */
  list?(store: Store): Promise<ResourceId[]>;
  /** Changes the record so that nothing runs after an import, with an optional warning. */
  atRest?(whole: Whole<State, Body>): { whole: Whole<State, Body>; warning?: string };
  /** The resource that must exist for this record to be imported. */
  owner?(head: Head<State>): { kind: Kind; id: ResourceId };
  companions?: Record<string, Partial<Companion<State>>>;
  /** Runs after the record and its companions are stored, in the same transaction. It may return a warning. */
  arrive?(engine: Engine, tx: Transaction, head: Head<State>): Promise<string | undefined>;
  logs?(head: Head<State>): LogFile[];
}

/** A resource that another refers to. */
export type ReferenceTarget = ResourceId & { kind: Kind };

/** The store, or a transaction's view of it. */
export type Records = Pick<Store, "get" | "head">;

export interface References {
  /** Returns the indexes to search, or none if this kind cannot refer to the target's kind. */
  termsFor(target: ReferenceTarget): string[];
  targetsOf(store: Records, id: ResourceId): Promise<ReferenceTarget[]>;
}

/** How an apply compares and prunes a kind that is a definition. */
export interface Declarable<State = unknown, Body = unknown> {
  masking: Masking<Body>;
  /** The body is the document's `spec`, and not its top-level fields. */
  isSpec?: boolean;
  /** Deletes a record that the transaction has read, or marks it as deleted. Throws a 409 if it is in use. */
  prune(engine: Engine, tx: Transaction, head: Stored<State>): Promise<unknown> | void;
  /** Finishes the deletion of a marked record, after the commit. A worker does so too. */
  finish?(automator: Automator, head: Stored<State>): Promise<unknown>;
}

/** All that the API, /apply and an export know of a kind. */
export interface ResourceKind<State = unknown, Body = unknown> {
  kind: Kind<State, Body>;
  /** Its name in the OpenAPI document. */
  title: string;
  schema: z.ZodType;
  /** Who may read it. By default, a viewer. */
  readers?: Need;
  /** The valid field selector values of fields whose values depend on the service's wiring. */
  choices?: Choices;
  present(view: View, item: Listed<State, Body>): Promise<object> | object;
  /** Summarises an edited resource for the audit trail. The summary must hold no secret. */
  gistOf?(shown: Body): string;
  /** Throws for a record that is stored but not shown. */
  requireShown?(head: Stored<State>): void;
  /** Whether a watch of this single resource should end. */
  isOver?(head: Stored<State>): boolean;
  /** How /apply writes the kind. Unless the kind starts operations, this also gives it POST, PUT and PATCH. */
  defined?: DefinedKind<State, Body>;
  /** Without it, a dry run shows no diff of the kind, and an apply never prunes it. */
  declarable?: Declarable<State, Body>;
  /** For a kind whose DELETE takes no options. */
  remove?: (engine: Engine, id: ResourceId) => Promise<Listed<State, Body>>;
  /** Finds the resources that this kind refers to, so that deleting one of them can warn. */
  references?: References;
  /** Without it, the kind is left out of an export. */
  portable?: Portability<State, Body>;
}

export async function requireItem<State, Body>(
  store: Store,
  served: ResourceKind<State, Body>,
  id: ResourceId,
): Promise<Listed<State, Body>> {
  const item = await store.get(served.kind, id);
  if (!item) throw notFound(served.title.replace("Operation", "operation"), id);
  served.requireShown?.(item.head);
  return item;
}

export function locationOf(kind: Kind, { namespace, name }: ResourceId): string {
  return `/api/v1/namespaces/${namespace}/${kind.plural}/${name}`;
}
