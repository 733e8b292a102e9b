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
import type { ResourceKind } from "./kind.ts";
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
