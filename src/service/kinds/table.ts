import type { Kind } from "../../store/kind.ts";
import {
  artifactSetKind,
  clusterKind,
  configMapKind,
  manifestKind,
  notifierKind,
  secretKind,
  tokenKind,
} from "./definitions.ts";
import { automationKind, changeKind, rolloutKind } from "./fleet.ts";
import type { Declarable, ResourceKind } from "./kind.ts";
import { operationKind } from "./operations.ts";

/** Every kind that the API serves. /apply and an import keep this order, since a kind may check those before it. */
export const KINDS: ResourceKind[] = [
  configMapKind,
  secretKind,
  clusterKind,
  notifierKind,
  manifestKind,
  artifactSetKind,
  operationKind,
  automationKind,
  rolloutKind,
  changeKind,
  tokenKind,
];

/** The kinds that /apply accepts besides operations. */
export const APPLIED_KINDS = KINDS.flatMap(({ defined }) => defined ?? []);

export type DeclarableKind = Declarable & { kind: Kind };

export const DECLARABLE_KINDS: DeclarableKind[] = KINDS.flatMap(({ kind, declarable }) =>
  declarable ? { ...declarable, kind } : [],
);

/** Returns undefined for a kind that is no definition. */
export function declarableKindOf(name: string): DeclarableKind | undefined {
  return DECLARABLE_KINDS.find(({ kind }) => kind.kind === name);
}
