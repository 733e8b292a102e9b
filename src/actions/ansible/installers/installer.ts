// Learns an installer's facts from the installer itself. An image is read inside an attempt, by check.py.
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";
import { gunzip } from "node:zlib";
import { extract } from "tar-stream";
import { Recent } from "../../../model/recent.ts";
import {
  FACT_FILES,
  type InstallerFacts,
  PLAYBOOK_FOLDERS,
  readKubesprayFacts,
} from "../../../platform/kubespray/installer.ts";
import type { Snapshot } from "../../../sources/git/repository.ts";
import { foldersOf } from "../../../sources/git/tree.ts";

export const INSTALLER_SOURCES = ["image", "folder", "git"] as const;

/** Where a playbook's roles come from. */
export interface Installer {
  source: (typeof INSTALLER_SOURCES)[number];
  name: string;
  /** Absent for an image that no attempt has run yet. */
  facts?: InstallerFacts;
}

/** For the guard rails: where a playbook's roles come from and, for a Git commit, the folder that holds them. */
export interface PlaybookDetails {
  installer?: Installer;
  root?: string;
}

const isPlaybook = (name: string): boolean => /\.ya?ml$/.test(name) && !/^(?:galaxy|_config)\.yml$|^\./.test(name);

export async function installerInFolder(folder: string | undefined): Promise<Installer & { facts: InstallerFacts }> {
  if (folder === undefined) return { source: "folder", name: "", facts: { playbooks: [] } };
  const namesIn = async (prefix: string): Promise<string[]> =>
    (await readdir(join(folder, prefix)).catch(() => [])).filter(isPlaybook).map((name) => prefix + name);
  const [playbooks, texts] = await Promise.all([
    Promise.all(PLAYBOOK_FOLDERS.map(namesIn)),
    Promise.all(FACT_FILES.map((path) => readFile(join(folder, path), "utf8").catch(() => ""))),
  ]);
  const facts = { playbooks: playbooks.flat().sort(), kubespray: readKubesprayFacts(texts) };
  return { source: "folder", name: "--installer-dir", facts };
}

const inCommits = new Recent<Promise<InstallerFacts>>(32);

/** Returns the Kubespray that contains a commit's playbook, if any. `root` is its folder in the repository. */
export async function installerInCommit(
  snapshot: Snapshot,
  { url, playbook }: { url: string; playbook: string },
): Promise<{ installer: Installer; root: string } | undefined> {
  const folders = ["", ...foldersOf(playbook).map((folder) => `${folder}/`)];
  const roleFiles = FACT_FILES.filter((path) => path.startsWith("roles/"));
  const root = folders.findLast((folder) => roleFiles.some((path) => snapshot.files.includes(folder + path)));
  if (root === undefined) return undefined;
  const facts = await inCommits.get(`${snapshot.commit} ${root}`, () => factsInArchive(snapshot, root));
  const name = `${url}@${snapshot.commit.slice(0, 12)}${root && `:${root.slice(0, -1)}`}`;
  return facts.kubespray && { installer: { source: "git", name, facts }, root };
}

async function factsInArchive({ archive, files }: Snapshot, root: string): Promise<InstallerFacts> {
  const entries = extract();
  entries.end(await promisify(gunzip)(Buffer.from(archive, "base64")));
  const texts = new Map<string, string>();
  for await (const entry of entries) {
    if (FACT_FILES.some((path) => root + path === entry.header.name)) texts.set(entry.header.name, await text(entry));
    else entry.resume();
  }
  const playbooks = PLAYBOOK_FOLDERS.flatMap((prefix) =>
    files
      .flatMap((path) => (path.startsWith(root + prefix) ? path.slice((root + prefix).length) : []))
      .filter((name) => !name.includes("/") && isPlaybook(name))
      .map((name) => prefix + name),
  );
  const kubespray = readKubesprayFacts(FACT_FILES.map((path) => texts.get(root + path) ?? ""));
  return { playbooks: playbooks.sort(), kubespray };
}
