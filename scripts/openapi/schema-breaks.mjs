// Compares two JSON Schemas. A request's may only widen, and a reply's only narrow, but for new fields and values.

const NOTES = ["description", "title", "examples", "deprecated"];
const FLOORS = ["minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties"];
const CEILINGS = ["maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties"];
const RESTRICTIONS = ["pattern", "format"];
const STRUCTURE = ["type", "enum", "items", "properties", "required", "additionalProperties"];
const KNOWN = [...NOTES, ...FLOORS, ...CEILINGS, ...RESTRICTIONS, ...STRUCTURE];

/** `context` has both documents, the `way` that the value travels, and the named pairs that were `compared`. */
export function* schemaBreaks(context, oldSchema, newSchema, place) {
  if (oldSchema.$ref && newSchema.$ref) {
    // So that a shared schema's break is told once.
    const pair = `${context.way} ${oldSchema.$ref} ${newSchema.$ref}`;
    if (context.compared.has(pair)) return;
    context.compared.add(pair);
  }
  const [before, after] = [follow(oldSchema, context.before), follow(newSchema, context.after)];
  if (before.anyOf || after.anyOf) return yield* choiceBreaks(context, before, after, place);

  const [narrow, wide] = context.way === "request" ? [before, after] : [after, before];
  const changed = [
    ...narrowedKeywords(narrow, wide, context.way),
    // What this file cannot judge must stay as it is.
    ...Object.keys({ ...before, ...after }).filter((key) => !KNOWN.includes(key) && !isSame(before[key], after[key])),
  ];
  for (const key of changed) yield `${place}: ${key} was ${show(before[key])}, and is ${show(after[key])}`;
  if (before.items || after.items) yield* schemaBreaks(context, before.items ?? {}, after.items ?? {}, `${place}[]`);
  yield* fieldBreaks(context, before, after, place);
}

/** The keywords by which `wide` refuses something that `narrow` allows. */
function narrowedKeywords(narrow, wide, way) {
  const takesType = (type) =>
    [wide.type].flat().some((own) => own === type || (own === "number" && type === "integer"));
  const takesValues = () => narrow.enum && (way === "reply" || narrow.enum.every((value) => wide.enum.includes(value)));
  const holds = {
    type: () => [narrow.type].flat().every(takesType),
    enum: takesValues,
    ...Object.fromEntries(RESTRICTIONS.map((key) => [key, () => narrow[key] === wide[key]])),
    ...Object.fromEntries(FLOORS.map((key) => [key, () => narrow[key] >= wide[key]])),
    // A reply repeats what a request gave, so a limit that is raised there is raised here.
    ...Object.fromEntries(CEILINGS.map((key) => [key, () => way === "reply" || narrow[key] <= wide[key]])),
  };
  return Object.keys(holds).filter((key) => wide[key] !== undefined && !holds[key]());
}

function* fieldBreaks(context, before, after, place) {
  const isRequest = context.way === "request";
  for (const [name, schema] of Object.entries(before.properties ?? {})) {
    const now = after.properties?.[name];
    if (now) yield* schemaBreaks(context, schema, now, `${place}.${name}`);
    else yield `${place}.${name} is gone`;
  }
  const [fewer, more] = isRequest ? [after, before] : [before, after];
  for (const name of fewer.required ?? []) {
    if (!more.required?.includes(name)) yield `${place}.${name} ${isRequest ? "is now required" : "may be missing"}`;
  }
  yield* otherFieldBreaks(context, before.additionalProperties, after.additionalProperties, place);
}

function* otherFieldBreaks(context, before = {}, after = {}, place) {
  if (before && !after && context.way === "request") yield `${place} no longer takes other fields`;
  if (!before || !after || Object.keys({ ...before, ...after }).length === 0) return;
  yield* schemaBreaks(context, before, after, `${place}.*`);
}

/** Each old form of a request must fit a new one, and each new form of a reply an old one. */
function* choiceBreaks(context, before, after, place) {
  const [olds, news] = [before.anyOf ?? [before], after.anyOf ?? [after]];
  const isRequest = context.way === "request";
  const compare = (old, now) => [...schemaBreaks({ ...context, compared: new Set() }, old, now, place)];
  const [forms, others] = isRequest ? [olds, news] : [news, olds];
  for (const form of forms) {
    const namesakes = others.filter(({ $ref }) => $ref && $ref === form.$ref);
    const candidates = namesakes.length > 0 ? namesakes : others;
    const tries = candidates.map((other) => (isRequest ? compare(form, other) : compare(other, form)));
    yield* tries.reduce((best, breaks) => (breaks.length < best.length ? breaks : best));
  }
}

function follow({ $ref, ...own }, document) {
  return $ref ? { ...follow(document.components.schemas[$ref.split("/").at(-1)], document), ...own } : own;
}

function show(value) {
  return JSON.stringify(value) ?? "not set";
}

function isSame(one, other) {
  return show(one) === show(other);
}
