// Kubernetes takes only "structural" schemas: no references, and one type for each field.

import { z } from "zod";
import { isObject, mapValues, own } from "../model/json.ts";

export interface Structural {
  type?: string;
  description?: string;
  format?: string;
  enum?: unknown[];
  default?: unknown;
  required?: string[];
  properties?: Record<string, Structural>;
  additionalProperties?: Structural | boolean;
  items?: Structural;
  "x-kubernetes-int-or-string"?: boolean;
  "x-kubernetes-preserve-unknown-fields"?: boolean;
}

interface JsonSchema extends Omit<Structural, "type" | "properties" | "additionalProperties" | "items"> {
  type?: string | string[];
  properties?: Record<string, JsonSchema>;
  additionalProperties?: JsonSchema | boolean;
  items?: JsonSchema;
  anyOf?: JsonSchema[];
  $ref?: string;
  $defs?: Record<string, JsonSchema>;
}

const ANYTHING: Structural = { "x-kubernetes-preserve-unknown-fields": true };

/**
 * Keeps names, types and descriptions, and with `isChecked` also choices and required fields. The service checks the
 * rest, since its messages say more than a pattern does.
 */
export function structuralOf(schema: z.ZodType, { isChecked }: { isChecked: boolean }): Structural {
  const root = z.toJSONSchema(schema, {
    io: "input",
    unrepresentable: "any",
    override({ zodSchema, jsonSchema }) {
      // A value that is rewritten before it is checked may be of any type.
      if (zodSchema instanceof z.ZodPipe && zodSchema.in instanceof z.ZodTransform) jsonSchema.anyOf = [{}];
    },
  }) as JsonSchema;

  const convert = ({ $ref, ...node }: JsonSchema): Structural => {
    if ($ref) return convert({ ...root.$defs?.[$ref.replace("#/$defs/", "")], ...node });
    const { type, description, properties, additionalProperties: values, items, anyOf } = node;
    if (anyOf) return { description, ...eitherOf(anyOf.map(convert)) };
    if (typeof type !== "string") return { description, ...ANYTHING };
    const typed = { type, description, ...(isChecked && { enum: node.enum, required: node.required }) };
    if (type === "array") return { ...typed, items: convert(items ?? {}) };
    if (type !== "object") return typed;
    if (properties) return { ...typed, properties: mapValues(properties, convert) };
    // Kubernetes would drop a null among the values of a map, and users' variables may hold one.
    const isTyped = isObject(values) && Object.keys(values).length > 0;
    return { ...typed, ...(isTyped ? { additionalProperties: convert(values) } : ANYTHING) };
  };
  return convert(root);
}

function eitherOf(choices: Structural[]): Structural {
  const types = [...new Set(choices.map(({ type = "any" }) => type))].toSorted().join();
  if (types === "integer,string") return { "x-kubernetes-int-or-string": true };
  return types === "string" ? { type: "string" } : ANYTHING;
}

/** Drops what Kubernetes would drop, so that a status can be compared with the one that it has stored. */
export function keepAllowed(value: unknown, schema: Structural): unknown {
  const { items, properties, additionalProperties: values } = schema;
  if (Array.isArray(value)) return items ? value.map((item) => keepAllowed(item, items)) : value;
  if (!isObject(value) || schema["x-kubernetes-preserve-unknown-fields"]) return value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, child]) => {
      const allowed = own(properties, key) ?? (typeof values === "object" ? values : undefined);
      return allowed && child !== undefined ? [[key, keepAllowed(child, allowed)]] : [];
    }),
  );
}
