import { MASK } from "./secret-names.ts";
import type { Span } from "./span.ts";

export interface Spanned {
  text: string;
  spans: Span[];
}

export function replaceSpans<Place extends { start: number; end: number }>(
  text: string,
  places: Place[],
  replace: (place: Place) => string,
): string {
  let result = "";
  let done = 0;
  for (const place of places) {
    result += text.slice(done, place.start) + replace(place);
    done = place.end;
  }
  return result + text.slice(done);
}

/** Puts the stored secrets back where an edited text has masks. `orphans` are the masks that have none. */
export function restoreText(given: Spanned, stored: Spanned): { text: string; orphans: Span[] } {
  const storedById = groupById(stored.spans);
  const partners = new Map<Span, Span | undefined>();
  for (const [id, spans] of groupById(given.spans)) {
    const kept = storedById.get(id) ?? [];
    // Secrets that share an id are told apart only by their order, which proves nothing once one has been removed.
    const peers = [spans, spans.filter(isMask)].find((candidates) => candidates.length === kept.length) ?? [];
    for (const [index, span] of peers.entries()) partners.set(span, kept[index]);
  }
  const masks = given.spans.filter(isMask);
  const places = masks.map((span) => ({ ...withQuotes(span), span, kept: partners.get(span) }));
  const text = replaceSpans(given.text, places, ({ start, end, span, kept }) =>
    kept ? sourceFor(span, kept, stored.text) : given.text.slice(start, end),
  );
  return { text, orphans: masks.filter((span) => !partners.get(span)) };
}

function isMask(span: Span): boolean {
  return span.value === MASK;
}

function groupById(spans: Span[]): Map<string, Span[]> {
  const groups = new Map<string, Span[]>();
  for (const span of spans) {
    const group = groups.get(span.id) ?? [];
    groups.set(span.id, group);
    group.push(span);
  }
  return groups;
}

/** A value comes back in the quotes that it was stored in, since those that the edit left may not suit it. */
function withQuotes({ start, end, quotes = 0 }: Span): { start: number; end: number } {
  return { start: start - quotes, end: end + quotes };
}

function sourceFor(mask: Span, kept: Span, storedText: string): string {
  const { start, end } = withQuotes(kept);
  const source = storedText.slice(start, end);
  if (!mask.yaml || !kept.yaml?.isString) return source;
  // A block scalar depends on its indentation, and a plain one on having no brackets around it. Edits change both.
  const isFragile = /^[|>]|\n/.test(source) || (mask.yaml.inFlow && !kept.yaml.inFlow);
  return isFragile ? JSON.stringify(kept.value) : source;
}
