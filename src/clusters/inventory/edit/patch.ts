import { childPath, isObject, mapValues } from "../../../model/json.ts";
import { formatBytes, LIMITS } from "../../../model/limits.ts";
import { applyPatch, type Patch } from "../../../model/patch.ts";
import { conflict, type Fault, invalid, tooLarge } from "../../../model/problem.ts";
import { withUnixLines } from "../../../model/text.ts";
import { parse } from "../../../model/validation.ts";
import { NO_MARKS } from "../../../platform/secrets/marks.ts";
import { type Lens, type Restoring, withPlainMasks } from "../../../platform/secrets/masking.ts";
import { dataMasking, variablesMasking } from "../../../platform/secrets/masks.ts";
import type { Secret } from "../../../platform/secrets/span.ts";
import { isVaultFile } from "../../ansible-yaml.ts";
import { placeholderFaults, withinText } from "../../checks.ts";
import { TOO_MANY_HOSTS } from "../host-patterns.ts";
import { Membership } from "../membership.ts";
import { formatOf, readInventory } from "../read.ts";
import { flatten, isSame, mapVariables, NO_GROUP, unmasked, withKnownMembers } from "./flat.ts";
import { rewriteInventory } from "./rewrite.ts";
import { type Flat, patchedInventorySchema } from "./schema.ts";

function readFlat(text: string): Flat {
  if (isVaultFile(text)) {
    throw conflict(
      "Encrypted",
      "The inventory is encrypted as a whole. Edit it with ansible-vault, and import it again.",
    );
  }
  const inventory = readInventory(text);
  if (inventory.faults.length > 0) throw invalid(withinText(inventory.faults, "", "the inventory"));
  return flatten(inventory);
}

/** Parses the masked text, which also hides a secret that an alias repeats under another name. */
export function showInventory(text: string, lens: Lens = NO_MARKS): Flat {
  const flat = readFlat(dataMasking.mask(withUnixLines(text), lens));
  return mapVariables(flat, (variables) => variablesMasking.mask(variables, lens));
}

/** Applies a patch to the masked view of the inventory, and returns the edited text. */
export function patchInventory(
  given: string,
  { resourceVersion, patch, lens }: { resourceVersion: string; patch: Patch; lens: Lens },
): { text: string; moved: Set<string> } {
  const { shown, restoring } = withTaggedMasks(given, lens);
  const text = withUnixLines(given);
  const stored = readFlat(text);
  const patched = readPatched(applyPatch({ resourceVersion, ...shown }, patch, withPlainMasks), resourceVersion);
  if (Object.keys(patched.hosts).length > LIMITS.hosts) throw tooLarge(TOO_MANY_HOSTS);

  const { faults, unrecognised: moved } = restoring;
  const wanted = unmasked(withKnownMembers(patched, shown, faults), shown, stored, restoring);
  if (isSame(wanted.groups.ungrouped, NO_GROUP)) delete wanted.groups.ungrouped;
  const isIni = formatOf(text) === "ini";
  mapVariables(patched, (variables, _owner, path) => {
    faults.push(...placeholderFaults(variables, path), ...(isIni ? vaultFaults(variables, path) : []));
    return variables;
  });
  faults.push(...cycleFaults(wanted));
  if (faults.length > 0) throw invalid(faults);
  if (isSame(wanted, stored)) return { text: given, moved };

  const edited = rewriteInventory(text, stored, wanted);
  if (Buffer.byteLength(edited) > LIMITS.bodyBytes) {
    throw tooLarge(`The patch would make the inventory larger than ${formatBytes(LIMITS.bodyBytes)}.`);
  }
  return { text: given.includes("\r\n") ? edited.replaceAll("\n", "\r\n") : edited, moved };
}

function withTaggedMasks(text: string, lens: Lens): { shown: Flat; restoring: Restoring } {
  const tagged = new Map<string, Secret>();
  const tagOf = (secret: Secret): string => {
    const tag = lens.tagOf?.(secret) ?? "";
    if (tag) tagged.set(tag, secret);
    return tag;
  };
  const shown = showInventory(text, { ...lens, tagOf });
  return { shown, restoring: { marks: { ...lens }, tagged, faults: [], unrecognised: new Set() } };
}

function readPatched(value: unknown, current: string): Flat {
  if (isObject(value) && "all" in value) {
    const message = 'is not a field. Whatever its format, an inventory is patched as {"hosts", "groups", "vars"}.';
    throw invalid([{ path: "all", message }]);
  }
  const { resourceVersion, hosts = {}, groups = {}, vars = {} } = parse(patchedInventorySchema, value);
  if (resourceVersion && resourceVersion !== current) {
    const detail = `The inventory has changed since version ${resourceVersion} was read. Read it again, and repeat the change.`;
    throw conflict("StaleResourceVersion", detail);
  }
  return {
    hosts: mapValues(hosts, (variables) => variables ?? {}),
    groups: mapValues(groups, (group) => ({ ...NO_GROUP, ...group }) as Flat["groups"][string]),
    vars,
  };
}

function vaultFaults(variables: Record<string, unknown>, path: string): Fault[] {
  const message = "is a value of Ansible Vault's, which INI cannot hold. Put it in host_vars/ or group_vars/.";
  const names = Object.entries(variables).filter(([, value]) => typeof value === "string" && isVaultFile(value));
  return names.map(([name]) => ({ path: childPath(path, name), message }));
}

function cycleFaults({ groups }: Flat): Fault[] {
  const membership = new Membership();
  for (const [name, { children }] of Object.entries(groups)) {
    for (const child of children) membership.addChild(name, child, () => undefined);
  }
  const { cycle } = membership.settle();
  return cycle ? [{ path: "groups", message: cycle.message }] : [];
}
