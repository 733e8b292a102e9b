import { isIPv6 } from "node:net";
import { createContext, Script } from "node:vm";
import { isObject } from "../../model/json.ts";
import { didYouMean } from "../../model/suggest.ts";
import { abbreviate } from "../../model/text.ts";
import type { ResolvedInventory } from "./resolve.ts";

class BadPattern extends Error {}

const HOST_AND_PORT = /^(?:[\w.-]+|\[[\w.:-]+\]):\d+$/;

/** Splits on commas. If there are none, splits on colons and spaces, unless the pattern is one address. */
function splitPattern(pattern: string): string[] {
  if (pattern.includes(",")) return pattern.split(",").flatMap((term) => term.trim() || []);
  if (isIPv6(pattern) || HOST_AND_PORT.test(pattern)) return [pattern];
  return pattern.match(/(?:[^\s:[\]]+|\[[^[\]]*\])+/g) ?? [];
}

/** The names that a plain word, a glob or a `~regex` stands for. */
type NameFilter = (names: ReadonlyMap<string, unknown> | ReadonlySet<string>, term: string) => string[];

/** The time limit for all of a pattern's terms. A user's regex can run for ever, and only `vm` can stop one. */
const PATIENCE_MS = 1000;
const sandbox = createContext({ work: (): unknown => undefined });
const callWork = new Script("work()");

function nameFilter(): NameFilter {
  const deadline = performance.now() + PATIENCE_MS;
  return (names, term) => {
    if (!/^~|[*?[]/.test(term)) return names.has(term) ? [term] : [];
    const shown = abbreviate(term, 80);
    try {
      const expression = new RegExp(...(term.startsWith("~") ? fromPython(term.slice(1)) : fromGlob(term)));
      sandbox.work = () => [...names.keys()].filter((name) => expression.test(name));
      return callWork.runInContext(sandbox, { timeout: Math.max(1, Math.ceil(deadline - performance.now())) });
    } catch (error) {
      if (error instanceof SyntaxError) throw new BadPattern(`"${shown}" is not a valid expression.`);
      // The timeout error is created in the sandbox, so it is not an instance of our Error.
      if (!isObject(error) || error.code !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw error;
      throw new BadPattern(`"${shown}" takes too long to match. Write a simpler pattern.`);
    }
  };
}

type Expression = [source: string, flags: string];

const PYTHON_FORMS: Record<string, string> = { "\\A": "^", "\\Z": "$", "(?P<": "(?<" };

/** Python's `re.match` anchors an expression at the start of a name, but not at its end. */
function fromPython(given: string): Expression {
  const ignoresCase = given.startsWith("(?i)");
  const source = given.slice(ignoresCase ? 4 : 0).replace(/\\.|\(\?P</g, (form) => PYTHON_FORMS[form] ?? form);
  return [`^(?:${new RegExp(source).source})`, ignoresCase ? "i" : ""];
}

/** Twice a host's longest name. Each "[" that is not closed costs a pass over the rest. */
const LONGEST_GLOB = 1024;

function fromGlob(glob: string): Expression {
  if (glob.length > LONGEST_GLOB) {
    throw new BadPattern(
      `"${abbreviate(glob, 80)}" is over ${LONGEST_GLOB} characters long. Put commas between terms.`,
    );
  }
  const source = glob.replace(/\*+|\[(!?)(\][^\]]*|[^\]]+)\]|\W/g, (piece, negation?: string, members?: string) => {
    if (members !== undefined) return `[${negation ? "^" : ""}${members.replace(/[\\\]^]/g, "\\$&")}]`;
    if (piece.startsWith("*")) return ".*";
    return piece === "?" ? "." : `\\${piece}`;
  });
  return [`^${source}$`, "s"];
}

export type HostGroups = Pick<ResolvedInventory, "hosts" | "groups">;

export interface HostMatch {
  /** In Ansible's order. */
  hosts: string[];
  /** The terms, without their `!` or `&`, that name no host and no group. Ansible only warns of them. */
  unmatched: string[];
  /** The files of `@file` terms, which are not read. If there are any, `hosts` may be wrong. */
  unreadFiles: string[];
  /** Why Ansible would refuse the pattern. */
  fault?: string;
}

const SUBSCRIPT = /^(.+)\[(?:(-?\d+)|(\d+)[:-](\d*))\]$/s;
const IMPLICIT_HOSTS = new Set(["localhost", "127.0.0.1", "::1"]);

/** Reads a pattern as Ansible reads `--limit` and `hosts:`. The implicit localhost is accepted, but not returned. */
export function matchHosts(inventory: HostGroups, pattern: string | readonly string[]): HostMatch {
  const terms = [pattern].flat().flatMap(splitPattern);
  const unreadFiles = terms.filter((term) => term.startsWith("@")).map((term) => term.slice(1));
  const names = new Set(terms.filter((term) => !term.startsWith("@")));
  try {
    return { ...evaluate(inventory, names), unreadFiles };
  } catch (error) {
    if (!(error instanceof BadPattern)) throw error;
    return { hosts: [], unmatched: [], unreadFiles, fault: error.message };
  }
}

/** Says that a term matched nothing, and suggests a similar name. */
export function describeUnmatched(inventory: HostGroups, term: string): string {
  const near = didYouMean(term, [...inventory.hosts, ...inventory.groups.keys()]);
  return `"${abbreviate(term, 80)}" matches no host or group of the inventory.${near}`;
}

function evaluate(inventory: HostGroups, terms: Set<string>): Pick<HostMatch, "hosts" | "unmatched"> {
  const unmatched = new Set<string>();
  const [filter, known] = [nameFilter(), { hosts: new Set(inventory.hosts), groups: inventory.groups }];
  const hostsOf = (term: string): readonly string[] => {
    const found = matchTerm(known, term, filter);
    if (!found && !IMPLICIT_HOSTS.has(term)) unmatched.add(term);
    return found ?? [];
  };
  const marked = (mark: string): string[] => [...terms].flatMap((term) => (term[0] === mark ? term.slice(1) : []));
  const plain = [...terms].filter((term) => !/^[!&]/.test(term));

  const chosen = new Set<string>();
  for (const term of plain.length > 0 ? plain : ["all"]) {
    for (const host of known.hosts.has(term) ? [term] : hostsOf(term)) chosen.add(host);
  }
  for (const term of marked("&")) {
    const wanted = new Set(hostsOf(term));
    for (const host of chosen) if (!wanted.has(host)) chosen.delete(host);
  }
  for (const term of marked("!")) for (const host of hostsOf(term)) chosen.delete(host);
  return { hosts: [...chosen], unmatched: [...unmatched] };
}

/** Returns undefined for a term that names neither a host nor a group. */
function matchTerm(
  inventory: { hosts: Set<string>; groups: HostGroups["groups"] },
  term: string,
  filter: NameFilter,
): readonly string[] | undefined {
  if (term === "") throw new BadPattern('A "!" or "&" must have a host or a group after it.');
  const [, name = term, index, from, to] = (term.startsWith("~") ? undefined : SUBSCRIPT.exec(term)) ?? [];
  const groups = filter(inventory.groups, name);
  const alsoHosts = groups.length === 0 || /^~|[.?*[]/.test(name);
  // A host that is found twice counts twice in a subscript.
  const found = [
    ...groups.flatMap((group) => inventory.groups.get(group) ?? []),
    ...(alsoHosts ? filter(inventory.hosts, name) : []),
  ];
  if (found.length === 0) return groups.length > 0 ? [] : undefined;
  const start = index ?? from;
  if (start === undefined) return found;
  if (to === "" || Number(to) > 0) return found.slice(Number(start), to ? Number(to) + 1 : undefined);
  const single = found.at(Number(start));
  if (single !== undefined) return [single];
  throw new BadPattern(`"${abbreviate(term, 80)}" asks for a host past the last. There are ${found.length}, from [0].`);
}
