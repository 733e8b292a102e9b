import { z } from "zod";
import { operationSpecSchema, specMasking } from "../../actions/catalog.ts";
import { API_VERSION, nameSchemaOf, namespaceSchema, requestMetadataSchema } from "../../model/envelope.ts";
import { LIMITS } from "../../model/limits.ts";
import { fieldMasking, listMasking } from "../../platform/secrets/masks.ts";
import { changeMasking, changeSpecSchema } from "../changes/spec.ts";
import { rolloutMasking, rolloutSpecSchema } from "../rollouts/spec.ts";
import { calendarSchema } from "./calendar/schema.ts";
import { parameterSchema } from "./parameters.ts";
import { PROVIDERS, type Provider } from "./webhooks/event.ts";
import { type Webhook, webhookSchema } from "./webhooks/schema.ts";

/** The name is used as a label value and in a URL path. */
const partNameSchema = namespaceSchema;

const eventSourceSchema = z
  .strictObject({
    name: partNameSchema,
    calendar: calendarSchema.optional(),
    github: webhookSchema("github").optional(),
    gitlab: webhookSchema("gitlab").optional(),
    webhook: webhookSchema("webhook").optional(),
  })
  .refine(
    (source) => [source.calendar, ...PROVIDERS.map((provider) => source[provider])].filter(Boolean).length === 1,
    "must have exactly one of calendar, github, gitlab and webhook.",
  )
  .meta({ id: "EventSource" });

export type EventSource = z.infer<typeof eventSourceSchema>;

const templateSchema = z
  .strictObject({
    name: partNameSchema, // It has exactly one of these.
    operation: operationSpecSchema.optional(),
    rollout: rolloutSpecSchema.optional(),
    change: changeSpecSchema.optional(),
  })
  .refine(
    ({ operation, rollout, change }) => [operation, rollout, change].filter(Boolean).length === 1,
    "must have exactly one of operation, rollout and change.",
  )
  .meta({ id: "Template" });

export type Template = z.infer<typeof templateSchema>;

const triggerSchema = z
  .strictObject({
    eventSource: partNameSchema,
    template: partNameSchema,
    overlap: z.enum(["skip", "queue", "latest"]).optional().meta({
      description:
        "What a firing does while the template's last one still runs. By default skip for a calendar, and latest for a webhook.",
    }),
    onlyIfChanged: z.boolean().optional().meta({ description: "Run nothing if the digest has already succeeded." }),
    startDeadlineSeconds: z
      .int()
      .min(1)
      .max(365 * 86_400)
      .optional()
      .meta({ description: "What has not started this long after its slot or delivery never does." }),
    parameters: z.array(parameterSchema).max(LIMITS.parameters).optional(),
  })
  .meta({ id: "Trigger" });

export type Trigger = z.infer<typeof triggerSchema>;

export const automationSpecSchema = z
  .strictObject({
    eventSources: z.array(eventSourceSchema).min(1).max(LIMITS.automationParts),
    templates: z.array(templateSchema).min(1).max(LIMITS.automationParts),
    triggers: z.array(triggerSchema).min(1).max(LIMITS.automationParts),
    paused: z.boolean().optional().meta({ description: "Nothing fires, and nothing is caught up afterwards." }),
  })
  .meta({ id: "AutomationSpec" });

export type AutomationSpec = z.infer<typeof automationSpecSchema>;

export function clustersNamedIn({ templates }: AutomationSpec): string[] {
  return [...new Set(templates.flatMap(({ operation, change }) => (operation ?? change)?.cluster ?? []))];
}

export const automationRequestSchema = z
  .strictObject({
    apiVersion: z.literal(API_VERSION).optional(),
    kind: z.literal("Automation").optional(),
    metadata: requestMetadataSchema.extend({ name: nameSchemaOf(63) }),
    spec: automationSpecSchema,
    status: z.unknown().optional(),
  })
  .meta({ id: "AutomationRequest" });

export type AutomationRequest = z.infer<typeof automationRequestSchema>;

/** A trigger is identified by its source and its template. */
export type TriggerId = Pick<Trigger, "eventSource" | "template">;

export function isSameTrigger(one: TriggerId, other: TriggerId): boolean {
  return one.eventSource === other.eventSource && one.template === other.template;
}

export function named<Part extends { name: string }>(parts: readonly Part[], name: string): Part | undefined {
  return parts.find((part) => part.name === name);
}

export function triggersOf({ triggers }: AutomationSpec, eventSource: string): Trigger[] {
  return triggers.filter((trigger) => trigger.eventSource === eventSource);
}

export function webhookOf(source: EventSource | undefined): (Webhook & { provider: Provider }) | undefined {
  return PROVIDERS.flatMap((provider) => (source?.[provider] ? [{ ...source[provider], provider }] : []))[0];
}

export const automationMasking = fieldMasking<AutomationSpec>({
  templates: listMasking(
    fieldMasking<Template>({ operation: specMasking, rollout: rolloutMasking, change: changeMasking }),
  ),
});
