import type { Spelling } from "../ansible-yaml.ts";
import { readVariables } from "../variables.ts";
import type { Variables } from "./membership.ts";

const VARIABLE_FOLDERS = ["group_vars", "host_vars"] as const;

const EXTENSIONS = ["", ".yml", ".yaml", ".json"];

/** Whether Ansible would read a file at this path, given a group or a host of its name. */
export function isVariableFile(path: string): boolean {
  const [top, ...segments] = path.split("/");
  if (!VARIABLE_FOLDERS.some((folder) => folder === top) || segments.length === 0) return false;
  if (segments.some((segment) => segment.startsWith(".") || segment.endsWith("~"))) return false;
  // A host's name may hold dots, but is assumed not to end in one of these extensions.
  if (/\.(?:md|txt|bak|orig|rej|sample)$/i.test(path)) return false;
  const within = segments.slice(1);
  const file = within.pop() ?? "";
  return within.every((folder) => !folder.includes(".")) && /^[^.]*$|\.(?:ya?ml|json)$/.test(file);
}

/** An inventory's `group_vars/` and `host_vars/`, searched as Ansible searches them. */
export class VariableFiles {
  /** Keyed by the first two segments of the path. Each list is in the order in which Ansible reads the files. */
  readonly #layers = new Map<string, Variables[]>();
  readonly #paths = new Map<Variables, string>();

  constructor(files: Record<string, string>, options?: Spelling) {
    // A folder's entries are sorted by name, so "a/z.yml" comes before "a.yml".
    const rankOf = (path: string): string => path.replaceAll("/", "\0");
    const read = Object.entries(files).filter(([path]) => isVariableFile(path));
    for (const [path, text] of read.toSorted(([a], [b]) => (rankOf(a) < rankOf(b) ? -1 : 1))) {
      const entry = path.split("/", 2).join("/");
      const { variables } = readVariables(text, options);
      this.#layers.set(entry, [...(this.#layers.get(entry) ?? []), variables]);
      this.#paths.set(variables, path);
    }
  }

  originOf(layer: Variables): { source: "file"; path: string; group?: string } | undefined {
    const path = this.#paths.get(layer);
    const group = /^group_vars\/([^/]+?)(?:\.ya?ml|\.json)?(?:\/|$)/.exec(path ?? "")?.[1];
    return path === undefined ? undefined : { source: "file", path, group };
  }

  /** The files that set variables, and that Ansible reads for none of these layers. */
  unusedBeside(used: ReadonlySet<Variables>): string[] {
    return [...this.#paths].flatMap(([layer, path]) => (layer.size > 0 && !used.has(layer) ? path : []));
  }

  /** Only the first spelling counts: a folder `all/` hides `all.yml`. */
  layersOf(folder: (typeof VARIABLE_FOLDERS)[number], name: string): Variables[] {
    return EXTENSIONS.map((extension) => this.#layers.get(`${folder}/${name}${extension}`)).find(Boolean) ?? [];
  }
}
