// Reads requirements as ansible-galaxy does: in requirements.yml, and in a role's or a collection's own metadata.
import { posix } from "node:path";
import { parse } from "yaml";
import { isObject, type JsonObject } from "../../model/json.ts";
import { abbreviate } from "../../model/text.ts";
import type { Tree } from "../git/tree.ts";
import { Unmet } from "./schema.ts";

export interface WantedRole {
  name: string;
  /** A name on Galaxy, an address, or a file of the repository. */
  source: string;
  isGit: boolean;
  version?: string;
}

export interface WantedCollection {
  type: "galaxy" | "git" | "url" | "local";
  /** A name on Galaxy, an address, or a path in the repository. */
  source: string;
  /** A range, or for Git a revision. */
  version: string;
  server?: string;
  /** The collection that depends on it. */
  by?: string;
}

interface Wanted {
  roles: WantedRole[];
  collections: WantedCollection[];
}

export const COLLECTION_NAME = /^[a-z_]\w*\.[a-z_]\w*$/i;
const MOST_FILE_BYTES = 256 * 1024;
const MOST_INCLUDES = 20;

/** Every scalar is read as text, so that the version 1.10 stays what it is. */
export function readYamlIn(tree: Tree, path: string): unknown {
  const link = tree.get(path)?.link;
  const file = tree.get(link === undefined ? path : posix.join(posix.dirname(path), link));
  if (!file || file.link !== undefined) throw new Unmet(`There is no file ${abbreviate(path, 200)}.`);
  if (file.content.length > MOST_FILE_BYTES) throw new Unmet(`${path} is larger than 256 KiB.`);
  try {
    return parse(String(file.content), { schema: "failsafe", merge: true, uniqueKeys: false, logLevel: "error" });
  } catch (error) {
    // The library's message quotes the text, which may hold a password.
    const line = /at line \d+/.exec(String(error))?.[0];
    throw new Unmet(`${path} is not valid YAML${line ? `, ${line}` : ""}.`);
  }
}

export function textOf(value: unknown): string | undefined {
  return typeof value === "string" && !/^(?:null|~|)$/.test(value) ? value.trim() : undefined;
}

export function listOf(value: unknown, what: string): unknown[] {
  if (Array.isArray(value)) return value;
  if (isObject(value) || textOf(value)) throw new Unmet(`${what} must be a list.`);
  return [];
}

/** An `include` is looked for in `home`, where ansible-galaxy would run, and then beside the file. */
export function readRequirements(tree: Tree, path: string, home: string): Wanted {
  const root = readYamlIn(tree, path);
  if (!isObject(root) && /(?:^|\/)collections\/[^/]+$/.test(path) && listOf(root, path).length > 0) {
    throw new Unmet(`${path} must list its collections under the key "collections".`);
  }
  const { roles, collections, ...others }: JsonObject = isObject(root) ? root : { roles: root };
  const [other] = Object.keys(others);
  if (other) throw new Unmet(`${path} has the key "${abbreviate(other, 40)}". It takes "roles" and "collections".`);
  let includes = 0;
  const expand = (entry: unknown): unknown[] => {
    const included = isObject(entry) && textOf(entry.include);
    if (!included) return [entry];
    if (++includes > MOST_INCLUDES) throw new Unmet(`${path} has more than ${MOST_INCLUDES} includes.`);
    const places = [posix.join(home, included), posix.join(posix.dirname(path), included)];
    return listOf(readYamlIn(tree, places.find((place) => tree.has(place)) ?? included), included);
  };
  return {
    roles: listOf(roles, `The roles of ${path}`).flatMap(expand).map(readRole),
    collections: listOf(collections, `The collections of ${path}`).map(readCollection),
  };
}

export function readRole(entry: unknown): WantedRole {
  const fields = isObject(entry) ? entry : fieldsOfLine(entry);
  const named = textOf(fields.role) ?? textOf(fields.name);
  const [given, afterComma] = (textOf(fields.src) ?? named ?? "").split(",");
  if (!given) throw new Unmet('A role needs a "name" or a "src".');
  const [, scm = textOf(fields.scm), source = ""] = /^(?:(\w+)\+)?(.*)$/s.exec(given) ?? [];
  const name = named && named !== given ? named : roleNameIn(source);
  if ((scm ?? "git") !== "git") throw new Unmet(`The role "${name}" is in ${scm}. Only Git is supported.`);
  return { name, source, isGit: scm === "git" || isOnGitHub(source), version: textOf(fields.version) ?? afterComma };
}

function fieldsOfLine(line: unknown): JsonObject {
  const [src, version, name] = textOf(line)?.split(",") ?? [];
  return { src, version, name };
}

function isOnGitHub(source: string): boolean {
  return /^https?:\/\/[^/]*github\.com\//.test(source) && !source.endsWith(".tar.gz");
}

function roleNameIn(source: string): string {
  const isAddress = /:\/\/|@/.test(source);
  return isAddress ? posix.basename(source.replace(/\?.*/, "")).replace(/\.git$|\.tar\.gz$/, "") : source;
}

export function readCollection(entry: unknown): WantedCollection {
  const fields: JsonObject = isObject(entry) ? entry : { name: entry };
  const [name, source, type] = [textOf(fields.name), textOf(fields.source), textOf(fields.type)];
  const [, plain = "", range] = /^(\w+\.\w+)(?::(?!\/)(.+))?$/.exec(name ?? "") ?? [];
  const version = textOf(fields.version) ?? "*";
  if ((type ?? "galaxy") === "galaxy" && COLLECTION_NAME.test(plain)) {
    return { type: "galaxy", source: plain, version: range ?? version, server: source };
  }
  return collectionAt(name && !plain ? name : source, type, version);
}

function collectionAt(place: string | undefined, type: string | undefined, version: string): WantedCollection {
  if (!place) throw new Unmet('A collection needs a "name", or a "source" and a "type".');
  if (type === "git" || /^git[+@]/.test(place)) {
    const [address = "", revision = version] = place.replace(/^git\+/, "").split(",");
    return { type: "git", source: address, version: revision };
  }
  return { type: /^\w+:\/\//.test(place) ? "url" : "local", source: place, version: "*" };
}

/** An address without its login and its query, either of which may be secret. */
export function shownSource(source: string): string {
  return abbreviate(source.replace(/\/\/[^/]*@/, "//").replace(/\?.*/s, ""), 300);
}
