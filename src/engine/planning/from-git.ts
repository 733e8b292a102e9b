import { sha256Of } from "../../model/sha256.ts";
import { didYouMean } from "../../model/suggest.ts";
import { abbreviate } from "../../model/text.ts";
import type { LaunchFile } from "../../runners/runner.ts";
import { GitRefusal } from "../../sources/git/failures.ts";
import type { Snapshot } from "../../sources/git/repository.ts";
import { type GitSource, repositoryPath } from "../../sources/git/schema.ts";
import { snapshotOf } from "../../sources/git/snapshot.ts";
import type { ActionContext, ActionFault, ActionInput, PlannedAction } from "../steps/action-type.ts";
import { type ActionCatalog, typeOf } from "../steps/catalog.ts";
import { toScript } from "../steps/command.ts";

/** Plans an action from a Git repository. Its folder is sent with the attempt, as an archive. */
export async function planFromGit(
  catalog: ActionCatalog,
  input: ActionInput,
  context: ActionContext,
): Promise<PlannedAction> {
  const { git } = input.spec;
  const type = typeOf(catalog, input.spec);
  const snapshot = await fetched(catalog, input, context);
  if (!git || Array.isArray(snapshot)) {
    const planned = await type.plan({ ...input, content: "" }, context);
    return { ...planned, files: [], faults: [...(Array.isArray(snapshot) ? snapshot : []), ...planned.faults] };
  }
  const { commit, folder } = snapshot;
  const submodules = snapshot.submodules.map((submodule) => submodule.path);
  const path = repositoryPath(folder, input.action) ?? "";
  const root = `.git-${commit.slice(0, 12)}${folder && `-${sha256Of(folder).slice(0, 8)}`}`;
  const archive: LaunchFile = { folder: "installer", name: `${root}.base64`, text: snapshot.archive };
  const planned = await type.plan({ ...input, content: "", checkout: { url: git.url, snapshot, root, path } }, context);
  return {
    ...planned,
    script: `${unpack(toScript([archive]), toScript([{ folder: "installer", name: root }]))}\n${planned.script}`,
    files: [archive, ...planned.files],
    faults: [...missingFile(snapshot, path, input.action), ...planned.faults],
    warnings: [...warningsOf(snapshot, git), ...planned.warnings],
    identity: { commit, folder, submodules: submodules.length > 0 ? submodules : undefined, own: planned.identity },
    pinned: { git: { ...git, ...planned.pinned?.git, revision: commit } },
  };
}

async function fetched(
  catalog: ActionCatalog,
  { spec }: ActionInput,
  context: ActionContext,
): Promise<Snapshot | ActionFault[]> {
  if (!typeOf(catalog, spec).takesGit) {
    const names = Object.entries(catalog.types).flatMap(([name, { takesGit }]) => (takesGit ? name : []));
    return [{ field: "actionSource", message: `can be "git" only for a ${names.join(" or a ")} action.` }];
  }
  if (!spec.git) return [{ field: "git", message: 'is required when actionSource is "git".' }];
  try {
    return await snapshotOf(context, spec.git, context.cluster);
  } catch (error) {
    if (error instanceof GitRefusal)
      return [{ field: `git.${error.field}`, message: error.message, missing: error.missing }];
    throw error;
  }
}

function missingFile({ commit, folder, files }: Snapshot, path: string, action: string): ActionFault[] {
  if (files.includes(path)) return [];
  const names = files.map((name) => name.slice(folder ? folder.length + 1 : 0));
  const place = `${folder && `The folder "${folder}" of `}${folder ? "commit" : "Commit"} ${commit.slice(0, 12)}`;
  return [
    { field: "action", message: `${place} has no file "${abbreviate(action, 80)}".${didYouMean(action, names)}` },
  ];
}

function warningsOf({ leftOut }: Snapshot, { url, secretRef }: GitSource): string[] {
  return [
    ...leftOut.slice(0, 3).map((why) => `${why} That is left out, so whatever needs it fails.`),
    ...(secretRef && /^http:/i.test(url) ? ["The repository's credential is sent over http, unencrypted."] : []),
  ];
}

/** Unpacks only once per attempt, so that later steps see what a hook changes in the checkout. */
function unpack(archive: string, root: string): string {
  return `if [[ ! -d ${root} ]]; then
  mkdir ${root}.part
  base64 -d <${archive} | gzip -d | tar -xof - -C ${root}.part
  mv ${root}.part ${root}
fi`;
}
