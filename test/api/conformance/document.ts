import { Ajv2020 } from "ajv/dist/2020.js";
import addFormats from "ajv-formats";
import { openApiDocument } from "../../../src/api/openapi.ts";

const document = openApiDocument();

export const CALLS = Object.entries(document.paths).flatMap(([path, methods]) =>
  Object.entries(methods).map(([method, call]) => ({ parameters: [], ...call, path, method: method.toUpperCase() })),
);

/** A schema or a reply, with its `$ref` followed. */
export function resolved(part) {
  if (!part.$ref) return part;
  const [, , group, name] = part.$ref.split("/");
  return resolved(document.components[group][name]);
}

const ajv = addFormats(new Ajv2020({ strict: false, inlineRefs: false, code: { optimize: false } }));
const validators = new Map();

/**
 * The document leaves a reply's objects open, so that a later release may add to them. Here they are closed, since
 * a field that this release sends must be in this release's document.
 */
function prepared(schema) {
  return JSON.parse(JSON.stringify(schema), (key, value) => {
    if (key === "$ref") return value.split("/").at(-1);
    return value?.type === "object" && value.properties ? { additionalProperties: false, ...value } : value;
  });
}

for (const [name, schema] of Object.entries(document.components.schemas)) ajv.addSchema(prepared(schema), name);

/** What is wrong with a value, by the document. */
export function faultsAgainst(schema, value): string[] {
  const key = JSON.stringify(schema);
  if (!validators.has(key)) validators.set(key, ajv.compile(prepared(schema)));
  const validate = validators.get(key);
  if (validate(value)) return [];
  return validate.errors.map(
    ({ instancePath, message, params }) => `${instancePath} ${message} ${JSON.stringify(params)}`,
  );
}
