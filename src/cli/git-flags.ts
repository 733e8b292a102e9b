import { Option } from "commander";
import type { Hook, OperationRequest } from "../client/index.ts";

export interface GitFlags {
  git?: string;
  revision?: string;
  gitPath?: string;
  gitSecret?: string;
  fromGit?: boolean;
}

export function gitOptions(): Option[] {
  return [
    new Option("--from-git", "--playbook or --shell is a file of the repository").conflicts("fromConfigmap"),
    new Option("--git <url>", "the repository, for --from-git and for +git hooks"),
    new Option("--revision <name>", "its branch, tag or commit (default: HEAD)"),
    new Option("--git-path <folder>", "take only this folder of it"),
    new Option("--git-secret <name>", "the Secret with its credential; vault:PATH for one in Vault"),
  ];
}

type Spec = OperationRequest["spec"];

/** Gives the repository to each step that comes from Git. */
export function withRepository({ git: url, revision, gitPath: path, gitSecret, fromGit }: GitFlags, given: Spec): Spec {
  const spec: Spec = fromGit ? { ...given, actionSource: "git" } : given;
  const steps = [spec, spec.preHook, spec.postHook, spec.failureHook].flat();
  if (!steps.some((step) => step?.actionSource === "git")) {
    if ((url ?? revision ?? path ?? gitSecret) === undefined) return spec;
    throw new Error("Say which step comes from the repository, with --from-git or a +git hook.");
  }
  if (url === undefined) throw new Error("Name the repository with --git.");
  const name = gitSecret?.replace(/^vault:/, "");
  const secretRef =
    name === undefined ? undefined : { name, source: name === gitSecret ? undefined : ("vault" as const) };
  const filled = <Step extends Hook>(step: Step): Step =>
    step.actionSource === "git" ? { ...step, git: { url, revision, path, secretRef } } : step;
  return {
    ...filled(spec),
    preHook: spec.preHook?.map(filled),
    postHook: spec.postHook?.map(filled),
    failureHook: spec.failureHook?.map(filled),
  };
}
