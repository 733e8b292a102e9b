// Lists a change's stages. A large cluster has hundreds that differ only in their hosts, and those are folded.
import type { ChangeStage } from "../../client/index.ts";
import { listed } from "../../model/text.ts";
import { elapsed } from "../output/fields.ts";
import { indent } from "../output/terminal.ts";

/** So that three control planes are each shown. */
const FEWEST_FOLDED = 4;

export interface NumberedStage extends ChangeStage {
  /** From 1. */
  number: number;
}

type Fold = [NumberedStage, ...NumberedStage[]];

export function numbered(stages: readonly ChangeStage[]): NumberedStage[] {
  return stages.map((stage, index) => ({ ...stage, number: index + 1 }));
}

/** The index of the stage that is under way, or is next. A stage that failed and was retried stays in the list. */
export function currentOf(stages: readonly ChangeStage[]): number {
  const last = stages.findLastIndex(({ phase }) => phase !== "Pending" && phase !== "Cancelled");
  return last === -1 || stages[last]?.phase === "Succeeded" ? last + 1 : last;
}

/** Without its hosts and numbers, a reason still tells a control plane from a worker, and a first try from a second. */
function likenessOf({ type, hosts, version, image, phase, reason }: ChangeStage): string {
  const words = reason
    .replace(listed(hosts), "")
    .split(/[\s,]+/)
    .filter((word) => !/\d|^and$/.test(word));
  return JSON.stringify([type, version, image, phase, hosts.length, words]);
}

function foldsOf(stages: readonly NumberedStage[]): Fold[] {
  const runs: { likeness: string; run: Fold }[] = [];
  for (const stage of stages) {
    const [likeness, last] = [likenessOf(stage), runs.at(-1)];
    if (last?.likeness === likeness && last.run.at(-1)?.number === stage.number - 1) last.run.push(stage);
    else runs.push({ likeness, run: [stage] });
  }
  return runs.flatMap(({ run }) => (run.length < FEWEST_FOLDED ? run.map((stage): Fold => [stage]) : [run]));
}

/** Such as "Upgrade node1 to 1.34.3". */
export function titleOf({ type, hosts, version }: ChangeStage): string {
  // Whoever agrees to a removal must have seen every name.
  const names = type === "RemoveNodes" ? hosts.join(", ") : listed(hosts);
  const where = hosts.length === 0 ? "" : ` ${type === "Upgrade" || type.endsWith("Nodes") ? "" : "on "}${names}`;
  if (version === undefined) return type + where;
  if (type === "Upgrade") return `${type}${where} to ${version}`;
  return type === "Install" || type === "AddNodes" ? `${type}${where} at ${version}` : type + where;
}

function headingOf(fold: Fold): string {
  const [first] = fold;
  if (fold.length === 1) return `${first.number}. ${titleOf(first)}`;
  const title = titleOf({ ...first, hosts: fold.flatMap(({ hosts }) => hosts) });
  return `${first.number}-${first.number + fold.length - 1}. ${title}, ${first.hosts.length} at a time`;
}

export function outcomeOf({ phase, startTime, endTime }: ChangeStage): string {
  return startTime && endTime ? `${phase} after ${elapsed(startTime, endTime)}` : phase;
}

/** One line for each stage or fold. */
export function listTitles(stages: readonly NumberedStage[]): string {
  return foldsOf(stages).map(headingOf).join("\n");
}

/** Shows each stage with its installer and its reason, and if `showsProgress` with its phase and operations. */
export function listStages(stages: readonly NumberedStage[], { showsProgress = false } = {}): string {
  const entries = foldsOf(stages).map((fold) => {
    const [first] = fold;
    const { reason, image, operations, message } = first;
    const isOne = fold.length === 1;
    const details = [
      isOne ? reason : `${reason} The other ${fold.length - 1} stages are alike.`,
      image && `Installer: ${image}`,
      showsProgress && isOne && operations.length > 0 && `Operations: ${operations.join(", ")}`,
      showsProgress && message,
    ];
    const outcome = showsProgress ? `: ${outcomeOf({ ...first, endTime: fold.at(-1)?.endTime })}` : "";
    return `${headingOf(fold)}${outcome}\n${indent(details.filter(Boolean).join("\n"), 3)}`;
  });
  return entries.join("\n");
}
