// The local runner's installer is a folder that people edit in place, so its files are an input.

import { readdir, readFile, realpath, stat } from "node:fs/promises";
import { basename, join } from "node:path";
import type { Action } from "../../../engine/steps/action.ts";
import type { PlanSettings } from "../../../engine/steps/action-type.ts";
import { Recent } from "../../../model/recent.ts";
import { sha256Of } from "../../../model/sha256.ts";
import { splitWords } from "../../../model/shell-words.ts";
import { PLAYBOOK_FOLDERS } from "../../../platform/kubespray/installer.ts";
import { playbooksNamedIn } from "../../../platform/kubespray/playbooks.ts";
import { oncePerTransaction } from "../../../store/once.ts";
import type { Transaction } from "../../../store/transaction.ts";

interface FileFacts {
  hash: string;
  /** The YAML files that this file names. */
  mentions: string[];
  hasPlays: boolean;
}

/** By path within the folder. */
type FolderContents = Map<string, FileFacts>;

/** Hidden files, caches, logs and prose. */
const NEVER_RUN = /^\.|^__pycache__$|\.(?:log|retry|md)$|~$/;
const PLAY = /^[\s-]*(?:hosts|(?:ansible\.builtin\.)?import_playbook):/m;

const known = new Recent<Promise<FileFacts>>(50_000);

/** Skips `dataDir`, which may be inside the installer's folder. */
async function readFolderContents(installerDir: string, dataDir: string): Promise<FolderContents> {
  const contents: FolderContents = new Map();
  const visit = async (path: string, above: string[]): Promise<void> => {
    const whole = join(installerDir, path);
    const stats = await stat(whole, { bigint: true });
    if (stats.isFile()) {
      const stamp = [whole, stats.ino, stats.size, stats.ctimeNs].join();
      contents.set(path, await known.get(stamp, () => examine(whole)));
    }
    if (!stats.isDirectory()) return;
    const [real, names] = await Promise.all([realpath(whole), readdir(whole)]);
    if (above.includes(real) || (path && names.includes("pyvenv.cfg"))) return;
    const wanted = names.filter((name) => !NEVER_RUN.test(name));
    // A file that is unreadable or was just deleted cannot run either, so errors are ignored.
    await Promise.allSettled(wanted.map((name) => visit(join(path, name), [...above, real])));
  };
  await visit("", [await realpath(dataDir).catch(() => dataDir)]).catch(() => undefined);
  return contents;
}

async function examine(path: string): Promise<FileFacts> {
  const bytes = await readFile(path);
  const text = /\.ya?ml$/.test(path) ? bytes.toString() : "";
  return { hash: sha256Of(bytes), mentions: [...new Set(playbooksNamedIn(text))], hasPlays: PLAY.test(text) };
}

/** Hashes every file that the named playbooks may use. Another playbook counts only if a counted file names it. */
function versionOfFolder(contents: FolderContents, playbooks: string[]): string {
  const isPlaybook = (path: string): boolean =>
    Boolean(contents.get(path)?.hasPlays) && PLAYBOOK_FOLDERS.some((folder) => path === folder + basename(path));
  const counted = new Set([...contents.keys()].filter((path) => !isPlaybook(path)));
  const add = (names: string[]): void => {
    for (const path of PLAYBOOK_FOLDERS.flatMap((folder) => names.map((name) => folder + name))) {
      if (contents.has(path)) counted.add(path);
    }
  };
  add(playbooks);
  // A set's iterator also visits what is added meanwhile.
  for (const path of counted) add(contents.get(path)?.mentions ?? []);
  const lines = [...counted].sort().map((path) => `${path}\0${contents.get(path)?.hash}\n`);
  return sha256Of(lines.join(""));
}

/** Cached so that listing operations reads the folder only once. */
const readOnce = oncePerTransaction<FolderContents>();

/** Returns a hash of the files in the local runner's --installer-dir that these playbooks can use. */
export async function installerVersionOfPlaybooks(
  playbooks: Action[],
  { runner, installerDir, dataDir }: PlanSettings,
  tx: Transaction,
): Promise<string | undefined> {
  if (runner !== "local" || !installerDir) return undefined;
  const contents = readOnce(tx, installerDir, () => readFolderContents(installerDir, dataDir));
  const words = playbooks.flatMap(({ action = "", extraArgs }) => [action, ...splitWords(extraArgs)]);
  return versionOfFolder(await contents, words.flatMap(playbooksNamedIn));
}
