// Finds what a program that was written against one OpenAPI document would trip over in the next.
import { schemaBreaks } from "./schema-breaks.mjs";

/** One line for each break, and none if `after` only adds. */
export function breakingChanges(before, after) {
  const documents = { before, after, compared: new Set() };
  return Object.entries(before.paths).flatMap(([path, calls]) =>
    Object.entries(calls).flatMap(([method, call]) => {
      const now = after.paths[path]?.[method];
      const breaks = now ? [...callBreaks(documents, call, now)] : ["it is gone"];
      return breaks.map((line) => `${method.toUpperCase()} ${path}: ${line}`);
    }),
  );
}

function* callBreaks(documents, before, after) {
  if (before.operationId !== after.operationId) yield `its operationId is no longer ${before.operationId}`;
  if (after.security?.length && JSON.stringify(before.security) !== JSON.stringify(after.security)) {
    yield "it needs other credentials";
  }
  yield* parameterBreaks(documents, before.parameters ?? [], after.parameters ?? []);
  if (after.requestBody?.required && !before.requestBody?.required) yield "a body is now required";
  yield* contentBreaks({ ...documents, way: "request" }, before.requestBody, after.requestBody, "the body");
  yield* statusBreaks(documents, before, after);
}

function* statusBreaks(documents, before, after) {
  for (const [status, reply] of Object.entries(before.responses)) {
    // A refusal may cease. A program must expect refusals that it does not know, but no such success.
    if (after.responses[status]) yield* replyBreaks(documents, reply, after.responses[status], `reply ${status}`);
    else if (status < "400") yield `reply ${status} is gone`;
  }
  for (const status of Object.keys(after.responses)) {
    if (status < "400" && !before.responses[status]) yield `reply ${status} is new`;
  }
}

function* parameterBreaks(documents, before, after) {
  const nameOf = (parameter) => `the ${parameter.in} parameter ${parameter.name}`;
  const like = (parameter, others) => others.find((other) => nameOf(other) === nameOf(parameter));
  for (const old of before) {
    const now = like(old, after);
    if (now) yield* schemaBreaks({ ...documents, way: "request" }, old.schema, now.schema, nameOf(old));
    else yield `${nameOf(old)} is gone`;
  }
  for (const now of after) if (now.required && !like(now, before)?.required) yield `${nameOf(now)} is now required`;
}

function* replyBreaks(documents, oldReply, newReply, place) {
  const follow = (reply, { components }) => (reply.$ref ? components.responses[reply.$ref.split("/").at(-1)] : reply);
  const [before, after] = [follow(oldReply, documents.before), follow(newReply, documents.after)];
  const context = { ...documents, way: "reply" };
  yield* contentBreaks(context, before, after, place);
  for (const [name, old] of Object.entries(before.headers ?? {})) {
    const now = after.headers?.[name];
    if (!now || (old.required && !now.required)) yield `${place} may lack the header ${name}`;
    else yield* schemaBreaks(context, old.schema, now.schema, `${place}, header ${name}`);
  }
}

function* contentBreaks(context, before, after, place) {
  for (const [type, { schema }] of Object.entries(before?.content ?? {})) {
    const now = after?.content?.[type];
    if (now) yield* schemaBreaks(context, schema, now.schema, place);
    else yield `${place} is no longer ${type}`;
  }
}
