import { mkdir, readdir, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { formatBytes, LIMITS } from "../../model/limits.ts";
import { didYouMean } from "../../model/suggest.ts";
import { GitRefusal } from "./failures.ts";
import type { Session } from "./session.ts";
import { foldersOf } from "./tree.ts";

/** One folder of one commit. Paths are from the repository's root. */
export interface Snapshot {
  commit: string;
  folder: string;
  /** A gzipped tar, in base64. Empty until the submodules are added, if the folder has no file of its own. */
  archive: string;
  files: string[];
  submodules: Submodule[];
  /** The files that Git LFS keeps elsewhere. */
  pointers: string[];
  /** One message for each submodule or file that could not be fetched, and is not in the archive. */
  leftOut: string[];
  /** The paths that `leftOut` is about. */
  absent?: string[];
}

export interface Submodule {
  path: string;
  commit: string;
  url?: string;
  /** Its .gitmodules says `update = none`, so git would not fetch it. */
  isSkipped?: boolean;
}

/** Returns the id of the object that a branch, a tag or a full ref points to now. */
export async function findRevision({ git, address }: Session, revision: string): Promise<string> {
  const isWhole = revision === "HEAD" || revision.startsWith("refs/");
  const listed = await git([
    "ls-remote",
    ...(isWhole ? ["--", address, revision] : ["--heads", "--tags", "--refs", "--", address]),
  ]);
  const ids = new Map(
    [...String(listed).matchAll(/^([0-9a-f]{40,64})\t(.+)$/gm)].map(([, id = "", ref = ""]) => [ref, id]),
  );
  const wanted = isWhole ? [revision] : [`refs/heads/${revision}`, `refs/tags/${revision}`];
  const [id, other] = wanted.flatMap((ref) => ids.get(ref) ?? []);
  if (other) throw new GitRefusal("revision", `is both a branch and a tag. Give ${wanted.join(" or ")}.`);
  if (id) return id;
  if (revision === "HEAD") throw new GitRefusal("revision", "is required, since the repository has no default branch.");
  const names = [...ids.keys()].map((ref) => ref.replace(/^refs\/\w+\//, ""));
  const advice = /^[0-9a-f]{7,}$/i.test(revision) ? " Give a commit's whole id." : didYouMean(revision, names);
  throw new GitRefusal("revision", `The repository has no branch or tag "${revision}".${advice}`);
}

/** Nothing is checked out, so no file in the repository can affect this machine. */
export async function fetchSnapshot(session: Session, id: string, folder: string): Promise<Snapshot> {
  const { git, address } = session;
  await git(["init", "--quiet", "--bare", "--template=", `--object-format=${id.length === 64 ? "sha256" : "sha1"}`]);
  // Fetch as one pack, so that the file size limit bounds the whole download.
  const asOnePack = ["-c", "fetch.unpackLimit=1", "-c", "core.bigFileThreshold=16m"];
  const onlyThis = ["--depth=1", "--no-tags", "--no-recurse-submodules", "--no-auto-gc"];
  await git([...asOnePack, "fetch", "--quiet", ...onlyThis, "--", address, id]).catch(async (error: unknown) => {
    if (!(await hasReachedLimit(session))) throw error;
    const limit = formatBytes(LIMITS.gitFetchBytes);
    throw new GitRefusal("url", `One commit of this repository takes more than the limit of ${limit} to fetch.`);
  });
  const commit = String(await git(["rev-list", "--max-count=1", id, "--"])).trim();
  if (!commit) throw new GitRefusal("revision", "names something that is not a commit.");

  const within = folder ? ["--", `${folder}/`] : [];
  const { files, submodules: inside } = await listFolder(session, [commit, ...within]);
  if (files.length === 0) {
    const around = inside.length > 0 ? inside : await submoduleAround(session, commit, folder);
    if (around.length === 0) throw noFolder(commit, folder);
    const submodules = await withUrls(session, commit, around);
    return { commit, folder, archive: "", files, submodules, pointers: [], leftOut: [] };
  }
  // Otherwise the export attributes in .gitattributes would make the archive differ from a checkout.
  const info = join(session.folder, "repository", "info");
  await mkdir(info, { recursive: true });
  await writeFile(join(info, "attributes"), "* -export-ignore -export-subst\n");
  const bytes = LIMITS.gitArchiveBytes;
  const limit = { bytes, refusal: beyond(`${formatBytes(bytes)} when compressed`) };
  const archive = await git(["-c", "tar.umask=022", "archive", "--format=tar.gz", commit, ...within], limit);
  const pointers = await findPointers(session, commit, within);
  const submodules = await withUrls(session, commit, inside);
  return { commit, folder, archive: archive.toString("base64"), files, submodules, pointers, leftOut: [] };
}

export function noFolder(commit: string, folder: string): GitRefusal {
  return new GitRefusal("path", `Commit ${commit.slice(0, 12)} has no ${folder ? `folder "${folder}"` : "file"}.`);
}

/** Returns the submodule that the folder lies in, if there is one. */
async function submoduleAround({ git }: Session, commit: string, folder: string): Promise<Submodule[]> {
  const above = [...foldersOf(folder), folder];
  const listed = folder ? String(await git(["ls-tree", "-z", commit, "--", ...above])) : "";
  return [...listed.matchAll(/160000 commit (\w+)\t([^\0]+)\0/g)]
    .map(([, own = "", path = ""]) => ({ path, commit: own }))
    .filter(({ path }) => above.includes(path));
}

async function findPointers({ git }: Session, commit: string, within: string[]): Promise<string[]> {
  const lines = ["^version https://git-lfs[.]github[.]com/spec/v1$", "^oid sha256:[0-9a-f]*$"];
  // git grep fails if nothing matches.
  const found = await git([
    "grep",
    "-l",
    "-z",
    "-I",
    "--all-match",
    ...lines.flatMap((line) => ["-e", line]),
    commit,
    ...within,
  ]).catch(() => "");
  return String(found)
    .split("\0")
    .slice(0, -1)
    .map((name) => name.slice(commit.length + 1));
}

async function withUrls({ git }: Session, commit: string, submodules: Submodule[]): Promise<Submodule[]> {
  if (submodules.length === 0) return [];
  // The commit may have no .gitmodules.
  const listed = await git(["config", "--null", "--list", `--blob=${commit}:.gitmodules`]).catch(() => "");
  const settings = [...String(listed).matchAll(/submodule\.([^\0\n]+)\.(path|url|update)\n([^\0]*)\0/g)];
  return submodules.map((submodule) => {
    const name = settings.find(([, , key, value]) => key === "path" && value === submodule.path)?.[1];
    const valueOf = (wanted: string): string | undefined =>
      settings.find(([, own, key]) => own === name && key === wanted)?.[3];
    return { ...submodule, url: valueOf("url"), isSkipped: valueOf("update") === "none" };
  });
}

/** Checks the pack's size, since at the file size limit git says only that its helper died. */
async function hasReachedLimit({ folder }: Session): Promise<boolean> {
  const packs = join(folder, "repository", "objects", "pack");
  const files = await Promise.all((await readdir(packs)).map((name) => stat(join(packs, name))));
  return files.some(({ size }) => size >= LIMITS.gitFetchBytes);
}

async function listFolder({ git }: Session, what: string[]): Promise<Pick<Snapshot, "files" | "submodules">> {
  const tooMany = beyond(`${LIMITS.gitFiles} files`);
  const listed = await git(["ls-tree", "-r", "-l", "-z", ...what], { bytes: LIMITS.gitFiles * 512, refusal: tooMany });
  const entries = [...String(listed).matchAll(/\d+ (\w+) (\w+) +(\S+)\t([^\0]+)\0/g)];
  if (entries.length > LIMITS.gitFiles) throw tooMany;
  const bytes = entries.reduce((total, [, , , size]) => total + (Number(size) || 0), 0);
  if (bytes > LIMITS.gitFolderBytes) throw beyond(formatBytes(LIMITS.gitFolderBytes));
  const ofType = (wanted: string): Submodule[] =>
    entries.filter(([, type]) => type === wanted).map(([, , commit = "", , path = ""]) => ({ path, commit }));
  return { files: ofType("blob").map(({ path }) => path), submodules: ofType("commit") };
}

export function beyond(limit: string): GitRefusal {
  return new GitRefusal("path", `It holds more than the limit of ${limit}. Name a smaller folder of the repository.`);
}
