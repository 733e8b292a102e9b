import { stringify } from "yaml";
import type { Dice } from "../../support/dice.ts";
import { Values } from "./values.ts";
import { AWKWARD } from "./words.ts";

const TYPES = [
  ["application/json", "application/yaml", "application/merge-patch+json", "application/json-patch+json"],
  ["text/html", "application/x-www-form-urlencoded", "application/json; charset=utf-16", ";", undefined],
].flat();

const HEADERS = [
  ["accept", "text/event-stream"],
  ["accept", "image/png"],
  ["content-encoding", "gzip"],
  ["content-encoding", "unheard-of"],
  ["last-event-id", "9".repeat(30)],
  ["last-event-id", "0"],
];

const BROKEN_BODIES = [
  ["", "{", "null", "[]", "[[]]", "7", "a: 1\n---\nb: 2\n", "a: 1\na: 2\n", "a: *b", "&a [*a]", "<<: 1", "\ufeff{}"],
  ['{"__proto__": {"a": 1}}', '{"a": 1e999}', "kind: List\nitems: 1", `${"[".repeat(5000)}${"]".repeat(5000)}`],
]
  .flat()
  .map((text) => Buffer.from(text));

const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

/** Requests for one call: each is one of its examples, changed in a way or two. */
export function* requestsFor(call, examples, tokens: string[], dice: Dice) {
  const values = new Values(dice);
  const changes = [
    ...parameterChanges(call, values, dice),
    ...(call.requestBody ? bodyChanges(call.requestBody.content, values, dice) : []),
    [1, () => ({ token: dice.pick([...tokens, "wrong", undefined]) })],
    [1, ({ headers }) => ({ headers: { ...headers, ...Object.fromEntries([dice.pick(HEADERS)]) } })],
    [1, ({ query }) => ({ query: [...query, dice.pick([...query, [dice.pick(AWKWARD), "a"]])] })],
  ].flatMap(([weight, change]) => Array(weight).fill(change));
  for (;;) {
    let request = dice.pick(examples);
    do request = { ...request, ...dice.pick(changes)(request) };
    while (dice.chance(35));
    yield request;
  }
}

function parameterChanges({ parameters }, values: Values, dice: Dice) {
  return parameters.map(({ name, in: place, schema }) => [
    name === "namespace" ? 1 : 2,
    ({ path, query, headers }) => {
      const text = asText(dice.chance(70) ? values.valid(schema, name) : values.wrong(schema));
      if (place === "query") return { query: [...query.filter(([key]) => key !== name), [name, text]] };
      // An empty segment would make it another call, and Node sends no control character in a header.
      if (place === "path") return { path: { ...path, [name]: text || "-" } };
      return { headers: { ...headers, [name]: text.replace(/[^ -~]/g, "?") } };
    },
  ]);
}

function bodyChanges(content, values: Values, dice: Dice) {
  const schemaOf = (type) => (content[type] ?? Object.values(content)[0]).schema;
  const change = (make) => (request) => ({ body: values.changed(schemaOf(request.type), request.body, make) });
  return [
    [20, change("valid")],
    [8, change("wrong")],
    [3, ({ type }) => ({ body: values.valid(schemaOf(type)) })],
    [2, () => ({ type: dice.pick(Object.keys(content)) })],
    [1, () => ({ type: dice.pick(TYPES) })],
    [2, () => ({ bytes: dice.pick([...BROKEN_BODIES, Buffer.from([0xff, 0xfe, 0x7b])]) })],
  ];
}

/** As it goes over the wire. */
export function encode(call, { path, query, headers, token, type, body, bytes }) {
  const escaped = (text: string) => (text === "%zz" ? text : encodeURIComponent(text.toWellFormed()));
  const search = query.map((pair) => pair.map(escaped).join("=")).join("&");
  const text = type === "application/yaml" ? stringify(body, { version: "1.1" }) : JSON.stringify(body);
  return {
    method: call.method,
    path: call.path.replace(/\{(\w+)\}/g, (_, name) => escaped(path[name])) + (search && `?${search}`),
    headers: { ...headers, ...(token && { authorization: `Bearer ${token}` }), ...(type && { "content-type": type }) },
    body: bytes ?? text,
  };
}
