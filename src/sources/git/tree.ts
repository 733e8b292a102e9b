// An archive's files in memory. Nothing is written to this machine's disk.
import { buffer } from "node:stream/consumers";
import { promisify } from "node:util";
import { gunzip } from "node:zlib";
import { extract, pack } from "tar-stream";
import { formatBytes, LIMITS } from "../../model/limits.ts";
import { errorCode } from "../../model/problem.ts";
import { abbreviate } from "../../model/text.ts";
import { repositoryPath } from "./schema.ts";

export interface TreeFile {
  content: Buffer;
  isExecutable?: boolean;
  /** A symbolic link's target. */
  link?: string;
}

export type Tree = Map<string, TreeFile>;

/** Its message is a clause about the archive. */
export class BadArchive extends Error {}

/** Each file has a header, perhaps a second one for a long name, and padding. */
const MOST_TAR_BYTES = LIMITS.gitFolderBytes + LIMITS.gitFiles * 2048;

/** Reads a tar, gzipped or not. */
export async function readTree(archive: Buffer): Promise<Tree> {
  try {
    const isGzipped = archive.toString("hex", 0, 2) === "1f8b";
    return await filesIn(isGzipped ? await promisify(gunzip)(archive, { maxOutputLength: MOST_TAR_BYTES }) : archive);
  } catch (error) {
    if (error instanceof BadArchive) throw error;
    const isTooLarge = errorCode(error) === "ERR_BUFFER_TOO_LARGE";
    throw new BadArchive(isTooLarge ? `holds more than ${formatBytes(LIMITS.gitFolderBytes)}` : "is no tar.gz archive");
  }
}

async function filesIn(tar: Buffer): Promise<Tree> {
  const tree: Tree = new Map();
  const entries = extract();
  entries.end(tar);
  for await (const entry of entries) {
    const [{ name, type, mode, linkname }, content] = [entry.header, await buffer(entry)];
    const path = repositoryPath(name);
    if (path === undefined)
      throw new BadArchive(`has the path ${JSON.stringify(abbreviate(name, 80))}, which is unsafe`);
    if (type === "file") tree.set(path, { content, isExecutable: (mode & 0o100) !== 0 });
    if (type === "symlink") tree.set(path, { content, link: linkname ?? "" });
    const original = type === "link" && tree.get(repositoryPath(linkname ?? "") ?? "");
    if (original) tree.set(path, original);
    if (tree.size > LIMITS.gitFiles) throw new BadArchive(`holds more than ${LIMITS.gitFiles} files`);
  }
  // Hard links can repeat a file any number of times.
  const bytes = [...tree.values()].reduce((total, { content }) => total + content.length, 0);
  if (bytes > LIMITS.gitFolderBytes) throw new BadArchive(`holds more than ${formatBytes(LIMITS.gitFolderBytes)}`);
  return tree;
}

/** The files of one folder, by their paths within it. */
export function subtree(tree: Tree, folder: string): Tree {
  const start = folder && `${folder}/`;
  return new Map(
    [...tree].flatMap(([path, file]) => (path.startsWith(start) ? [[path.slice(start.length), file]] : [])),
  );
}

/** The folders above a path, outermost first. */
export function foldersOf(path: string): string[] {
  return [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index));
}

/** The same files always give the same bytes. */
export function tarOf(tree: Tree, folder: string): Promise<Buffer> {
  const tar = pack();
  for (const [path, { content, isExecutable, link }] of [...tree].toSorted(([a], [b]) => (a < b ? -1 : 1))) {
    // Some tars warn of a time of 0.
    const header = { name: `${folder}/${path}`, mode: isExecutable ? 0o755 : 0o644, mtime: new Date("2000-01-01") };
    if (link === undefined) tar.entry(header, content);
    else tar.entry({ ...header, type: "symlink", linkname: link });
  }
  tar.finalize();
  return buffer(tar);
}
