import { actorOf } from "../../access/identity.ts";
import { closedAmong } from "../../access/permit-definition.ts";
import { bodyFor, type View } from "../../engine/reading/view.ts";
import { API_VERSION, type ResourceId } from "../../model/envelope.ts";
import { isoTime } from "../../model/time.ts";
import { concealEntries } from "../../platform/secrets/masks.ts";
import type { Listed } from "../../store/kind.ts";
import { nextSlotOf } from "./calendar/take-slots.ts";
import { firingsOf, presentFiring } from "./firings.ts";
import { automations } from "./record.ts";
import { type AutomationSpec, automationMasking, named } from "./spec.ts";
import type { AutomationState } from "./state.ts";
import type { Automation } from "./status.ts";

function hookPathOf({ namespace, name }: ResourceId, source: string): string {
  return `/hooks/${namespace}/${name}/${source}`;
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
      recentFirings: firingsOf(state).map(presentFiring),
    },
  };
}
