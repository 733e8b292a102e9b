import { ApiError, ConnectionError } from "../../client/index.ts";
import { type Fault, messageOf, type Remedy, reworded } from "../../model/problem.ts";
import { indent, printLine } from "./terminal.ts";

const TOKEN_ADVICE = "Give --token or CLUSTEROPS_TOKEN, or the --data-dir of a local service.";

/** A fault's message, with its remedy in the command line's terms. */
export function inFlags(fault: Omit<Fault, "path">): string {
  return reworded(fault, {
    Acknowledge: `To go ahead anyway, add --acknowledge ${fault.code}.`,
    AcceptFailures: "Retry it, or add --accept-failures to go on without them.",
    AllHosts: "Leave --hosts out to run on all of them.",
    AllowSuperseded: "Add --allow-superseded to run this one after it.",
    Cancel: "Cancel it first, or delete it with --cancel.",
    ChooseInputs: "Add --inputs frozen to repeat it as it was, or --inputs current to take the changes.",
    CreateNamespace: "Add --create-namespace.",
    GivePlaybook:
      "Give your own from a ConfigMap (create configmap, then --from-configmap) or Git (--from-git), " +
      "or start the service with --extra-playbooks.",
    GiveRepository: "Add --repo, unless --chart is an address or --chart-configmap names a ConfigMap.",
    GiveToken: TOKEN_ADVICE,
    PruneClusters: "To delete it anyway, add --prune-clusters.",
  } satisfies Record<Remedy, string>);
}

/** Whether the service found faults in the request's content. A missing token does not count. */
export function hasFaults(error: unknown): error is ApiError {
  return error instanceof ApiError && error.status !== 401 && error.errors.length > 0;
}

/** Prints the error with no stack, and makes the command fail. */
export function reportError(error: unknown): void {
  process.exitCode = 1;
  printLine(`error: ${describeError(error)}`, process.stderr);
}

export function describeError(error: unknown): string {
  if (error instanceof ConnectionError && error.code === "ECONNREFUSED") {
    return `${error.message} Start the service with "clusterops serve", or name another with --url.`;
  }
  if (!(error instanceof ApiError)) return messageOf(error);
  const { status, detail, errors } = error;
  if ((status === 401 || status === 409) && errors.some(({ remedy }) => remedy)) return errors.map(inFlags).join(" ");
  if (status === 401) return `${detail} ${TOKEN_ADVICE}`;
  // A conflict's detail says all that its faults do.
  return status === 409 ? detail : describeFaults(error, () => undefined);
}

export function listFaults(lines: string[], count = lines.length): string {
  return count === 1 ? lines.join("") : `${count} faults:\n${indent(lines.join("\n"))}`;
}

export function describeFaults(
  { message, errors, errorCount }: Pick<ApiError, "message" | "errors" | "errorCount">,
  placeOf: (fault: Fault) => string | undefined,
): string {
  if (errors.length === 0) return message;
  const lines = errors.map((fault) =>
    [placeOf(fault), fault.document, fault.path, inFlags(fault)].filter(Boolean).join(": "),
  );
  if (errorCount === undefined) return `${message}\n${indent(lines.join("\n"))}`;
  if (errorCount > lines.length) lines.push(`and ${errorCount - lines.length} more`);
  return listFaults(lines, errorCount);
}

/** Reports a refusal for one name, and continues with the other names. */
export async function forEachName<Result>(names: string[], act: (name: string) => Promise<Result>): Promise<Result[]> {
  const results: Result[] = [];
  for (const name of names) {
    try {
      results.push(await act(name));
    } catch (error) {
      if (!(error instanceof ApiError) || error.status === 401 || error.status >= 500) throw error;
      reportError(error);
    }
  }
  return results;
}

/** Resolves to undefined if the resource does not exist. */
export function unlessMissing<Result>(call: Promise<Result>): Promise<Result | undefined> {
  return call.catch((error: unknown) => {
    if (error instanceof ApiError && error.status === 404) return undefined;
    throw error;
  });
}
