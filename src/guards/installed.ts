import type { ResourceId } from "../resources/envelope.ts";
import { keys } from "../store/keys.ts";
import type { Transaction } from "../store/transaction.ts";
import type { Layout } from "./layout.ts";

/** What the hosts run, as far as the service knows. The inventory says only what they should run. */
export interface Installed extends Layout {
  /** The operation that showed it. */
  operation?: string;
  /** Nothing installed it through the service: it is what the cluster's definition said at that operation. */
  isAssumed?: boolean;
  /** Control planes and etcd members that are gone, though the inventory may still list them. */
  removed?: string[];
}

/** What a step makes of a cluster, if it succeeds. */
export type Effect = { step: number } & (
  | { kind: "assume" | "install"; layout: Layout }
  | { kind: "remove"; hosts: string[] }
  | { kind: "reset" }
);

export interface Installation {
  installed?: Installed;
  /** The unfinished operations that would change it, in the lane's order. */
  pending: { operation: string; effects: Effect[] }[];
}

export function afterEffects(
  before: Installed | undefined,
  effects: Effect[],
  operation?: string,
): Installed | undefined {
  return effects.reduce((installed, effect) => afterEffect(installed, effect, operation), before);
}

function afterEffect(before: Installed | undefined, effect: Effect, operation?: string): Installed | undefined {
  switch (effect.kind) {
    case "assume":
      return before ?? { ...effect.layout, operation, isAssumed: true };
    case "install":
      return { ...effect.layout, operation };
    case "remove": {
      const stays = (host: string): boolean => !effect.hosts.includes(host);
      if (!before) return undefined;
      const removed = [...new Set([...(before.removed ?? []), ...effect.hosts])];
      return { ...before, controlPlanes: before.controlPlanes.filter(stays), etcd: before.etcd.filter(stays), removed };
    }
    case "reset":
      return undefined;
  }
}

export async function readInstallation(tx: Transaction, cluster: ResourceId): Promise<Installation> {
  return (await tx.readCell<Installation>(keys.installation(cluster))) ?? { pending: [] };
}

/** Lets later submissions reckon with an operation that has not ended. */
export async function expectEffects(
  tx: Transaction,
  cluster: ResourceId,
  operation: string,
  effects: Effect[] = [],
): Promise<void> {
  if (effects.every(({ kind }) => kind === "assume")) return;
  const known = await readInstallation(tx, cluster);
  tx.writeCell(keys.installation(cluster), { ...known, pending: [...known.pending, { operation, effects }] });
}

/** Takes the effects of the steps that passed. An operation that will be tried again stays pending. */
export async function settleEffects(
  tx: Transaction,
  cluster: ResourceId,
  { operation, passed, isOver }: { operation: string; passed: Effect[]; isOver: boolean },
): Promise<void> {
  const { installed, pending } = await readInstallation(tx, cluster);
  const settled: Installation = {
    installed: afterEffects(installed, passed, operation),
    pending: pending.filter((entry) => !isOver || entry.operation !== operation),
  };
  tx.writeCell(keys.installation(cluster), settled.installed || settled.pending.length > 0 ? settled : undefined);
}

/** Says how a fact about the installed cluster is known, as the end of a sentence. */
export function sourceOf({ operation, isAssumed }: Installed): string {
  if (operation === undefined) return isAssumed ? "by the cluster's own variables" : "after the step before";
  return isAssumed ? `by the cluster's definition when "${operation}" ran` : `as of "${operation}"`;
}
