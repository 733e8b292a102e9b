import type { ResolvedInventory } from "../clusters/inventory/resolve.ts";
import { quoteWord } from "../resources/shell-words.ts";
import { FOLDER_VARIABLES, type Folder, type LaunchFile, POD_FOLDERS } from "../runners/runner.ts";

/** What an action type may know of the service and of the operation's other inputs. */
export interface ActionContext {
  /** The builtin playbooks that are known to be there. */
  playbooks: ReadonlySet<string>;
  /** Builtin playbooks that only a hook could supply, because the local runner's installer folder lacks them. */
  absentPlaybooks: ReadonlySet<string>;
  /** Names in the conf and auth folders. */
  inventoryFile?: string;
  variableFiles: string[];
  keyFile?: string;
  /** Unmasked, under the cluster's and the operation's variables. A missing or faulty one has no hosts. */
  inventory: ResolvedInventory;
}

export interface ActionInput {
  /** The step's place in the plan. */
  index: number;
  action: string;
  words: string[];
  /** Set when the action is a key of a ConfigMap. */
  content?: string;
}

export interface PlannedAction {
  script: string;
  /** What a plan shows, with no secret. */
  command: string;
  files: LaunchFile[];
  faults: { field: "action" | "extraArgs"; message: string }[];
  warnings: string[];
  /** It only looks at the cluster. */
  isReadOnly: boolean;
  /** It is meant to be run again with the same inputs. */
  recurs: boolean;
}

/** Turns an action into a step. The engine knows nothing else about it. */
export type ActionType = (input: ActionInput, context: ActionContext) => PlannedAction;

/** A word of a command. A file's folder depends on the runner. */
export type CommandWord = string | { folder: Folder; name: string; prefix?: string };

export function toScript(words: CommandWord[]): string {
  const render = (word: CommandWord): string =>
    typeof word === "string"
      ? quoteWord(word)
      : `${word.prefix ?? ""}"$${FOLDER_VARIABLES[word.folder]}"/${quoteWord(word.name)}`;
  return words.map(render).join(" ");
}

export function withPodPaths(words: CommandWord[]): string[] {
  return words.map((word) =>
    typeof word === "string" ? word : `${word.prefix ?? ""}${POD_FOLDERS[word.folder]}/${word.name}`,
  );
}
