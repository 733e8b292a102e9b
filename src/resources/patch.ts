import jsonPatch, { type Operation } from "fast-json-patch";
import { z } from "zod";
import { checkSize, isObject } from "./json.ts";
import { formatBytes, LIMITS } from "./limits.ts";
import { invalid, refusal, tooLarge } from "./problem.ts";
import { parse } from "./validation.ts";

export const PATCH_TYPES = { merge: "application/merge-patch+json", json: "application/json-patch+json" } as const;

export interface Patch {
  type: keyof typeof PATCH_TYPES;
  value: unknown;
}

export const jsonPatchSchema = z
  .array(
    z.object({
      op: z.enum(["add", "remove", "replace", "move", "copy", "test"]),
      path: z.string(),
      from: z.string().optional(),
      value: z.unknown().optional(),
    }),
  )
  .max(LIMITS.patchOperations)
  .meta({ id: "JsonPatch" });

export function applyPatch(resource: unknown, patch: Patch): unknown {
  const copy: unknown = JSON.parse(JSON.stringify(resource));
  const patched = patch.type === "json" ? applyJsonPatch(copy, patch.value) : merge(copy, patch.value);
  checkSize(patched);
  return patched;
}

/** RFC 7386. */
function merge(target: unknown, patch: unknown): unknown {
  if (!isObject(patch)) return patch;
  const merged = new Map(Object.entries(isObject(target) ? target : {}));
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) merged.delete(key);
    else merged.set(key, merge(merged.get(key), value));
  }
  return Object.fromEntries(merged);
}

function applyJsonPatch(resource: unknown, patch: unknown): unknown {
  let document = resource;
  let copied = 0;
  for (const [index, operation] of parse(jsonPatchSchema, structuredClone(patch)).entries()) {
    try {
      document = jsonPatch.applyOperation(document, operation as Operation, true).newDocument;
    } catch (error) {
      // The library's message goes on to print the whole document.
      const cause = error instanceof jsonPatch.JsonPatchError ? error.message.split("\n")[0] : "It cannot be applied";
      const faults = [{ path: `[${index}]`, message: `${operation.op} at ${operation.path}: ${cause}.` }];
      throw operation.op === "test" ? refusal(409, "PatchTestFailed", faults) : invalid(faults);
    }
    if (operation.op !== "copy") continue;
    // Each copy can double the document.
    copied += JSON.stringify(jsonPatch.getValueByPointer(document, operation.from ?? "") ?? "").length;
    if (copied > LIMITS.bodyBytes) throw tooLarge(`The patch copies more than ${formatBytes(LIMITS.bodyBytes)}.`);
  }
  return document;
}
