import { ApiError, ConnectionError } from "../../client/index.ts";
import { type Fault, messageOf } from "../../resources/problem.ts";
import { indent, printLine } from "./terminal.ts";

/** The service gives its advice in the API's words. */
const FLAG_WORDING = [
  ["?cancel=true", "--cancel"],
  ['Set inputs to "frozen"', "Add --inputs frozen"],
  ['or to "current"', "or --inputs current"],
  ["Set allowSuperseded", "Add --allow-superseded"],
  ["set acceptFailures", "add --accept-failures"],
  ["in the cluster. Set createNamespace", "in the cluster. Add --create-namespace"],
  ["Set createNamespace to make it", "Add --create to make it"],
  [
    "with actionSource: configmap or git,",
    "from a ConfigMap (create configmap, then --from-configmap) or Git (--from-git),",
  ],
  [
    "helm.repository: is required, unless chart is an address or chartRef names",
    "helm.repository: is required. Add --repo, unless --chart is an address or --chart-configmap names",
  ],
] as const;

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
  if (error.status === 401) {
    const cause = error.detail.split(/(?<=\.) /)[0];
    return `${cause} Give --token or CLUSTEROPS_TOKEN, or the --data-dir of a local service.`;
  }
  // A conflict's detail says all that its faults do.
  return inFlags(error.status === 409 ? error.detail : describeFaults(error, () => undefined));
}

export function inFlags(advice: string): string {
  return FLAG_WORDING.reduce((text, [api, flag]) => text.replace(api, flag), advice);
}

export function listFaults(lines: string[], count = lines.length): string {
  return count === 1 ? lines.join("") : `${count} faults:\n${indent(lines.join("\n"))}`;
}

export function describeFaults(
  { message, errors }: { message: string; errors: Fault[] },
  placeOf: (fault: Fault) => string | undefined,
): string {
  const [first] = errors;
  if (!first) return message;
  const lines = errors.map((fault) =>
    [
      placeOf(fault),
      fault.document,
      fault.path,
      fault.message.replace(/, acknowledge (\w+)\.$/, ", add --acknowledge $1."),
    ]
      .filter(Boolean)
      .join(": "),
  );
  // A refusal's summary is most often its first fault again.
  if (!message.includes(first.message)) return `${message}\n${indent(lines.join("\n"))}`;
  const count = Number(/\(and (\d+) more\)$/.exec(message)?.[1] ?? lines.length - 1) + 1;
  if (count > lines.length) lines.push(`and ${count - lines.length} more`);
  return listFaults(lines, count);
}
