import type { Identity } from "../../access/identity.ts";
import { permitOf } from "../../access/permit-definition.ts";
import { referenceFaults } from "../../access/references.ts";
import { type Caller, forbidden } from "../../access/rights.ts";
import type { Engine } from "../../engine/engine.ts";
import { type DefinedKind, unlessOwned } from "../../engine/submission/define.ts";
import type { ResourceId } from "../../model/envelope.ts";
import { canonicalJson } from "../../model/json.ts";
import { type Fault, invalid } from "../../model/problem.ts";
import { didYouMean } from "../../model/suggest.ts";
import { maskedBody, type Readable, readWrite, relabel, type Written } from "../../sources/definition.ts";
import type { Transaction } from "../../store/transaction.ts";
import { withCalendarsSet } from "./calendar/take-slots.ts";
import { giveUp } from "./firings.ts";
import { readToken, withdrawnRightOf } from "./legality.ts";
import { type Parameter, typeFault } from "./parameters.ts";
import { automations, type Loaded, markDue, save } from "./record.ts";
import {
  type AutomationRequest,
  type AutomationSpec,
  automationMasking,
  automationRequestSchema,
  type EventSource,
  isSameTrigger,
  named,
  type Template,
  type Trigger,
  type TriggerId,
  webhookOf,
} from "./spec.ts";
import type { AutomationState, CalendarState } from "./state.ts";
import { hasChange, hasRevision, workFaults } from "./work/work.ts";

const readable: Readable<AutomationRequest, AutomationState, AutomationSpec> = {
  ...automations,
  requestSchema: automationRequestSchema,
  masking: automationMasking,
  bodyOf: ({ spec }, stored, restoring) => automationMasking.restore(spec, stored, "spec", restoring),
};

type WrittenAutomation = Written<AutomationState, AutomationSpec>;

const isSame = (one: unknown, other: unknown): boolean => canonicalJson(one) === canonicalJson(other);

export const definedAutomations: DefinedKind<AutomationState, AutomationSpec> = {
  kind: automations,
  requestSchema: automationRequestSchema,
  async define(engine, tx, { caller, ...write }) {
    const permit = { ...permitOf(caller, automations), change: () => undefined };
    const read = await readWrite(engine.store, tx, readable, write, permit);
    const { existing, stored, body: spec, metadata, isSameBody, notes } = read;
    const allowed = (written: WrittenAutomation): Promise<WrittenAutomation> =>
      unlessOwned(engine, tx, { kind: automations, write: { ...write, caller } }, written);
    const before = existing && stored && { head: existing, spec: stored };
    if (before && isSameBody && !(await isOrphaned(engine, before))) {
      return allowed(await relabel(tx, automations, before.head, { ...metadata, notes }));
    }
    // Pausing skips validation, so that a broken automation can always be stopped.
    const isOnlyPaused = before && !isSameBody && isSame(spec, { ...before.spec, paused: true });
    if (!isOnlyPaused) await requireValid(engine, tx, { caller, id: metadata, spec });
    const owner = isOnlyPaused ? before.head.state.owner : caller.identity;
    const state = stateAfter(tx, before, { spec, owner, isChecked: !isOnlyPaused });
    const shown = maskedBody(engine.store, automationMasking, spec, notes);
    markDue(tx, metadata);
    const head = save(tx, { ...withCalendarsSet({ metadata, state }, spec, tx.now()), notes }, { body: spec, shown });
    return allowed({ outcome: before ? "configured" : "created", head, shown });
  },
};

/** Whether the owner has lost a required right. If so, whoever writes the automation next becomes its owner. */
async function isOrphaned(engine: Engine, loaded: Loaded): Promise<boolean> {
  const denials = await Promise.all(loaded.spec.eventSources.map((source) => withdrawnRightOf(engine, loaded, source)));
  return denials.some(Boolean);
}

async function requireValid(
  engine: Engine,
  tx: Transaction,
  { caller, id, spec }: { caller: Caller; id: ResourceId; spec: AutomationSpec },
): Promise<void> {
  // Check permissions before validating, since a fault can reveal what a reference points to.
  const denied = referenceFaults(caller, spec, "spec", id.namespace);
  if (denied.length > 0) throw forbidden(denied);
  const found = await Promise.all([
    ...spec.eventSources.map(async (source, index): Promise<Fault[]> => {
      const webhook = webhookOf(source);
      const token = webhook && (await readToken(engine, tx, id, webhook));
      if (!webhook || typeof token !== "object") return [];
      const path = `spec.eventSources[${index}].${webhook.provider}.secretRef`;
      return [{ path, message: token.unresolved, missing: token.missing }];
    }),
    ...spec.templates.map(async (template, index) => {
      const parameters = spec.triggers.flatMap((each) => (each.template === template.name && each.parameters) || []);
      // Skip the guard rails if an event sets variables or a version, which they may need. They run at each firing.
      const withGuardRails = parameters.every(({ to }) => to === "revision");
      const faults = await workFaults({ engine, tx, caller, namespace: id.namespace }, template, { withGuardRails });
      return faults.map((fault) => ({ ...fault, path: `spec.templates[${index}].${fault.path}` }));
    }),
  ]);
  const faults = [...specFaults(spec), ...found.flat()];
  if (faults.length > 0) throw invalid(faults);
}

/** A calendar that has not changed keeps its next slot, even one that is overdue. */
function calendarsOf(spec: AutomationSpec, before: Loaded | undefined, now: number): CalendarState[] {
  return spec.eventSources.flatMap(({ name, calendar }) => {
    if (!calendar) return [];
    const known = named(before?.head.state.calendars ?? [], name);
    const was = named(before?.spec.eventSources ?? [], name)?.calendar;
    if (known && isSame(was, calendar)) return [known];
    return [{ name, since: known && was?.interval === calendar.interval ? known.since : now }];
  });
}

const INITIAL_STATE = {
  pending: [],
  recent: [],
  lastWork: [],
  refused: [],
  illegal: [],
  conditions: [],
  observedGeneration: 0,
};

function stateAfter(
  tx: Transaction,
  before: Loaded | undefined,
  { spec, owner, isChecked }: { spec: AutomationSpec; owner: Identity; isChecked: boolean },
): AutomationState {
  const sourceNames = spec.eventSources.map(({ name }) => name);
  const fromSpec = { owner, sourceNames, calendars: calendarsOf(spec, before, tx.now()), isPaused: spec.paused };
  if (!before) return { ...INITIAL_STATE, ...fromSpec };

  const triggerIn = ({ triggers }: AutomationSpec, id: TriggerId): unknown =>
    triggers.find((trigger) => isSameTrigger(trigger, id));
  const state = spec.paused
    ? giveUp(tx, before.head, { reason: "Paused", message: "The automation was paused." })
    : giveUp(
        tx,
        before.head,
        { reason: "SpecChanged", message: "Its trigger was changed or removed." },
        (firing) => !isSame(triggerIn(spec, firing), triggerIn(before.spec, firing)),
      );
  const lastWork = state.lastWork.filter(({ template }) => named(spec.templates, template));
  return {
    ...state,
    ...fromSpec,
    lastWork,
    ...(isChecked && { illegal: [], refused: [], outage: undefined, missingClusters: undefined }),
  };
}

function duplicateNameFaults(parts: readonly { name: string }[], path: string): Fault[] {
  return parts.flatMap((part, index) =>
    named(parts, part.name) === part ? [] : [{ path: `${path}[${index}].name`, message: "stands twice." }],
  );
}

function unknownName(parts: readonly { name: string }[], name: string, list: string): string {
  const near = didYouMean(
    name,
    parts.map((part) => part.name),
  );
  return `"${name}" is not among spec.${list}.${near}`;
}

/** Returns the field and the message of each way in which the parameter does not fit where it goes. */
function destinationFaults({ type, to = "vars" }: Parameter, template?: Template): (string[] | false | undefined)[] {
  if (to === "vars")
    return [template && hasChange(template) && ["to", "must be kubeVersion or revision: a change has no variables."]];
  if (to === "kubeVersion") {
    return [
      type !== "string" && ["type", "must be string for a version."],
      template && !hasChange(template) && ["to", "needs a template with a change."],
    ];
  }
  return [
    type !== "commit" && ["type", "must be commit for a revision."],
    template && !hasRevision(template) && ["to", "needs a template with actionSource: git."],
  ];
}

function parameterFaults(parameter: Parameter, path: string, source?: EventSource, template?: Template): Fault[] {
  const { from, type } = parameter;
  const textTypes = from === "commit" ? ["commit", "string"] : ["string"];
  const faults = [
    source?.calendar && from !== "time" && ["from", "must be time, which is all that a calendar's event has."],
    !from.startsWith("body") && !textTypes.includes(type) && ["type", `must be ${textTypes.join(" or ")} for ${from}.`],
    ...destinationFaults(parameter, template),
    ...(parameter.enum ?? []).map((choice, index) => {
      const fault = typeFault(parameter, choice);
      return fault && [`enum[${index}]`, `${fault}.`];
    }),
  ];
  return faults.flatMap((fault) => (fault ? [{ path: `${path}.${fault[0]}`, message: fault[1] ?? "" }] : []));
}

function triggerFaults(spec: AutomationSpec, trigger: Trigger, path: string): Fault[] {
  const { eventSources, templates, triggers } = spec;
  const [source, template] = [named(eventSources, trigger.eventSource), named(templates, trigger.template)];
  const { parameters = [] } = trigger;
  const faults = duplicateNameFaults(parameters, `${path}.parameters`);
  const add = (field: string, message: string): void => void faults.push({ path: path + field, message });
  if (!source) add(".eventSource", unknownName(eventSources, trigger.eventSource, "eventSources"));
  if (!template) add(".template", unknownName(templates, trigger.template, "templates"));
  if (triggers.find((other) => isSameTrigger(other, trigger)) !== trigger) {
    add("", "has the eventSource and the template of an earlier trigger. Keep one.");
  }
  if (template?.rollout && trigger.overlap === "queue") {
    add(".overlap", 'cannot be "queue" for a roll-out, since two would run side by side. Use "latest".');
  }
  for (const field of ["revision", "kubeVersion"]) {
    if (parameters.filter(({ to }) => to === field).length > 1) add(".parameters", `set the ${field} twice.`);
  }
  return [
    ...faults,
    ...parameters.flatMap((each, index) => parameterFaults(each, `${path}.parameters[${index}]`, source, template)),
  ];
}

/** What is wrong with how a spec's parts refer to each other. */
function specFaults(spec: AutomationSpec): Fault[] {
  return [
    ...duplicateNameFaults(spec.eventSources, "spec.eventSources"),
    ...duplicateNameFaults(spec.templates, "spec.templates"),
    ...spec.triggers.flatMap((trigger, index) => triggerFaults(spec, trigger, `spec.triggers[${index}]`)),
  ];
}
