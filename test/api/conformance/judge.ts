import { faultsAgainst, resolved } from "./document.ts";

/** Those that a program acts on. The rest are HTTP's own, or on every reply. */
const TELLING_HEADERS = /^(clusterops-|location$|warning$|retry-after$)/;

/** How a reply departs from what the document says of its call. */
export function faultsOf(call, { status, headers, type, text }): string[] {
  if (!call.responses[status]) return [`${status} is not documented`];
  const { content, headers: documented = {} } = resolved(call.responses[status]);
  if (!content[type]) return [`${type} is not documented for ${status}`];
  const bodies = valuesIn(type, text);
  return [
    ...headerFaults(documented, headers),
    ...bodies.flatMap((body) => faultsAgainst(content[type].schema, body)),
    ...(status >= 400 && bodies[0].status !== status ? ["the problem names another status"] : []),
  ];
}

function valuesIn(type: string, text: string) {
  if (!type.endsWith("json")) return [text];
  return (type.endsWith("ndjson") ? text.split("\n").filter(Boolean) : [text]).map((line) => JSON.parse(line));
}

function headerFaults(documented, sent) {
  const known = Object.keys(documented).map((name) => name.toLowerCase());
  const strays = Object.keys(sent).filter((name) => TELLING_HEADERS.test(name) && !known.includes(name));
  const wrong = Object.entries(documented).flatMap(([name, { required, schema }]) => {
    const text = sent[name.toLowerCase()];
    if (text === undefined) return required ? [`${name} is missing`] : [];
    return faultsAgainst(schema, schema.type === "integer" ? Number(text) : text).map((fault) => name + fault);
  });
  return [...strays.map((name) => `the header ${name} is not documented`), ...wrong];
}
