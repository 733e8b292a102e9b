import { compareBuild, satisfies, valid, validRange } from "semver";
import { ChartFault } from "./fault.ts";

const MOST_SHOWN = 5;

/** Helm also joins the parts of a range with commas. */
function asRange(wanted: string): string {
  return wanted.replaceAll(",", " ");
}

export function isExactVersion(wanted: string | undefined): wanted is string {
  return valid(wanted) !== null;
}

export function isVersionOrRange(wanted: string): boolean {
  return wanted.trim() !== "" && validRange(asRange(wanted), { loose: true }) !== null;
}

export function fitsVersion(version: string, wanted: string): boolean {
  return version === wanted || satisfies(version, asRange(wanted), { loose: true });
}

/** The very version, or the highest in a range. As in Helm, a pre-release must be asked for. */
export function chooseVersion(offered: string[], wanted = "*"): string {
  if (offered.includes(wanted)) return wanted;
  const newestFirst = offered.filter((version) => valid(version)).sort((a, b) => compareBuild(b, a));
  const chosen = newestFirst.find((version) => fitsVersion(version, wanted));
  if (chosen) return chosen;
  const fault = wanted === "*" ? "is required, as the chart has no stable version." : `"${wanted}" is not offered.`;
  throw new ChartFault("version", `${fault} The newest are: ${newestFirst.slice(0, MOST_SHOWN).join(", ") || "none"}.`);
}
