import { parse, type SemVer, valid } from "semver";
import { ChartFault } from "./fault.ts";

// Ranges of versions as Helm reads them. npm's differ: they have no "!=", and admit fewer pre-releases.

const PARTS = String.raw`v?(\d+|[xX*])(?:\.(\d+|[xX*]))?(?:\.(\d+|[xX*]))?(-[0-9A-Za-z.-]+)?(?:\+[0-9A-Za-z.-]+)?`;
const TERM = new RegExp(String.raw`^(!=|>=|=>|<=|=<|~>|[=<>~^]|)${PARTS}$`);
const VERSION = new RegExp(`^${PARTS}$`);

interface Term {
  operator: string;
  /** The term's version, with zeros for wildcard or missing numbers. */
  base: SemVer;
  /** How many numbers it gives: 2 for "1.2" and "1.2.x". */
  given: number;
}

function partsOf([major, minor, patch, prerelease = ""]: (string | undefined)[]): Omit<Term, "operator"> | undefined {
  const open = [major, minor, patch].findIndex((part) => !/^\d/.test(part ?? ""));
  const given = open < 0 ? 3 : open;
  const numbers = [major, minor, patch].map((part, index) => (index < given ? Number(part) : 0));
  const base = parse(numbers.join(".") + prerelease, { loose: true });
  return base ? { base, given } : undefined;
}

/** As in Helm, "v1.2" means 1.2.0. */
function readVersion(text: string): SemVer | undefined {
  const parts = VERSION.exec(text)?.slice(1);
  return parts && !parts.slice(0, 3).some((part) => /^[xX*]/.test(part ?? "")) ? partsOf(parts)?.base : undefined;
}

/** Returns the `||` alternatives, each a list of terms that must all hold. */
function readRange(text: string): Term[][] | undefined {
  const alternatives = text.split("||").map((alternative) => {
    const words = alternative.trim().split(/\s+/).join(" ");
    const terms = words.replace(/([^ ,]+) - ([^ ,]+)/g, ">=$1 <=$2").replace(/([=<>~^]) /g, "$1");
    return terms.split(/ ?, ?| /).map(readTerm);
  });
  return alternatives.flat().every(Boolean) ? (alternatives as Term[][]) : undefined;
}

function readTerm(word: string): Term | undefined {
  const [, operator, ...rest] = TERM.exec(word) ?? [];
  const parts = partsOf(rest);
  return operator === undefined || !parts ? undefined : { operator, ...parts };
}

/** An alternative admits pre-releases, of any version, once one of its terms names one. */
function isInRange(version: SemVer, range: Term[][]): boolean {
  return range.some((terms) => {
    const isAdmitted = version.prerelease.length === 0 || terms.some(({ base }) => base.prerelease.length > 0);
    return isAdmitted && terms.every((term) => holds(version, term));
  });
}

function holds(version: SemVer, { operator, base, given }: Term): boolean {
  const [own, wanted] = [version, base].map(({ major, minor, patch }) => [major, minor, patch]) as [number[], number[]];
  const orderOfFirst = (count: number): number =>
    own.slice(0, count).reduce((order, part, index) => order || part - (wanted[index] ?? 0), 0);
  const order = version.compare(base);
  const isFrom = (fixed: number): boolean => order >= 0 && orderOfFirst(fixed) === 0;
  const rough = given === 3 ? order : orderOfFirst(given);
  const firstNonZero = [...wanted.slice(0, 2), 1].findIndex((part) => part > 0) + 1;
  const isZero = given === 3 && wanted.every((part) => part === 0);
  const byOperator: Record<string, boolean> = {
    "=": given === 3 ? order === 0 : isFrom(given),
    "!=": rough !== 0,
    ">": rough > 0,
    "<": order < 0,
    ">=": order >= 0,
    "<=": rough <= 0,
    "~": isFrom(isZero ? 0 : Math.min(given, 2)),
    "^": isFrom(Math.min(given, firstNonZero)),
  };
  return byOperator[{ "": "=", "=>": ">=", "=<": "<=", "~>": "~" }[operator] ?? operator] ?? false;
}

const MOST_SHOWN = 5;

export function isExactVersion(wanted: string | undefined): wanted is string {
  return valid(wanted) !== null;
}

export function isVersionOrRange(wanted: string): boolean {
  return readRange(wanted) !== undefined;
}

export function fitsVersion(version: string, wanted: string): boolean {
  const [parsed, range] = [readVersion(version), readRange(wanted)];
  return version === wanted || (parsed !== undefined && range !== undefined && isInRange(parsed, range));
}

/** Returns the exact version, or the highest in a range. As in Helm, a pre-release must be asked for. */
export function chooseVersion(offered: string[], wanted = "*"): string {
  if (offered.includes(wanted)) return wanted;
  const newestFirst = offered
    .flatMap((text) => [readVersion(text) ?? []].flat().map((version) => ({ text, version })))
    .sort((a, b) => b.version.compare(a.version) || b.text.localeCompare(a.text, "en", { numeric: true }))
    .map(({ text }) => text);
  const chosen = newestFirst.find((version) => fitsVersion(version, wanted));
  if (chosen) return chosen;
  const fault = wanted === "*" ? "is required, as the chart has no stable version." : `"${wanted}" is not offered.`;
  throw new ChartFault("version", `${fault} The newest are: ${newestFirst.slice(0, MOST_SHOWN).join(", ") || "none"}.`);
}
