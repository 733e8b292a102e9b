import picomatch from "picomatch";
import { abbreviate } from "../../../model/text.ts";
import { gitlabEventName, type Provider, type WebhookEvent } from "./event.ts";
import type { Webhook } from "./schema.ts";

/** Git allows longer names, but nobody uses them, and the limit keeps matching fast. */
const LONGEST_REF = 255;

export function shortRef(ref: string): string {
  return ref.replace(/^refs\/(?:heads|tags)\//, "");
}

/** A glob that starts with `refs/` tells a branch from a tag of the same name. */
function matchesRevision(glob: string, ref: string): boolean {
  const name = glob.startsWith("refs/") ? ref : shortRef(ref);
  return name.length <= LONGEST_REF && picomatch.isMatch(name, glob, { dot: true, noextglob: true, nonegate: true });
}

function isWanted(provider: Provider, { events }: Webhook, event: WebhookEvent): boolean {
  if (provider === "webhook") return events?.includes(event.name) ?? true;
  const wanted = (events ?? ["push"]).map((name) => (provider === "gitlab" ? gitlabEventName(name) : name));
  return wanted.includes(`${event.name}.${event.action}`) || (wanted.includes(event.name) && !event.isMinor);
}

/** Returns why a source ignores an event, or undefined if it fires. */
export function reasonToIgnore(provider: Provider, webhook: Webhook, event: WebhookEvent): string | undefined {
  if (!isWanted(provider, webhook, event)) {
    const name = [event.name, event.action].filter(Boolean).join(".");
    return `The event "${abbreviate(name, 80)}" is not among the source's events.`;
  }
  if (event.whyIgnored) return event.whyIgnored;
  const { revision } = webhook;
  if (revision === undefined) return undefined;
  if (event.ref === undefined) return "It names no branch or tag, and the source has a revision.";
  if (matchesRevision(revision, event.ref)) return undefined;
  return `"${abbreviate(event.ref, 80)}" does not match the revision "${revision}".`;
}
