// Git leaves an empty folder for a submodule, and Ansible takes an empty role for one that has no tasks. For a file in
// Git LFS it leaves a few lines of text, which a playbook would copy to its hosts.

import { posix } from "node:path";
import { buffer } from "node:stream/consumers";
import { promisify } from "node:util";
import { gunzip, gzip } from "node:zlib";
import { extract, pack } from "tar-stream";
import { formatBytes, LIMITS } from "../../model/limits.ts";
import { Problem } from "../../model/problem.ts";
import { listSome } from "../../model/text.ts";
import { GitRefusal } from "./failures.ts";
import { readRemote } from "./remote.ts";
import { beyond, fetchSnapshot, noFolder, type Snapshot, type Submodule } from "./repository.ts";
import { type Access, withSession } from "./session.ts";

const MOST_SUBMODULES = 20;

/** Ansible silently ignores these folders when they are missing. */
const OPTIONAL_TO_ANSIBLE = /(?:^|\/)(?:tasks|handlers|vars|defaults|meta|group_vars|host_vars)(?:\/|$)/;

/** Returns access to a submodule's repository. The parent's credential is used only if it is meant for that one. */
type Reach = (url: string) => Promise<Access>;

/** Fetches a folder with its submodules. An unavailable submodule gets no folder, so whatever needs it fails. */
export async function fetchWithSubmodules(access: Access, reach: Reach, id: string, folder: string): Promise<Snapshot> {
  const top = await withSession(access, (session) => fetchSnapshot(session, id, folder));
  if (top.submodules.length + top.pointers.length === 0) return top;
  const parts = [{ snapshot: top, root: "" }];
  const wanted = top.submodules.map((submodule) => ({ ...submodule, parent: access }));
  const fetched: Submodule[] = [];
  const leftOut: string[] = [];
  const absent: string[] = [];
  // An array's iterator also visits what is added meanwhile.
  for (const { parent, ...submodule } of wanted) {
    const { path } = submodule;
    if (wanted.length > MOST_SUBMODULES) throw beyond(`${MOST_SUBMODULES} submodules`);
    // The wanted folder may lie within the submodule, and then there is nothing without it.
    const isAround = `${folder}/`.startsWith(`${path}/`);
    if (submodule.isSkipped && !isAround) continue;
    try {
      const inside = isAround ? folder.slice(path.length + 1) : "";
      const own = await reach(addressOf(submodule, parent));
      const snapshot = await withSession(own, (session) => fetchSnapshot(session, submodule.commit, inside));
      parts.push({ snapshot, root: `${path}/` });
      fetched.push(submodule);
      wanted.push(...snapshot.submodules.map((inner) => ({ ...inner, path: `${path}/${inner.path}`, parent: own })));
    } catch (error) {
      absent.push(path);
      leftOut.push(whyLeftOut(error, path, isAround || OPTIONAL_TO_ANSIBLE.test(path)));
    }
  }
  const all = (list: "files" | "pointers"): string[] =>
    parts.flatMap(({ snapshot, root }) => snapshot[list].map((path) => root + path));
  const pointers = new Set(all("pointers"));
  if (pointers.size > 0) leftOut.push(`Git LFS is not fetched, and it holds ${listSome([...pointers])}.`);
  const files = all("files").filter((path) => !pointers.has(path));
  if (files.length + leftOut.length === 0) throw noFolder(top.commit, folder);
  if (files.length > LIMITS.gitFiles) throw beyond(`${LIMITS.gitFiles} files`);
  absent.push(...pointers);
  return { ...top, absent, files, archive: await joinArchives(parts, new Set(files)), submodules: fetched, leftOut };
}

/** Throws instead, if the folder must not go without this submodule. */
function whyLeftOut(error: unknown, path: string, isNeeded: boolean): string {
  if (!(error instanceof GitRefusal || error instanceof Problem)) throw error;
  const message = `The submodule "${path}" cannot be fetched: ${error.message}`;
  if (isNeeded) throw error instanceof Problem ? error : new GitRefusal("url", message);
  return message;
}

/** A URL that begins with ./ or ../ is relative to the parent repository's address. */
function addressOf({ url }: Submodule, { remote }: Access): string {
  if (!url) throw new GitRefusal("url", ".gitmodules gives it no url.");
  const [, start = "", path = ""] = /^(\w+:\/\/[^/]+|[^/:]*(?:\[.*\])?:)(.*)$/.exec(remote.address) ?? [];
  const address = /^\.\.?\//.test(url) ? start + posix.join(path, url) : url;
  const read = readRemote(address);
  if ("unresolved" in read) throw new GitRefusal("url", `Its url ${read.unresolved}`);
  return address;
}

/** Directory entries are left out, since tar creates the directories that hold a file. */
async function joinArchives(parts: { snapshot: Snapshot; root: string }[], files: Set<string>): Promise<string> {
  const joined = pack();
  const bytes = buffer(joined);
  let size = 0;
  for (const { snapshot, root } of parts.filter((part) => part.snapshot.archive)) {
    const entries = extract();
    entries.end(await promisify(gunzip)(Buffer.from(snapshot.archive, "base64")));
    for await (const entry of entries) {
      const [{ name, type, mode, mtime, linkname }, content] = [entry.header, await buffer(entry)];
      size += content.length;
      if (size > LIMITS.gitFolderBytes) throw beyond(formatBytes(LIMITS.gitFolderBytes));
      if (files.has(root + name)) joined.entry({ name: root + name, type, mode, mtime, linkname }, content);
    }
  }
  joined.finalize();
  const archive = await promisify(gzip)(await bytes);
  if (archive.length > LIMITS.gitArchiveBytes) throw beyond(`${formatBytes(LIMITS.gitArchiveBytes)} when compressed`);
  return archive.toString("base64");
}
