// A folder as rows, since Git keeps no time, mode or empty folder, and the linters would read its scripts.
import { isUtf8 } from "node:buffer";
import { mkdirSync, readdirSync, readFileSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

/** With neither `text` nor `base64`, it is a folder. */
export interface StoredFile {
  path: string;
  mode: number;
  time: number;
  text?: string;
  base64?: string;
}

export function readFiles(root: string, isWanted: (path: string) => boolean = () => true): StoredFile[] {
  const paths = readdirSync(root, { recursive: true, encoding: "utf8" }).filter(isWanted).sort();
  return paths.map((path) => {
    const stats = statSync(join(root, path));
    const entry = { path, mode: stats.mode & 0o777, time: Math.round(stats.mtimeMs) };
    if (stats.isDirectory()) return entry;
    const bytes = readFileSync(join(root, path));
    return { ...entry, ...(isUtf8(bytes) ? { text: bytes.toString() } : { base64: bytes.toString("base64") }) };
  });
}

export function bytesOf({ text, base64 }: StoredFile): Buffer | undefined {
  if (text !== undefined) return Buffer.from(text);
  return base64 === undefined ? undefined : Buffer.from(base64, "base64");
}

export function layOutFiles(root: string, files: StoredFile[]) {
  for (const file of files) {
    const [path, bytes] = [join(root, file.path), bytesOf(file)];
    mkdirSync(bytes ? dirname(path) : path, { recursive: true, mode: 0o700 });
    if (bytes) writeFileSync(path, bytes, { mode: file.mode });
    utimesSync(path, new Date(file.time), new Date(file.time));
  }
}
