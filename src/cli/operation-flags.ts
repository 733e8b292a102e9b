import { type Command, InvalidArgumentError, Option } from "commander";
import type { Hook, OperationRequest, Reference } from "../client/index.ts";
import { isObject } from "../model/json.ts";
import { readReference } from "../model/reference-text.ts";
import { clusterOption } from "./cluster-name.ts";
import { addPair, collect, parseSeconds, readValue, timeFrom, wholeNumberFrom, wholeSeconds } from "./flags.ts";
import { type HelmFlags, helmActionFrom, helmOptions } from "./helm-flags.ts";
import { bareName } from "./kinds.ts";
import { documentsIn, readTextFile } from "./manifests.ts";
import { readSshHook, type SshFlags, sshActionFrom, sshOptions } from "./ssh-flags.ts";

interface GitFlags {
  git?: string;
  revision?: string;
  gitPath?: string;
  gitSecret?: string;
  fromGit?: boolean;
  skipRequirements?: boolean;
}

function gitOptions(): Option[] {
  return [
    new Option("--from-git", "--playbook or --shell is a file of the repository").conflicts("fromConfigmap"),
    new Option("--git <url>", "the repository, for --from-git and for +git hooks"),
    new Option("--revision <name>", "its branch, tag or commit (default: HEAD)"),
    new Option("--git-path <folder>", "take only this folder of it"),
    new Option("--git-secret <name>", "the Secret with its credential; vault:PATH for one in Vault"),
    new Option("--skip-requirements", "do not fetch the roles and collections in its requirements.yml"),
  ];
}

type Spec = OperationRequest["spec"];

/** Gives the repository to each step that comes from Git. */
function withRepository(flags: GitFlags, given: Spec): Spec {
  const { git: url, revision, gitPath: path, gitSecret, fromGit } = flags;
  const requirements = flags.skipRequirements ? false : undefined;
  const spec: Spec = fromGit ? { ...given, actionSource: "git" } : given;
  const steps = [spec, spec.preHook, spec.postHook, spec.failureHook].flat();
  if (!steps.some((step) => step?.actionSource === "git")) {
    if ([url, revision, path, gitSecret, requirements].every((flag) => flag === undefined)) return spec;
    throw new Error("Say which step comes from the repository, with --from-git or a +git hook.");
  }
  if (url === undefined) throw new Error("Name the repository with --git.");
  const name = gitSecret?.replace(/^vault:/, "");
  const secretRef =
    name === undefined ? undefined : { name, source: name === gitSecret ? undefined : ("vault" as const) };
  const filled = <Step extends Hook>(step: Step): Step =>
    step.actionSource === "git" ? { ...step, git: { url, revision, path, secretRef, requirements } } : step;
  return {
    ...filled(spec),
    preHook: spec.preHook?.map(filled),
    postHook: spec.postHook?.map(filled),
    failureHook: spec.failureHook?.map(filled),
  };
}

export interface OperationFlags extends GitFlags, HelmFlags, SshFlags {
  cluster?: string;
  playbook?: string;
  shell?: string;
  lifecycle?: string;
  fromConfigmap?: Reference;
  preHook?: Hook[];
  postHook?: Hook[];
  failureHook?: Hook[];
  var?: Record<string, string>;
  varsFile?: string;
  name?: string;
  label?: Record<string, string>;
  image?: string;
  after?: string[];
  artifact?: Spec["artifacts"];
  uniqueKey?: string;
  deadline?: number;
  startDeadline?: string;
  retries?: number;
  retryBackoff?: number;
  retryFrom?: "start" | "failedStep";
  retryHosts?: "all" | "unfinished";
}

export const HOOK_HELP = `
A hook is one of:
  playbook:NAME [ARGS]                        a builtin playbook
  shell:TEXT                                  bash text
  hostCheck[:HOSTS]                           a check of all hosts, or of those
  lifecycle:STEP                              a step of a change, such as snapshot or health
  ssh:HOSTS TEXT                              bash text to run on those hosts
  playbook@[NAMESPACE/]CONFIGMAP:KEY [ARGS]   a playbook in a ConfigMap
  shell@[NAMESPACE/]CONFIGMAP:KEY [ARGS]      a script in a ConfigMap
  playbook+git:FILE [ARGS]                    a playbook in the repository of --git
  shell+git:FILE [ARGS]                       a script in it`;

export function operationOptions(): Option[] {
  const options = [
    clusterOption("the cluster to run it on"),
    new Option("--playbook <name>", "the playbook to run").conflicts("shell"),
    new Option("--shell <text>", "the bash text to run"),
    new Option("--lifecycle <step>", "a step of a change by itself, such as snapshot (of etcd) or health").conflicts([
      "playbook",
      "shell",
      "helm",
      "ssh",
      "hostCheck",
      "hosts",
      "fromConfigmap",
      "fromGit",
    ]),
    ...sshOptions(),
    new Option("--from-configmap <[namespace/]name>", "the action is a key of it").argParser(readReference),
    ...gitOptions(),
    new Option("--pre-hook <hook>", "run it first; repeatable").argParser(addHook),
    new Option("--post-hook <hook>", "run it after success; repeatable").argParser(addHook),
    new Option("--failure-hook <hook>", "run it after a failed step; repeatable").argParser(addHook),
    new Option("-e, --var <key=value>", "a variable, as JSON or else text; repeatable").argParser(addPair),
    new Option("--vars-file <file>", "variables in YAML or JSON, which --var beats"),
    new Option(
      "--artifact <operation/path>",
      "a file for $INPUTS_DIR, in full [NAME=]OPERATION[@ATTEMPT]/PATH; repeatable",
    ).argParser(addArtifact),
    new Option("--name <name>", "its name; a new name always asks for a new run"),
    new Option("--label <key=value>", "a label; repeatable").argParser(addPair),
    new Option("--image <image>", "the installer image (default: the cluster's)"),
    new Option("--after <operation>", "that one must succeed first; repeatable").argParser(collect),
    new Option("--unique-key <key>", "refuse it while an unfinished operation has this key"),
    new Option("--deadline <duration>", "stop an attempt that takes longer").argParser(wholeSeconds),
    new Option("--start-deadline <when>", "a time or a duration by which it must start").argParser((text: string) =>
      timeFrom(text),
    ),
    new Option("--retries <count>", "further attempts after a failure").argParser(wholeNumberFrom(0)),
    new Option("--retry-backoff <duration>", "the pause before such an attempt").argParser(parseSeconds),
    new Option("--retry-from <where>", "where such an attempt starts").choices(["start", "failedStep"]),
    new Option("--retry-hosts <which>", "where its failed step runs").choices(["all", "unfinished"]),
  ];
  return [...options.map((option) => option.helpGroup("The operation:")), ...helmOptions()];
}

export async function requestFrom(
  command: Command,
  cluster = command.opts<OperationFlags>().cluster,
): Promise<OperationRequest> {
  const flags = command.opts<OperationFlags>();
  const { retries, retryBackoff, retryFrom: from, retryHosts: hosts } = flags;
  const extraArgs = wordsAfterDashes(command);
  const release = await helmActionFrom(flags);
  const action = flags.playbook ?? flags.shell ?? flags.lifecycle ?? flags.helm;
  const overSsh = sshActionFrom(flags);
  if (cluster === undefined) throw new Error("Name the cluster with --cluster.");
  if (action === undefined && !overSsh) {
    throw new Error("Say what to run, with --playbook, --shell, --ssh, --host-check, --lifecycle or --helm.");
  }
  if (retries === undefined && [retryBackoff, from, hosts].some((given) => given !== undefined)) {
    throw new Error("--retry-backoff, --retry-from and --retry-hosts need --retries.");
  }
  return {
    metadata: { name: flags.name, labels: flags.label },
    spec: withRepository(flags, {
      cluster,
      image: flags.image,
      actionType: actionTypeOf(flags),
      action,
      ...release,
      ...overSsh,
      ...sourceFields(flags.fromConfigmap),
      extraArgs: extraArgs.length > 0 ? extraArgs : undefined,
      vars: await variablesFrom(flags),
      preHook: flags.preHook,
      postHook: flags.postHook,
      failureHook: flags.failureHook,
      artifacts: flags.artifact,
      after: flags.after?.map((name) => bareName(name)),
      uniqueKey: flags.uniqueKey,
      activeDeadlineSeconds: flags.deadline,
      startDeadline: flags.startDeadline,
      retry: retries === undefined ? undefined : { limit: retries, backoffSeconds: retryBackoff, from, hosts },
    }),
  };
}

function actionTypeOf({ playbook, lifecycle }: OperationFlags): Spec["actionType"] {
  if (lifecycle !== undefined) return "lifecycle";
  return playbook === undefined ? "shell" : "playbook";
}

/** Commander drops the `--`. A word before it is a mistake, such as unquoted bash text, and is refused. */
function wordsAfterDashes({ args }: Command): string[] {
  if (args.length === 0 || process.argv.at(-args.length - 1) === "--") return args;
  throw new Error(`"${args[0]}" belongs to no flag. Quote text that has spaces, and put extra arguments after --.`);
}

async function variablesFrom(flags: OperationFlags): Promise<Record<string, unknown> | undefined> {
  if (!flags.var && flags.varsFile === undefined) return undefined;
  const typed = Object.entries(flags.var ?? {}).map(([key, text]) => [key, readValue(`--var ${key}`, text)] as const);
  return { ...(flags.varsFile !== undefined && (await readVariables(flags.varsFile))), ...Object.fromEntries(typed) };
}

async function readVariables(path: string): Promise<Record<string, unknown>> {
  const file = await readTextFile(path);
  const [first = {}, ...others] = await documentsIn(file);
  if (isObject(first) && others.length === 0) return first;
  throw new Error(`${file.name} must hold one mapping of variables.`);
}

export function addArtifact(text: string, earlier: Spec["artifacts"] = []): Spec["artifacts"] {
  const [, as, operation, attempt, path] = /^(?:([^=/]+)=)?([^=/@]+)(?:@(\d+))?\/(.+)$/s.exec(text) ?? [];
  if (!operation || !path)
    throw new InvalidArgumentError("It must be OPERATION/PATH, or [NAME=]OPERATION[@ATTEMPT]/PATH.");
  return [...earlier, { operation, path, attempt: attempt === undefined ? undefined : Number(attempt), as }];
}

export function addHook(text: string, earlier: Hook[] = []): Hook[] {
  const overSsh = readSshHook(text);
  if (overSsh) return [...earlier, overSsh];
  const [, step] = /^lifecycle:\s*(\S+)$/.exec(text) ?? [];
  if (step) return [...earlier, { actionType: "lifecycle", action: step }];
  const [, type, configMap, git, rest] = /^(playbook|shell)(?:@([^:\s]+)|(\+git))?:\s*(\S.*)$/s.exec(text) ?? [];
  if (!rest)
    throw new InvalidArgumentError(
      "It must be playbook:NAME, shell:TEXT, hostCheck, ssh:HOSTS TEXT, lifecycle:STEP, TYPE@CONFIGMAP:KEY or TYPE+git:FILE.",
    );
  const actionType = type === "shell" ? "shell" : "playbook";
  if (actionType === "shell" && !configMap && !git) return [...earlier, { actionType, action: rest }];
  const [, action = "", extraArgs] = /^(\S+)\s*(\S.*)?$/s.exec(rest) ?? [];
  const source = sourceFields(configMap === undefined ? undefined : readReference(configMap));
  return [...earlier, { actionType, action, extraArgs, ...source, ...(git && { actionSource: "git" as const }) }];
}

function sourceFields(reference: Reference | undefined): Pick<Hook, "actionSource" | "actionSourceRef"> {
  return reference ? { actionSource: "configmap", actionSourceRef: reference } : {};
}
