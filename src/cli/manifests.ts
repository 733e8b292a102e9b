import { readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { buffer } from "node:stream/consumers";
import { errorCode, type Fault, Problem } from "../model/problem.ts";
import { decodeText, lineAt, withFinalNewline, withUnixLines } from "../model/text.ts";
import type { SourceDocument } from "../platform/yaml/documents.ts";
import { describeFaults, hasFaults } from "./output/errors.ts";

export interface TextFile {
  name: string;
  /** The text has Unix line endings and a final newline. */
  text: string;
}

/** Unlike `---`, this marker also ends the scope of a file's YAML directives. */
const END_OF_DOCUMENT = "...\n";

export async function readManifests(paths: string[], isRecursive: boolean): Promise<TextFile[]> {
  if (paths.filter((path) => path === "-").length > 1) throw new Error("-f - can be given only once.");
  const files: TextFile[] = [];
  for (const path of paths.flatMap((given) => filesAt(given, isRecursive))) files.push(await readTextFile(path));
  return files;
}

/** Sends the files as one text, and turns the lines of a refusal back into FILE:LINE. */
export async function sendManifests<Answer>(
  files: TextFile[],
  send: (text: string) => Promise<Answer>,
): Promise<Answer> {
  try {
    return await send(files.map(({ text }) => text).join(END_OF_DOCUMENT));
  } catch (error) {
    if (!hasFaults(error)) throw error;
    if (error.code === "Unparsable" && files.length > 1) await parseEach(files);
    // What cannot be pruned is in no file, and neither is a flag.
    const isInFile = ({ path }: Fault): boolean => error.code !== "InUse" && !/^(labelSelector|prune)/.test(path);
    const message = describeFaults(error, (fault) => (isInFile(fault) ? placeIn(files, fault) : undefined));
    throw new Error(message, { cause: error });
  }
}

/** Parses each file alone: an unclosed quote swallows the later files, so the service may blame the wrong one. */
async function parseEach(files: TextFile[]): Promise<void> {
  for (const file of files) await documentsIn(file);
}

/** Parses a file's documents as the service does. */
export async function documentsIn(file: TextFile): Promise<unknown[]> {
  return (await sourceDocumentsIn(file)).map(({ value }) => value);
}

export async function sourceDocumentsIn({ name, text }: TextFile): Promise<SourceDocument[]> {
  const { readDocuments } = await import("../platform/yaml/documents.ts");
  try {
    return readDocuments(text, "yaml");
  } catch (error) {
    throw inFile({ name, text }, error);
  }
}

/** "-" is standard input. */
export async function readTextFile(path: string): Promise<TextFile> {
  return textFileOf(path, await readBytes(path));
}

export async function readBytes(path: string): Promise<Buffer> {
  try {
    return path === "-" ? await buffer(process.stdin) : readFileSync(path);
  } catch (error) {
    throw inFile({ name: path }, error);
  }
}

export function textFileOf(path: string, bytes: Buffer): TextFile {
  const name = path === "-" ? "<stdin>" : path;
  try {
    return { name, text: withFinalNewline(withUnixLines(decodeText(bytes))) };
  } catch (error) {
    throw inFile({ name }, error);
  }
}

function inFile({ name, text }: { name: string; text?: string }, error: unknown): unknown {
  if (errorCode(error) === "ENOENT") return new Error(`${name}: there is no such file or folder.`);
  if (errorCode(error) === "EISDIR") return new Error(`${name} is a folder. Give a file.`);
  if (!(error instanceof Problem)) return error;
  const last = text === undefined ? Number.POSITIVE_INFINITY : lineCount(text);
  return new Error(describeFaults(error, ({ line }) => (line ? `${name}:${Math.min(line, last)}` : name)));
}

function placeIn(files: TextFile[], fault: Fault): string | undefined {
  if (!fault.line) return files.length === 1 ? files[0]?.name : undefined;
  let line = fault.line;
  for (const [index, { name, text }] of files.entries()) {
    const lines = lineCount(text);
    // The line after a file is its end marker.
    if (line <= lines + 1 || index === files.length - 1) return `${name}:${Math.min(line, lines)}`;
    line -= lines + 1;
  }
  return undefined;
}

function lineCount(text: string): number {
  return lineAt(text, text.length) - 1;
}

function filesAt(path: string, isRecursive: boolean): string[] {
  if (path === "-" || !isFolder(path)) return [path];
  const files = filesIn(path, isRecursive, new Set());
  if (files.length > 0) return files.sort((a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b)));
  throw new Error(`${path} holds no .yml, .yaml or .json file.${isRecursive ? "" : " Add -R to look in its folders."}`);
}

/** The manifests in the folders' subfolders, which only -R reads. */
export function nestedManifests(paths: string[]): string[] {
  const read = new Set(paths.flatMap((path) => filesAt(path, false)).map((path) => resolve(path)));
  const all = paths.flatMap((path) => filesAt(path, true));
  return all.filter((path) => !read.has(resolve(path)));
}

/** Skips hidden entries: editors' leftovers, .git, and the second copy that a mounted ConfigMap keeps. */
function filesIn(folder: string, isRecursive: boolean, visited: Set<string>): string[] {
  const real = realpathSync(folder);
  if (visited.has(real)) return [];
  visited.add(real);
  return readdirSync(folder).flatMap((name) => {
    const path = join(folder, name);
    if (name.startsWith(".")) return [];
    if (isFolder(path)) return isRecursive ? filesIn(path, true, visited) : [];
    return /\.(ya?ml|json)$/i.test(name) ? [path] : [];
  });
}

export function isFolder(path: string): boolean {
  return statSync(path, { throwIfNoEntry: false })?.isDirectory() ?? false;
}

export function isFile(path: string): boolean {
  return statSync(path, { throwIfNoEntry: false })?.isFile() ?? false;
}
