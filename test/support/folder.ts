import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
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

function folderUntil(end: (remove: () => void) => void, files: Files): string {
  const folder = mkdtempSync(join(tmpdir(), "clusterops-files-"));
  end(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  writeFiles(folder, files);
  return folder;
}

/** A folder with these files, by path, that goes when the test ends. */
export const folderOf = (files: Files = {}) => folderUntil(onTestFinished, files);

/** The same for a whole suite. It goes after the `afterAll` hooks that are added later. */
export const sharedFolderOf = (files: Files = {}) => folderUntil(afterAll, files);
