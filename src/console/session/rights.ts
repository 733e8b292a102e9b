// Decides only which controls to offer. The service decides what is allowed.
import type { ActionType, ChangeSpec, Grant, Hook, OperationSpec, Role, WhoAmI } from "../../client/index.ts";

const RANKS: Role[] = ["viewer", "operator", "admin"];

/** The user, with the grant that each action type needs. */
export type Me = WhoAmI & { actionTypes: ActionType[] };

export type Work = Pick<OperationSpec, keyof Omit<Hook, "rerunOnRetry"> | "preHook" | "postHook" | "failureHook">;

function rightsIn({ rights }: WhoAmI, namespace: string | undefined): WhoAmI["rights"] {
  return rights.filter(({ namespaces }) => !namespace || namespaces.includes("*") || namespaces.includes(namespace));
}

/** Without a namespace, the role in any namespace counts. */
export function hasRole(me: WhoAmI, role: Role, namespace?: string): boolean {
  return rightsIn(me, namespace).some((right) => RANKS.indexOf(right.role) >= RANKS.indexOf(role));
}

export function hasGrant(me: WhoAmI, grant: Grant, namespace?: string): boolean {
  return rightsIn(me, namespace).some(({ role, grants }) => role === "admin" || grants?.includes(grant));
}

function actionsOf(work: Work): Hook[] {
  return [...(work.preHook ?? []), work, ...(work.postHook ?? []), ...(work.failureHook ?? [])];
}

export function mayRun(me: Me, work: Work, namespace?: string): boolean {
  const allowed = rightsIn(me, namespace).flatMap(({ allow }) => allow?.actions ?? []);
  const isOpen = (action: Hook): boolean => {
    const { actionSource = "builtin" } = action;
    const type = me.actionTypes.find(({ name }) => name === action.actionType);
    const grant = type?.grant ?? (actionSource === "builtin" ? undefined : "script");
    return (
      !grant || hasGrant(me, grant, namespace) || allowed.some(({ actionType }) => actionType === action.actionType)
    );
  };
  return hasRole(me, "operator", namespace) && actionsOf(work).every(isOpen);
}

/** The service chooses a change's steps, so only a restore and the user's gate can need a grant. */
export function mayChange(me: Me, { gate, restoreFrom }: Partial<ChangeSpec>, namespace: string): boolean {
  const preHook = restoreFrom && [{ actionType: "lifecycle" as const, action: "restore" }];
  return mayRun(me, { actionType: "playbook", preHook, postHook: gate && [gate] }, namespace);
}

export function isSomeoneElse(me: WhoAmI, { user }: { user: string }): boolean {
  return me.user.toLowerCase() !== user.toLowerCase();
}

/** The action types to offer. */
export function typesFor(me: Me, namespace: string | undefined): string[] {
  const types = me.actionTypes.map(({ name }) => name as Hook["actionType"]);
  return types.filter((actionType) => mayRun(me, { actionType }, namespace));
}

/** "*" stands for all of them. */
export function adminNamespaces({ rights }: WhoAmI): string[] {
  return rights.flatMap(({ role, namespaces }) => (role === "admin" ? namespaces : []));
}
