import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterAll, onTestFinished } from "vitest";

type Files = Record<string, string | Buffer>;

export function writeFiles(folder: string, files: Files): void {
  for (const [path, contents] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), contents);
  }
}

/** Starts over if a process that is ending writes one last file. `rmSync` would only try the last `rmdir` again. */
export const removeFolder = (folder: string) => rm(folder, { recursive: true, force: true, maxRetries: 10 });

function folderUntil(end: (remove: () => Promise<void>) => void, files: Files): string {
  const folder = mkdtempSync(join(tmpdir(), "clusterops-files-"));
  end(() => removeFolder(folder));
  writeFiles(folder, files);
  return folder;
}

/** A folder with these files, by path, that goes when the test ends. */
export const folderOf = (files: Files = {}) => folderUntil(onTestFinished, files);

/** The same for a whole suite. It goes after the `afterAll` hooks that are added later. */
export const sharedFolderOf = (files: Files = {}) => folderUntil(afterAll, files);
