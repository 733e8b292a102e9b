// How many workers are taken out at once.

import { childPath } from "../../../model/json.ts";
import { didYouMean } from "../../../model/suggest.ts";
import { type Definition, type Member, type PlanRequest, Unplannable } from "./model.ts";

type Size = number | string;

/** As in Ansible, a percentage is rounded down but not to zero. */
function countOf(size: Size, total: number): number {
  return typeof size === "number" ? size : Math.max(1, Math.floor((Number.parseFloat(size) * total) / 100));
}

function hostsIn(group: string, { groups }: Definition): readonly string[] {
  const hosts = groups.get(group);
  if (hosts) return hosts;
  const message = `is no group of the inventory.${didYouMean(group, groups.keys())}`;
  throw new Unplannable("GroupMissing", childPath("spec.batchSize", group), message);
}

/**
 * Splits workers into batches. A host belongs to the first named group that has it, and the rest come last.
 * A percentage is of the workers that the definition has, so that it means the same after some are done.
 */
export function batchesOf(due: Member[], batchSize: PlanRequest["batchSize"] = 1, definition: Definition): Member[][] {
  const { all = 1, ...byGroup } = typeof batchSize === "object" ? batchSize : { all: batchSize };
  const workers = new Set(definition.nodes);
  for (const host of definition.controlPlanes) workers.delete(host);
  const batches: Member[][] = [];
  const split = (members: Member[], count: number): void => {
    for (let at = 0; at < members.length; at += count) batches.push(members.slice(at, at + count));
  };
  let rest = due;
  for (const [group, size] of Object.entries(byGroup)) {
    const own = new Set(hostsIn(group, definition).filter((host) => workers.has(host)));
    const members = rest.filter(({ host }) => own.has(host));
    split(members, countOf(size, own.size));
    rest = rest.filter(({ host }) => !own.has(host));
    for (const host of own) workers.delete(host);
  }
  split(rest, countOf(all, workers.size));
  return batches;
}
