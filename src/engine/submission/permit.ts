import { allowsArguments, patternsFor } from "../../access/allowed-actions.ts";
import { callerOf } from "../../access/caller.ts";
import { type Identity, loginOf } from "../../access/identity.ts";
import { isAllowedVariable, matchesPattern } from "../../access/patterns.ts";
import { needsGrant, referenceFaults, referencesIn } from "../../access/references.ts";
import { allowedIn, type Caller, forbidden, hasGrant, may, requireRight } from "../../access/rights.ts";
import { EVERY_NAMESPACE, GRANTS, type Grant } from "../../access/schema.ts";
import type { ArtifactSet } from "../../artifacts/record.ts";
import { childPath } from "../../model/json.ts";
import { type Fault, Problem } from "../../model/problem.ts";
import { splitWords } from "../../model/shell-words.ts";
import type { Transaction } from "../../store/transaction.ts";
import type { Engine } from "../engine.ts";
import { artifactSetsOf } from "../reading/artifacts.ts";
import { operations } from "../record/record.ts";
import { type OperationSpec, stepsOf } from "../record/spec.ts";
import type { OperationRecord } from "../record/state.ts";
import type { Action } from "../steps/action.ts";
import type { ActionType } from "../steps/action-type.ts";
import { type ActionCatalog, typeOf } from "../steps/catalog.ts";

type Field = Exclude<keyof OperationSpec, keyof Action>;

/** Who may set each field. `steps` and `reference` are checked by what they hold. */
const FIELDS: Record<Field, "operator" | "steps" | "reference" | "image" | "inventory" | "variables" | "secrets"> = {
  cluster: "operator",
  image: "image",
  vars: "variables",
  literalVars: "operator",
  preHook: "steps",
  postHook: "steps",
  failureHook: "steps",
  hostsConfRef: "reference",
  varsConfRef: "reference",
  sshAuthRef: "reference",
  members: "inventory",
  varsFrom: "secrets",
  secretVars: "operator",
  artifacts: "operator",
  resources: "operator",
  after: "operator",
  uniqueKey: "operator",
  activeDeadlineSeconds: "operator",
  startDeadline: "operator",
  retry: "operator",
  acknowledge: "operator",
};

/** Throws a 403 that lists everything the caller may not request. It checks only the spec, and reads nothing. */
export function requireMaySubmit(actions: ActionCatalog, caller: Caller, namespace: string, spec: OperationSpec): void {
  if (may(caller, { role: "admin" }, EVERY_NAMESPACE)) return;
  requireRight(caller, { role: "operator" }, namespace);
  const faults = submissionFaults(actions, caller, namespace, spec);
  if (faults.length > 0) throw forbidden(faults);
}

export function maySubmit(actions: ActionCatalog, caller: Caller, namespace: string, spec: OperationSpec): boolean {
  if (may(caller, { role: "admin" }, namespace)) return true;
  return (
    may(caller, { role: "operator" }, namespace) && submissionFaults(actions, caller, namespace, spec).length === 0
  );
}

function submissionFaults(actions: ActionCatalog, caller: Caller, namespace: string, spec: OperationSpec): Fault[] {
  return [
    ...stepsOf(spec).flatMap(({ action, path }) =>
      actionFaults(typeOf(actions, action), caller, namespace, action, path),
    ),
    ...(Object.keys(FIELDS) as Field[]).flatMap((field) =>
      spec[field] === undefined ? [] : fieldFaults(caller, namespace, spec, field),
    ),
  ];
}

function fieldFaults(caller: Caller, namespace: string, spec: OperationSpec, field: Field): Fault[] {
  const path = `spec.${field}`;
  switch (FIELDS[field]) {
    case "reference": {
      // A grant in the target's namespace gives no right to use the reference in this namespace.
      const here = referenceFaults(caller, { [field]: {} }, "spec", namespace);
      return here.length > 0 ? here : referenceFaults(caller, { [field]: spec[field] }, "spec", namespace);
    }
    case "secrets": {
      const lacking = (["variables", "secrets"] as const).filter((grant) => !hasGrant(caller, grant, namespace));
      const here = lacking.map((grant) => ({ path, message: needsGrant(grant, namespace) }));
      return here.length > 0 ? here : referenceFaults(caller, spec[field], path, namespace);
    }
    case "image": {
      const isAllowed = allowedIn(caller, namespace).images.some((pattern) =>
        matchesPattern(pattern, spec.image ?? ""),
      );
      if (isAllowed || hasGrant(caller, "image", namespace)) return [];
      return [{ path, message: needsGrant("image", namespace, "to be an allowed image") }];
    }
    case "inventory":
      return hasGrant(caller, "inventory", namespace) ? [] : [{ path, message: needsGrant("inventory", namespace) }];
    case "variables":
      return hasGrant(caller, "variables", namespace) ? [] : variableFaults(caller, namespace, spec);
    default:
      return [];
  }
}

function variableFaults(caller: Caller, namespace: string, { vars = {} }: OperationSpec): Fault[] {
  const { variables } = allowedIn(caller, namespace);
  const message = needsGrant("variables", namespace, "to be an allowed variable with a plain value");
  return Object.entries(vars).flatMap(([name, value]) =>
    isAllowedVariable(name, value, variables) ? [] : [{ path: childPath("spec.vars", name), message }],
  );
}

/** Cancelling or approving an operation requires the right to submit it, or being its namespace's admin. */
export async function requireMayControl(
  { actions }: Engine,
  tx: Transaction,
  caller: Caller,
  { metadata }: OperationRecord,
): Promise<void> {
  if (may(caller, { role: "admin" }, metadata.namespace)) return;
  requireMaySubmit(actions, caller, metadata.namespace, await tx.readBody(operations, metadata));
}

/** Kubespray's name for the admin's kubeconfig. Builtin playbooks leave it, and any operator may run those. */
const KUBECONFIG = /(^|\/)admin\.conf(~\d+)?$/;

/** Returns why the caller may not read an artifact. It can hold all that its steps saw, so it needs the right to run them. */
export function artifactDenial(
  actions: ActionCatalog,
  caller: Caller,
  { set: { metadata, state }, path }: { set: ArtifactSet; path: string },
): string | undefined {
  const { namespace } = metadata;
  if (may(caller, { role: "admin" }, namespace)) return undefined;
  // A roll-out pins a commit or a chart version, which no longer matches the action that its submitter is allowed.
  const isOwnRollout = state.rolledOutBy === loginOf(caller.identity);
  if (!isOwnRollout && !(state.spec && maySubmit(actions, caller, namespace, state.spec as OperationSpec)))
    return `The artifacts of "${state.operation}" are only for those who may submit that operation. Ask an admin.`;
  // Every grant already leads to the hosts, and so to this file.
  if (KUBECONFIG.test(path) && !GRANTS.some((grant) => hasGrant(caller, grant, namespace)))
    return `admin.conf is an admin's kubeconfig, and needs the role admin or a grant in the namespace "${namespace}".`;
  return undefined;
}

/** A step can print its inputs, so taking an artifact needs the same right as downloading it. */
export async function requireMayTake(
  { actions, store }: Engine,
  tx: Transaction,
  caller: Caller,
  { namespace, artifacts = [], at = "spec" }: { namespace: string; artifacts: OperationSpec["artifacts"]; at?: string },
): Promise<void> {
  if (may(caller, { role: "admin" }, namespace)) return;
  const faults: Fault[] = [];
  for (const [index, { operation, path }] of artifacts.entries()) {
    // All of its attempts count, since a retry may take a file that was frozen from an earlier one.
    const sets = (await artifactSetsOf(store, tx, { namespace, name: operation })) ?? [];
    const denials = sets.map((set) => artifactDenial(actions, caller, { set, path }));
    const message = denials.find(Boolean);
    if (message) faults.push({ path: `${at}.artifacts[${index}]`, message });
  }
  if (faults.length > 0) throw forbidden(faults);
}

/** Returns why a stored identity may not submit a spec now, or undefined if it may. Throws on an outage. */
export async function denialOf(
  engine: Engine,
  tx: Transaction,
  identity: Identity,
  { namespace, spec }: { namespace: string; spec: OperationSpec },
): Promise<Problem | undefined> {
  try {
    const caller = await callerOf(engine, identity);
    requireMaySubmit(engine.actions, caller, namespace, spec);
    await requireMayTake(engine, tx, caller, { namespace, artifacts: spec.artifacts });
    return undefined;
  } catch (error) {
    if (error instanceof Problem && (error.status === 401 || error.status === 403)) return error;
    throw error;
  }
}

function grantFor({ grant }: ActionType, { actionSource = "builtin" }: Action): Grant | undefined {
  return grant ?? (actionSource === "builtin" ? undefined : "script");
}

/** Returns why the caller may not run one action, whether the main action or a hook. */
function actionFaults(type: ActionType, caller: Caller, namespace: string, action: Action, path: string): Fault[] {
  const allowed = allowedIn(caller, namespace);
  const patterns = patternsFor({ ...action }, allowed.actions, namespace, type);
  const grant = grantFor(type, action);
  const isGranted = grant !== undefined && hasGrant(caller, grant, namespace);
  if (grant && !isGranted && patterns.length === 0) {
    const message = needsGrant(grant, namespace, "to be an allowed action");
    return [{ path: `${path}.${action.action === undefined ? "actionType" : "action"}`, message }];
  }
  // Only references that the admin spelled out are exempt. One matching "*" could lead beyond the admin's rights.
  const lent = patterns.flatMap((pattern) => referencesIn(pattern, path, namespace)).map((found) => found.path);
  const faults = referenceFaults(caller, action, path, namespace).filter((fault) => !lent.includes(fault.path));

  const words = splitWords(action.extraArgs);
  const plain = type.plainArguments;
  const mayPass =
    words.length === 0 ||
    hasGrant(caller, "arguments", namespace) ||
    patterns.some((pattern) => allowsArguments(pattern, words)) ||
    // A caller who may write the script gains nothing from also setting its arguments.
    (plain ? plain.test(words, allowed.variables) : isGranted && grant === "script");
  if (mayPass) return faults;
  const message = needsGrant("arguments", namespace, plain ? `to be only ${plain.description}` : "");
  return [...faults, { path: `${path}.extraArgs`, message }];
}
