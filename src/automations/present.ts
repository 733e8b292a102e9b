import { actorOf } from "../access/identity.ts";
import { API_VERSION, type ResourceId } from "../resources/envelope.ts";
import { isoTime } from "../resources/iso-time.ts";
import type { Listed } from "../store/kind.ts";
import { nextSlotOf } from "./calendar/take-slots.ts";
import { firingsOf, presentFiring } from "./firings.ts";
import type { AutomationState } from "./record.ts";
import { type AutomationSpec, named } from "./spec.ts";
import type { Automation } from "./status.ts";

function hookPathOf({ namespace, name }: ResourceId, source: string): string {
  return `/hooks/${namespace}/${name}/${source}`;
}

export function presentAutomation({ head, shown }: Listed<AutomationState, AutomationSpec>): Automation {
  const { metadata, state } = head;
  return {
    apiVersion: API_VERSION,
    kind: "Automation",
    metadata,
    spec: shown,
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
