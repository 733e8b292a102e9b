import { childPath } from "../../resources/json.ts";
import { LIMITS } from "../../resources/limits.ts";
import type { Fault } from "../../resources/problem.ts";
import { withinText } from "../checks.ts";
import { findPlaceholders } from "../placeholders.ts";
import { readVariables } from "../variables.ts";
import type { Variables } from "./membership.ts";

export const VARIABLE_FOLDERS = ["group_vars", "host_vars"] as const;

const EXTENSIONS = ["", ".yml", ".yaml", ".json"];
const PATH = /^(?:group|host)_vars(?:\/[\w-][\w.-]{0,254}){1,8}$/;

/** Whether Ansible would read a file at this path, given a group or a host of its name. */
export function isReadByAnsible(path: string): boolean {
  const segments = path.split("/").slice(1);
  if (segments.some((segment) => segment.startsWith(".") || segment.endsWith("~"))) return false;
  // The first segment is a name, and a host's may hold dots.
  const within = segments.slice(1);
  const file = within.pop() ?? "";
  return within.every((folder) => !folder.includes(".")) && /^[^.]*$|\.(?:ya?ml|json)$/.test(file);
}

export function variableFileFaults(files: Record<string, unknown>, parent: string): Fault[] {
  const names = Object.keys(files);
  if (names.length > LIMITS.inventoryFiles) {
    return [{ path: parent, message: `has more than ${LIMITS.inventoryFiles} files.` }];
  }
  return names.flatMap((name) => {
    const [path, text] = [childPath(parent, name), files[name]];
    const message = faultOfPath(name, names);
    if (message) return [{ path, message }];
    if (typeof text !== "string") return [];
    return withinText([...readVariables(text).faults, ...findPlaceholders(text)], path, name);
  });
}

function faultOfPath(name: string, names: string[]): string | undefined {
  if (!PATH.test(name)) return 'must be a path under group_vars/ or host_vars/, of letters, digits, ".", "_" and "-".';
  if (!isReadByAnsible(name)) return "is a file that Ansible passes over. End its name in .yml.";
  const folder = `${name}/`;
  return names.some((other) => other.startsWith(folder)) ? "is both a file and a folder." : undefined;
}

/** An inventory's `group_vars/` and `host_vars/`, searched as Ansible searches them. */
export class VariableFiles {
  /** By the first two segments of their paths, in the order in which Ansible reads them. */
  readonly #layers = new Map<string, Variables[]>();

  constructor(files: Record<string, string>) {
    // A folder's entries are sorted by name, so "a/z.yml" comes before "a.yml".
    const rankOf = (path: string): string => path.replaceAll("/", "\0");
    for (const [path, text] of Object.entries(files).toSorted(([a], [b]) => (rankOf(a) < rankOf(b) ? -1 : 1))) {
      const entry = path.split("/", 2).join("/");
      this.#layers.set(entry, [...(this.#layers.get(entry) ?? []), readVariables(text).variables]);
    }
  }

  /** Only the first spelling counts: a folder `all/` hides `all.yml`. */
  layersOf(folder: (typeof VARIABLE_FOLDERS)[number], name: string): Variables[] {
    return EXTENSIONS.map((extension) => this.#layers.get(`${folder}/${name}${extension}`)).find(Boolean) ?? [];
  }
}
