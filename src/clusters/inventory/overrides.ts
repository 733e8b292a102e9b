// Finds the variables that are set in one place and overridden in another.

import { z } from "zod";
import { toJson } from "../../platform/yaml/yaml-values.ts";
import type { Variables } from "./membership.ts";
import type { ResolvedInventory } from "./resolve.ts";

const NAMED_HOSTS = 5;

const settingSchema = z
  .object({
    source: z.enum(["inventory", "file", "vars", "varsFrom"]).meta({ description: "vars is also a varsConfRef." }),
    path: z.string().optional().meta({ description: "A file's, such as group_vars/all.yml." }),
    group: z.string().optional(),
    host: z.string().optional().meta({ description: "The first, if several hosts each have a setting." }),
    value: z.unknown().optional().meta({ description: "Masked as in the cluster's spec." }),
  })
  .meta({ id: "VariableSetting" });

export type Setting = z.infer<typeof settingSchema>;

const overrideSchema = z
  .object({
    name: z.string(),
    loser: settingSchema,
    winner: settingSchema,
    hosts: z.array(z.string()).meta({ description: "The first few on which it is overridden." }),
    hostCount: z.int(),
  })
  .meta({ id: "VariableOverride" });

export type Override = z.infer<typeof overrideSchema>;

export const overrideListSchema = z
  .object({
    items: z.array(overrideSchema),
    unusedFiles: z.array(z.string()).meta({ description: "Files of variables that apply to no host." }),
  })
  .meta({ id: "VariableOverrideList" });

export type OverrideList = z.infer<typeof overrideListSchema>;

/** `fromSecrets` are the names that `varsFrom` sets, which beat all others. */
export function findOverrides(inventory: ResolvedInventory, fromSecrets: string[]): OverrideList {
  const secrets: Variables = new Map(fromSecrets.map((name) => [name, undefined]));
  const originOf = (layer: Variables): Pick<Setting, "source" | "path" | "group"> =>
    layer === secrets ? { source: "varsFrom" } : (inventory.originOf(layer) ?? { source: "vars" });
  const settingIn = (layer: Variables, name: string, host: string): Setting => {
    const origin = originOf(layer);
    const isOfHost = !origin.group && (origin.source === "inventory" || origin.source === "file");
    return { ...origin, host: isOfHost ? host : undefined, value: toJson(layer.get(name)) };
  };
  const found = new Map<string, Override>();
  const shared = new Shadows();
  for (const host of inventory.hosts) {
    const layers = [...inventory.layersOf(host), secrets];
    for (const [index, layer] of layers.entries()) {
      for (const [name, stronger] of shared.winnersOver(layer, layers.slice(index + 1))) {
        const [from, by] = [originOf(layer), originOf(stronger)];
        const key = JSON.stringify([name, from, by.source, by.group, by.group && by.path]);
        const known = found.get(key) ?? {
          name,
          loser: settingIn(layer, name, host),
          winner: settingIn(stronger, name, host),
          hosts: [],
          hostCount: 0,
        };
        if (known.hostCount++ < NAMED_HOSTS) known.hosts.push(host);
        found.set(key, known);
      }
    }
  }
  return { items: [...found.values()], unusedFiles: inventory.unusedFiles() };
}

/** Remembers which names two layers have in common, since thousands of hosts share the same large layers. */
class Shadows {
  readonly #common = new Map<Variables, Map<Variables, string[]>>();

  /** Maps each overridden name of `layer` to the layer that wins. `stronger` has the strongest last. */
  winnersOver(layer: Variables, stronger: Variables[]): Map<string, Variables> {
    return new Map(stronger.flatMap((other) => this.#namesInBoth(layer, other).map((name) => [name, other] as const)));
  }

  #namesInBoth(one: Variables, other: Variables): string[] {
    const known = this.#common.get(one) ?? new Map<Variables, string[]>();
    this.#common.set(one, known);
    const [small, large] = one.size < other.size ? [one, other] : [other, one];
    const names = known.get(other) ?? [...small.keys()].filter((name) => large.has(name));
    known.set(other, names);
    return names;
  }
}
