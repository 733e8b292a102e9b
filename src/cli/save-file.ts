import { randomUUID } from "node:crypto";
import { lstatSync, mkdirSync, rmSync, type Stats } from "node:fs";
import { link, open, rename, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { errorCode, messageOf } from "../model/problem.ts";

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

export function cannotWrite(path: string, error: unknown): unknown {
  if (!(error instanceof Error && "syscall" in error)) return error;
  const cause = errorCode(error) === "ENOENT" ? "its folder does not exist" : messageOf(error).split(",")[0];
  return new Error(`Cannot write ${path}: ${cause}.`, { cause: error });
}

function entryAt(path: string): Stats | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch (error) {
    throw cannotWrite(path, error);
  }
}

/** Returns the place in `folder` of a path that the service sent. Throws if a file there could land outside the folder. */
export function placeIn(folder: string, path: string): string {
  const parts = path.split("/");
  if (/[\p{Cc}\\]/u.test(path) || parts.some((part) => /^\.{0,2}$/.test(part))) {
    throw new Error(`The service sent the path ${JSON.stringify(path)}, which names no file within a folder.`);
  }
  for (let depth = 1; depth < parts.length; depth++) {
    const parent = join(folder, ...parts.slice(0, depth));
    const entry = entryAt(parent);
    if (entry && !entry.isDirectory()) throw new Error(`Cannot write ${path}: ${parent} is a link or a file.`);
  }
  return join(folder, ...parts);
}

/** Even `force` replaces only a plain file, and never a folder, a link or a device. */
export function requireVacant(path: string, force = false): void {
  const entry = entryAt(path);
  if (entry && !entry.isFile()) throw new Error(`${path} exists, and is not a plain file.`);
  if (entry && !force) throw new Error(`${path} exists. Add --force to replace it.`);
}

/** Writes a file with mode 0600. It gets its name only once `chunks` has ended without an error. */
export async function saveFile(
  path: string,
  chunks: AsyncIterable<Uint8Array>,
  { force, makesFolders }: { force?: boolean; makesFolders?: boolean },
): Promise<void> {
  const draft = join(dirname(path), `.partial-${randomUUID()}`);
  const interrupt = (signal: NodeJS.Signals): void => {
    rmSync(draft, { force: true });
    process.kill(process.pid, signal);
  };
  for (const signal of SIGNALS) process.once(signal, interrupt);
  try {
    if (makesFolders) mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    const file = await open(draft, "wx", 0o600);
    try {
      await writeFile(file, chunks);
      await file.sync();
      await file.close();
      await (force ? rename(draft, path) : nameIfVacant(draft, path));
    } finally {
      await file.close();
      rmSync(draft, { force: true });
    }
  } catch (error) {
    throw cannotWrite(path, error);
  } finally {
    for (const signal of SIGNALS) process.off(signal, interrupt);
  }
}

/** Unlike a rename, a link fails if the name was taken meanwhile. Some file systems have no links. */
async function nameIfVacant(draft: string, path: string): Promise<void> {
  await link(draft, path).catch(() => {
    requireVacant(path);
    return rename(draft, path);
  });
}
