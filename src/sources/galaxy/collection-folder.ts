// A collection's files, either built, with a MANIFEST.json, or as its source, with a galaxy.yml.
import { isObject, type JsonObject } from "../../model/json.ts";
import { sha256Of } from "../../model/sha256.ts";
import { foldersOf, subtree, type Tree, type TreeFile } from "../git/tree.ts";
import { COLLECTION_NAME, listOf, readYamlIn, textOf } from "./requirements-file.ts";
import { Unmet } from "./schema.ts";

interface Collection {
  name: string;
  version: string;
  dependencies: Record<string, string>;
  tree: Tree;
}

const MARKER = /^(?:([^/]+)\/)?(?:MANIFEST\.json|galaxy\.yml)$/;
/** A set of characters, or one that a regular expression would take for syntax. */
const SPECIAL = /\[!?(?:a-z|A-Z|0-9|[\w.])+\]|[\\^$.+?()[\]{}|]/g;
const NEVER_BUILT = /(?:^|\/)(?:CVS|\.bzr|\.hg|\.git|\.svn|__pycache__|\.tox)\/|\.(?:pyc|retry)$/;

/** A folder is one collection, or has one in each of its folders. */
export function collectionsIn(tree: Tree): Collection[] {
  const folders = new Set(
    [...tree.keys()].filter((path) => MARKER.test(path)).map((path) => path.replace(MARKER, "$1")),
  );
  if (folders.size === 0) throw new Unmet("It has no galaxy.yml and no MANIFEST.json.");
  return (folders.has("") ? [""] : [...folders]).map((folder) => collectionOf(subtree(tree, folder)));
}

function collectionOf(tree: Tree): Collection {
  const isBuilt = tree.has("MANIFEST.json");
  const root = readYamlIn(tree, isBuilt ? "MANIFEST.json" : "galaxy.yml");
  const found = isBuilt && isObject(root) ? root.collection_info : root;
  const info = isObject(found) ? found : {};
  const name = `${textOf(info.namespace) ?? ""}.${textOf(info.name) ?? ""}`;
  if (!COLLECTION_NAME.test(name)) throw new Unmet("It states no valid namespace and name.");
  const ranges = Object.entries(isObject(info.dependencies) ? info.dependencies : {});
  const dependencies = Object.fromEntries(ranges.map(([other, range]) => [other, textOf(range) ?? "*"]));
  const version = textOf(info.version) ?? "*";
  return { name, version, dependencies, tree: isBuilt ? tree : built(tree, name, { ...info, version, dependencies }) };
}

/**
 * Matches as Python's fnmatch does, where a star also matches a slash. The pieces between the stars are sought one by
 * one, since a single regular expression could backtrack for minutes.
 */
export function fnmatch(pattern: string): (path: string) => boolean {
  const pieces = `\0${pattern}\0`.split(/\*+/).map((piece) => new RegExp(piece.replace(SPECIAL, asRegExp), "gs"));
  return (path) => {
    let at = 0;
    return pieces.every((piece) => {
      piece.lastIndex = at;
      const isFound = piece.test(`\0${path}\0`);
      at = piece.lastIndex;
      return isFound;
    });
  };
}

function asRegExp(special: string): string {
  if (special === "?") return "[^\\0]";
  return special.length > 1 ? special.replace("[!", "[^\\0") : `\\${special}`;
}

/** Does what `ansible-galaxy collection build` does, since some plugins read their version from the manifest. */
function built(source: Tree, name: string, { build_ignore: ignored, manifest: _manifest, ...info }: JsonObject): Tree {
  const patterns = listOf(ignored, "Its build_ignore").flatMap((pattern) => textOf(pattern) ?? []);
  const always = ["galaxy.yml", "galaxy.yaml", "FILES.json", "tests/output", `${name.replace(".", "-")}-*.tar.gz`];
  const matchers = [...always, ...patterns].map(fnmatch);
  const isIgnored = (path: string): boolean => matchers.some((matches) => matches(path));
  const kept = [...source].filter(
    ([path]) => !NEVER_BUILT.test(path) && ![...foldersOf(path), path].some((part) => isIgnored(part)),
  );
  const asFile = (value: object): TreeFile => ({ content: Buffer.from(JSON.stringify({ ...value, format: 1 })) });
  const entryOf = ([path, { content }]: [string, TreeFile]): object => ({
    name: path,
    ftype: "file",
    chksum_type: "sha256",
    chksum_sha256: sha256Of(content),
    format: 1,
  });
  const files = asFile({ files: kept.filter(([, { link }]) => link === undefined).map(entryOf) });
  const manifest = asFile({ collection_info: info, file_manifest_file: entryOf(["FILES.json", files]) });
  return new Map([...kept, ["FILES.json", files], ["MANIFEST.json", manifest]]);
}
