import { readdir } from "node:fs/promises";
import { join } from "node:path";
import type { ActionContext } from "../../actions/action-type.ts";
import { BUILTIN_PLAYBOOKS } from "../../actions/builtin-playbooks.ts";
import { OWN_PLAYBOOKS } from "../../actions/keep/keeping.ts";
import type { PlanSettings } from "../engine.ts";

/** An image cannot be looked into, so it is trusted to hold the builtin playbooks. A folder can be. */
export async function playbooksOf(
  settings: PlanSettings,
): Promise<Pick<ActionContext, "playbooks" | "absentPlaybooks">> {
  const builtin = [...BUILTIN_PLAYBOOKS, ...settings.extraPlaybooks];
  if (settings.runner !== "local") return { playbooks: new Set(builtin), absentPlaybooks: new Set() };
  const { installerDir } = settings;
  const found = installerDir
    ? [...(await namesIn(installerDir, "")), ...(await namesIn(installerDir, "playbooks/"))]
    : [];
  const playbooks = new Set([...found.filter((name) => /\.ya?ml$/.test(name)), ...OWN_PLAYBOOKS.keys()]);
  return { playbooks, absentPlaybooks: new Set(builtin.filter((name) => !playbooks.has(name))) };
}

async function namesIn(folder: string, prefix: string): Promise<string[]> {
  const names = await readdir(join(folder, prefix)).catch(() => []);
  return names.map((name) => prefix + name);
}
