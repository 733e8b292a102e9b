import { z } from "zod";
import { formatBytes, LIMITS } from "../../model/limits.ts";
import type { Fault } from "../../model/problem.ts";
import { changeFields } from "../changes/spec.ts";
import { valueAt, type WebhookEvent } from "./webhooks/event.ts";
import { shortRef } from "./webhooks/filter.ts";

/** The data that an event provides. A calendar event has only its time. */
interface EventData extends Partial<WebhookEvent> {
  time: number;
}

const refUnder = (folder: string, { ref }: EventData): string | undefined =>
  ref?.startsWith(`refs/${folder}/`) ? shortRef(ref) : undefined;

const FIELDS: Record<string, (event: EventData) => unknown> = {
  commit: ({ commit }) => commit,
  ref: ({ ref }) => ref,
  branch: (event) => refUnder("heads", event),
  tag: (event) => refUnder("tags", event),
  event: ({ name }) => name || undefined,
  time: ({ time }) => new Date(time).toISOString(),
};

/** Nothing is converted: the text "3" is no integer. */
const TYPES = {
  string: { sample: "text", wanted: "text", fits: (value) => typeof value === "string" && !/\0|\p{Cs}/u.test(value) },
  integer: { sample: 1, wanted: "a whole number", fits: Number.isSafeInteger },
  number: { sample: 1, wanted: "a number", fits: Number.isFinite },
  boolean: { sample: false, wanted: "true or false", fits: (value) => typeof value === "boolean" },
  commit: {
    sample: "1".repeat(40),
    wanted: "a commit's full hash",
    fits: (value) => typeof value === "string" && /^(?:[\da-f]{40}|[\da-f]{64})$/.test(value),
  },
} satisfies Record<string, { sample: unknown; wanted: string; fits(value: unknown): boolean }>;

const FROM = new RegExp(`^(?:${Object.keys(FIELDS).join("|")}|body(?:\\.[\\w-]+|\\[\\d+\\])+)$`);

export const parameterSchema = z
  .strictObject({
    name: z
      .string()
      .regex(/^[A-Za-z]\w{0,99}$/, "must be a variable's name: letters, digits and _, starting with a letter.")
      .refine((name) => !/^ansible_/i.test(name), "must not start with ansible_, as those choose what Ansible runs."),
    type: z.enum(Object.keys(TYPES) as (keyof typeof TYPES)[]),
    from: z
      .string()
      .max(200, { abort: true })
      .regex(FROM, `must be ${Object.keys(FIELDS).join(", ")}, or a path such as body.user.name.`),
    to: z
      .enum(["vars", "revision", "kubeVersion"])
      .optional()
      .meta({ description: "A variable by default, the Git revision, or a change's version." }),
    enum: z
      .array(z.union([z.string().max(200), z.number(), z.boolean()], "must be text, a number, true or false."))
      .min(1)
      .max(100)
      .optional(),
    optional: z.boolean().optional().meta({ description: "If the event lacks it, the template's own value stands." }),
  })
  .meta({ id: "Parameter" });

export type Parameter = z.infer<typeof parameterSchema>;

/** All that an event contributes to what is run. */
export interface Arguments {
  vars: Record<string, unknown>;
  revision?: string;
  kubeVersion?: string;
}

export function typeFault({ type, to }: Parameter, value: unknown): string | undefined {
  if (to === "kubeVersion" && !changeFields.kubeVersion.safeParse(value).success)
    return 'must be a version such as "1.34.3"';
  return TYPES[type].fits(value) ? undefined : `must be ${TYPES[type].wanted}`;
}

function valueFault(parameter: Parameter, value: unknown): string | undefined {
  if (value === undefined) return parameter.optional ? undefined : "is required";
  const isListed = parameter.enum?.some((choice) => choice === value) ?? true;
  return typeFault(parameter, value) ?? (isListed ? undefined : `must be one of ${parameter.enum?.join(", ")}`);
}

function argumentsFrom(parameters: Parameter[], valueOf: (parameter: Parameter) => unknown): Arguments {
  const given: Arguments = { vars: {} };
  for (const parameter of parameters) {
    const value = valueOf(parameter);
    const { to = "vars" } = parameter;
    if (to !== "vars" && typeof value === "string") given[to] = value;
    else if (value !== undefined) given.vars[parameter.name] = value;
  }
  return given;
}

/** Reads the parameters from an event. Fault messages never include the event's values. */
export function readArguments(parameters: Parameter[], event: EventData): { given: Arguments; faults: Fault[] } {
  const faults: Fault[] = [];
  const given = argumentsFrom(parameters, (parameter) => {
    const { from, name } = parameter;
    const value = from.startsWith("body") ? valueAt(event, from) : FIELDS[from]?.(event);
    const fault = valueFault(parameter, value);
    if (!fault) return value;
    faults.push({ path: from, message: `${fault}, for the parameter "${name}".` });
    return undefined;
  });
  if (Buffer.byteLength(JSON.stringify(given)) > LIMITS.argumentBytes) {
    faults.push({ path: "body", message: `gives more than ${formatBytes(LIMITS.argumentBytes)} of parameters.` });
  }
  return { given, faults };
}

/** Values of the right types, to check a trigger with before any event has come. */
export function sampleArguments(parameters: Parameter[] = []): Arguments {
  return argumentsFrom(
    parameters,
    ({ enum: choices, to, type }) => choices?.[0] ?? (to === "kubeVersion" ? "1.34.3" : TYPES[type].sample),
  );
}
