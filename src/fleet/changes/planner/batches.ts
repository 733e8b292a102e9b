import { childPath } from "../../../model/json.ts";
import { didYouMean } from "../../../model/suggest.ts";
import { type Definition, type PlanRequest, Unplannable } from "./model.ts";

type Size = number | string;

const EVERY_GROUP = "all";

/** As in Ansible, a percentage is rounded down but not to zero. */
function countOf(size: Size, total: number): number {
  return typeof size === "number" ? size : Math.max(1, Math.floor((Number.parseFloat(size) * total) / 100));
}

/**
 * Splits workers into batches. A host belongs to the first named group that has it, and the rest come last.
 * A percentage is of the workers that the definition has, so that it means the same after some are done.
 */
export function batchesOf(
  hosts: string[],
  batchSize: PlanRequest["batchSize"] = 1,
  definition: Definition,
): string[][] {
  const { [EVERY_GROUP]: usual = 1, ...named } =
    typeof batchSize === "object" ? batchSize : { [EVERY_GROUP]: batchSize };
  const left = new Set(hosts);
  const workers = new Set(definition.nodes);
  for (const host of definition.controlPlanes) workers.delete(host);
  const take = (members: Iterable<string>, size: Size): string[][] => {
    const inGroup = [...members];
    const count = countOf(size, inGroup.filter((host) => workers.delete(host)).length);
    const taken = inGroup.filter((host) => left.delete(host));
    return Array.from({ length: Math.ceil(taken.length / count) }, (_, at) =>
      taken.slice(at * count, (at + 1) * count),
    );
  };
  const byGroup = Object.entries(named).flatMap(([group, size]) => {
    const members = definition.groups.get(group);
    const near = didYouMean(group, [...definition.groups.keys()]);
    if (!members)
      throw new Unplannable("GroupMissing", childPath("spec.batchSize", group), `is no group of the inventory.${near}`);
    return take(members, size);
  });
  return [...byGroup, ...take(new Set([...hosts, ...workers]), usual)];
}
