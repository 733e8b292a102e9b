// Lists a folder of a commit. Links are followed, since Kubespray's inventories often share their group_vars.
import { posix } from "node:path";
import { formatBytes, LIMITS } from "../../model/limits.ts";
import { GitRefusal } from "../../sources/git/failures.ts";
import { beyond } from "../../sources/git/repository.ts";
import type { Revision } from "../../sources/git/snapshot.ts";
import { foldersOf, readTree, subtree, type Tree } from "../../sources/git/tree.ts";
import { isLeftOut } from "../inventory/recognize.ts";

const MOST_LINKS = 2000;

/** A link leads to this path, which is outside what was fetched. */
class Outside extends Error {}

const isWithin = (path: string, folder: string): boolean => folder === "" || `${path}/`.startsWith(`${folder}/`);

/** Returns the files by their paths within the folder. */
export async function fetchFolder(revision: Revision, folder: string): Promise<{ commit: string; files: Tree }> {
  let fetched = folder;
  for (;;) {
    const { commit, archive, leftOut, absent = [] } = await revision.fetch(fetched);
    // Ansible would not miss a file of variables.
    if (fetched === folder && leftOut[0]) throw new GitRefusal("path", leftOut[0]);
    try {
      const tree = await readTree(Buffer.from(archive, "base64"));
      return { commit, files: followLinks(tree, folder, fetched, absent) };
    } catch (error) {
      if (!(error instanceof Outside)) throw error;
      fetched = foldersOf(fetched).findLast((above) => isWithin(error.message, above)) ?? "";
    }
  }
}

function followLinks(tree: Tree, folder: string, fetched: string, absent: string[]): Tree {
  const files: Tree = new Map();
  let [links, bytes] = [0, 0];
  const resolve = (path: string, shown: string): string => {
    const refuse = (why: string): GitRefusal => new GitRefusal("path", `The link ${shown} ${why}.`);
    if (/^\.\.(?:\/|$)/.test(path)) throw refuse("leads out of the repository");
    if (!isWithin(path, fetched)) throw new Outside(path);
    const place = [...foldersOf(path), path].find((part) => tree.get(part)?.link !== undefined);
    const link = tree.get(place ?? "")?.link;
    if (place === undefined || link === undefined) return path;
    if (link.startsWith("/")) throw refuse("leads out of the repository");
    if (++links > MOST_LINKS) throw refuse("leads in a circle");
    return resolve(posix.join(place, "..", link, `.${path.slice(place.length)}`).replace(/^\.\/?$|\/$/, ""), shown);
  };
  const visit = (real: string, shown: string, ancestors: string[]): void => {
    const file = tree.get(real);
    if (file) {
      bytes += file.content.length;
      if (files.set(shown, file).size > LIMITS.inventoryFiles) throw beyond(`${LIMITS.inventoryFiles} files`);
      if (bytes > LIMITS.inputBytes) throw beyond(formatBytes(LIMITS.inputBytes));
      return;
    }
    const lacking = absent.find((path) => isWithin(path, real));
    if (lacking) throw new GitRefusal("path", `The link ${shown} leads to ${lacking}, which could not be fetched.`);
    const inner = [...subtree(tree, real).keys()];
    if (inner.length === 0) throw new GitRefusal("path", `The link ${shown} leads to no file.`);
    for (const name of ancestors.includes(real) ? [] : inner) {
      const path = posix.join(shown, name);
      if (!isLeftOut(path)) visit(resolve(posix.join(real, name), path), path, [...ancestors, real]);
    }
  };
  visit(folder, "", []);
  return files;
}
