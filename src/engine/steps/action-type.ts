// The contract between the engine and an action type. The engine knows nothing else about any of them.

import type { z } from "zod";
import type { Grant } from "../../access/schema.ts";
import type { ClusterContext, SourceContext } from "../../clusters/context.ts";
import type { HostFiles } from "../../clusters/inputs/encrypted.ts";
import type { KubeconfigSettings } from "../../clusters/kubeconfig/read.ts";
import type { JsonObject } from "../../model/json.ts";
import type { Complaint } from "../../model/problem.ts";
import type { Masking } from "../../platform/secrets/masking.ts";
import type { LaunchFile, RunnerName } from "../../runners/runner.ts";
import type { Requirement } from "../../sources/galaxy/schema.ts";
import type { GalaxySettings } from "../../sources/galaxy/server.ts";
import type { Snapshot } from "../../sources/git/repository.ts";
import type { Transaction } from "../../store/transaction.ts";
import type { ReportType } from "../reports/report-type.ts";
import type { Action } from "./action.ts";
import type { Reviewer } from "./reviewer.ts";
import type { Scope } from "./scope.ts";

export interface PlanSettings extends KubeconfigSettings, GalaxySettings {
  runner: RunnerName;
  ignoreImage: boolean;
  defaultImage?: string;
  defaultImageTag: string;
  toolsImage?: string;
  installerDir?: string;
  dataDir: string;
  extraPlaybooks: string[];
}

/** What an action type may know of the service and of the operation's other inputs. */
export interface ActionContext extends SourceContext, HostFiles {
  settings: PlanSettings;
  /** The installer's image, if the operation has one. */
  image?: string;
}

/** A commit's folder, which is unpacked in the installer's folder before the step begins. */
export interface Checkout {
  url: string;
  snapshot: Snapshot;
  /** The name of the folder that the checkout is unpacked to. */
  root: string;
  /** The action's file, from the repository's root. */
  path: string;
}

export interface ActionInput<Options = unknown> {
  /** The step's place in the plan. */
  index: number;
  spec: Action;
  options?: Options;
  /** Empty if none was given. */
  action: string;
  /** The action's `extraArgs`, split into words. */
  words: string[];
  /** The action's text, if it comes from a ConfigMap. Empty for an action from Git. */
  content?: string;
  checkout?: Checkout;
}

export interface ActionFault extends Complaint {
  /** A path within the action. */
  field: string;
  /** The fault is omitted if the cluster does not exist, since it would only be a consequence of that. */
  needsCluster?: boolean;
}

export interface StepPreview {
  /** Further fields of the step in a dry run. */
  shown?: JsonObject;
  /** Faults that are certain to make the step fail. */
  faults: ActionFault[];
  warnings: string[];
}

export interface PlannedAction {
  script: string;
  /** The command that a plan shows, without secrets. */
  command: string;
  files: LaunchFile[];
  faults: ActionFault[];
  warnings: string[];
  scope: Scope;
  /** The step does not change the cluster. */
  isReadOnly: boolean;
  /** The hosts that the step reaches, if known. */
  hosts?: string[];
  /** The step's title in a status. Defaults to its action. */
  title?: string;
  /** Extra input to the digest: what the step would do, beyond its action and its arguments. */
  identity?: unknown;
  /** The resolved values of action fields that can change over time: a commit, or a chart's version. */
  pinned?: Partial<Action> & JsonObject;
  /** The roles and collections that were fetched for the step. */
  requirements?: Requirement[];
  /** Values to mask in the log, beyond the operation's inputs. */
  secrets?: string[];
  /** The `neededBy` key of each source that the action type resolved itself. */
  needs?: string[];
  /** The reason why this step program needs the installer's image, if it does. */
  needsInstaller?: string;
  /** The arguments could make the step run anything, so it counts as a change even if it is read-only. */
  bringsOwnInputs?: boolean;
  /** The step is idempotent: a second run with the same inputs would change nothing. */
  converges?: boolean;
  /** Further fields of the step in a dry run. */
  shown?: JsonObject;
  /** Data for the action type's reviewer. */
  details?: unknown;
  /** For a converging step that has succeeded: checks the cluster, and returns why that result no longer holds. */
  findContradiction?: () => Promise<string | undefined>;
  /** The part of a dry run that asks the cluster. `isNext`: nothing else changes the cluster first. */
  preview?: (how: { isNext: boolean; conceals: boolean }) => Promise<StepPreview>;
  /** Runs in the transaction that stores the operation. */
  onSubmitted?: (context: ClusterContext) => Promise<void>;
}

export interface StartFiles {
  files: LaunchFile[];
  secrets: string[];
}

/** What the field `action` holds, unless it names a key of a ConfigMap or a file in Git. */
export const ACTION_FORMS = ["script", "file", "verb", "nothing"] as const;

export interface ActionType<Options = unknown> {
  takes: (typeof ACTION_FORMS)[number];
  plan(input: ActionInput<Options>, context: ActionContext): PlannedAction | Promise<PlannedAction>;

  /** The schema of the action's field that is named after the type, and how to mask the secrets in it. */
  options?: z.ZodType<Options>;
  optionsMasking?: Masking<Options>;
  /** How to find secrets in an action that comes from a ConfigMap. By default it is read as a script. */
  contentMasking?: Masking<string>;
  /** The schemas of its steps' `shown` fields. */
  shownFields?: z.ZodRawShape;
  /** The type can plan an action from Git, given a `checkout`. */
  takesGit?: boolean;
  /** Returns words for a generated operation name. Defaults to the name of the action's file or type. */
  nameOf?(action: Action): string | undefined;

  /** The grant needed to use this type. Without one, any operator may run a builtin action. */
  grant?: Grant;
  /** The `extraArgs` that need no grant. `variables` are those that the caller may set. */
  plainArguments?: { description: string; test(words: string[], variables: string[]): boolean };
  /** One name for all the spellings of a builtin action. */
  canonicalName?(action: string): string;
  /** The names under which a cluster can protect this type's actions, beyond file names. */
  protectedAs?: readonly string[];
  /** What tells one job from another, so that a success mends a failure. By default, the action and its arguments. */
  purposeOf?(action: Action): unknown;
  /** What chooses its hosts, or "all". A failure that names no host is not mended by a run that was aimed elsewhere. */
  aimOf?(action: Action, vars: Record<string, unknown>): unknown;
  /** Whether the action removes something. The console then asks the user to type a name to confirm. */
  isDestructive?(action: Action): boolean;
  reviewer?: Reviewer;

  /** The type gets no inventory, variables or SSH key, so changes to those do not count as changed inputs. */
  ignoresHosts?: boolean;
  /** The same spec may give a different plan later, as with a version range. */
  isFloating?: boolean;
  /** Returns the versions of this type's extra inputs, by name. The actions may be masked. */
  versionsOf?(actions: Action[], context: SourceContext): Promise<Record<string, string | undefined>>;
  /** A version of what those actions use of the local runner's installer, which is not frozen. */
  installerVersionOf?(actions: Action[], settings: PlanSettings, tx: Transaction): Promise<string | undefined>;
  /** Returns files to freeze when an attempt locks its lane. They are not in the digest. Reads only the store. */
  filesAtStart?(context: ClusterContext & { operationUid: string }): Promise<StartFiles>;
  /** Set for a step program: the tools that it needs on its PATH. */
  tools?: string[];

  /** An attempt with only such steps can end before its output is read. */
  sendsNoReports?: boolean;
  /** Report types that add to or replace the built-in ones. */
  reports?: Record<string, ReportType>;
  /** The step reports each of its hosts, and obeys a retry's host limit. */
  takesRetryLimit?: boolean;
  /** The task that a line of output announces. */
  taskIn?(line: string): string | undefined;
  /** Returns the error in a line of output. A failed step's last error is its cause, unless it reports one itself. */
  errorIn?(line: string): string | undefined;
}
