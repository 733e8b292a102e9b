import { actorOf } from "../../access/identity.ts";
import { closedAmong } from "../../access/permit-definition.ts";
import { bodyFor, type View } from "../../engine/reading/view.ts";
import { operations } from "../../engine/record/record.ts";
import { API_VERSION, type ResourceId } from "../../model/envelope.ts";
import { abbreviate } from "../../model/text.ts";
import { isoTime } from "../../model/time.ts";
import { concealEntries } from "../../platform/secrets/masks.ts";
import type { Listed } from "../../store/kind.ts";
import { changes } from "../changes/record.ts";
import { rollouts } from "../rollouts/record.ts";
import { nextSlotOf } from "./calendar/take-slots.ts";
import { firingsOf, presentFiring } from "./firings.ts";
import { automations } from "./record.ts";
import { type AutomationSpec, automationMasking, named } from "./spec.ts";
import type { AutomationState, Firing } from "./state.ts";
import type { Automation } from "./status.ts";

function hookPathOf({ namespace, name }: ResourceId, source: string): string {
  return `/hooks/${namespace}/${name}/${source}`;
}

async function resultOf({ engine: { store } }: View, namespace: string, firing: Firing): Promise<Firing["result"]> {
  const { operation, rollout, change } = firing;
  const id = { namespace, name: operation ?? rollout ?? change ?? "" };
  const work = operation
    ? (await store.head(operations, id))?.state.attempt
    : (await (rollout ? store.head(rollouts, id) : store.head(changes, id)))?.state;
  return work && { phase: work.phase, reason: work.reason, message: work.message && abbreviate(work.message, 300) };
}

export async function presentAutomation(
  view: View,
  item: Listed<AutomationState, AutomationSpec>,
): Promise<Automation> {
  const { metadata, state } = item.head;
  return {
    apiVersion: API_VERSION,
    kind: "Automation",
    metadata,
    spec: await bodyFor(view, automations, item, {
      masking: automationMasking,
      closed: closedAmong(["templates"], view.caller, automations, metadata.namespace),
      conceal: (shown, closed) => concealEntries(automationMasking, shown, closed),
    }),
    status: {
      observedGeneration: state.observedGeneration,
      conditions: state.conditions,
      owner: actorOf(state.owner),
      eventSources: state.sourceNames.map((name) => {
        const calendar = named(state.calendars, name);
        return calendar ? { name, nextFiring: isoTime(calendar.next) } : { name, path: hookPathOf(metadata, name) };
      }),
      illegalEventSources: state.illegal,
      nextFiring: isoTime(nextSlotOf(state)),
      recentFirings: await Promise.all(
        firingsOf(state).map(async (firing) => ({
          ...presentFiring(firing),
          result: firing.outcome === "Submitted" ? await resultOf(view, metadata.namespace, firing) : undefined,
        })),
      ),
    },
  };
}
