import { MASK } from "../secrets/secret-names.ts";

/** Masking a shorter value would shred the log, and give the value away by where it struck. */
export const SHORTEST_SECRET = 4;
/** A longer form is sought in pieces. */
export const LONGEST_FORM = 512;

/** One line of a longer secret, such as `- a`, is too likely to turn up by chance when it is shorter than this. */
const SHORTEST_PART = 8;

const SLOTS_PER_START = 128;
const SLOT_BITS = { least: 5, most: 16 };

/** Finds any of thousands of secrets in one pass over a line of latin1 bytes. */
export class KnownSecrets {
  readonly #forms = new Set<string>();
  readonly #lengthsByStart = new Map<number, Set<number>>();
  /** A bit for each slot, and few slots for few secrets: a worker keeps one of these for each of thousands of logs. */
  readonly #mayStart: Int32Array;
  readonly #slotBits: number;

  constructor(secrets: Iterable<string>) {
    for (const secret of new Set(secrets)) {
      for (const form of formsOf(secret)) this.#add(form);
    }
    const wanted = Math.ceil(Math.log2(this.#lengthsByStart.size * SLOTS_PER_START));
    this.#slotBits = Math.min(Math.max(wanted, SLOT_BITS.least), SLOT_BITS.most);
    this.#mayStart = new Int32Array(2 ** this.#slotBits / 32);
    for (const start of this.#lengthsByStart.keys()) setBit(this.#mayStart, slotOf(start, this.#slotBits));
  }

  mask(line: string): string {
    if (this.#forms.size === 0) return line;
    let masked = "";
    let [done, start] = [0, 0];
    for (let last = 0; last < line.length; last++) {
      start = (start << 8) | line.charCodeAt(last);
      if (last < SHORTEST_SECRET - 1 || !hasBit(this.#mayStart, slotOf(start, this.#slotBits))) continue;
      const from = last - SHORTEST_SECRET + 1;
      for (const length of this.#lengthsByStart.get(start) ?? []) {
        const to = from + length;
        if (to <= done || to > line.length || !this.#forms.has(line.slice(from, to))) continue;
        // Secrets that overlap become one mask.
        if (from >= done) masked += line.slice(done, from) + MASK;
        done = to;
      }
    }
    return masked + line.slice(done);
  }

  #add(form: string): void {
    const bytes = Buffer.from(form);
    for (let at = 0; at < bytes.length; at += LONGEST_FORM) {
      const end = Math.min(bytes.length, at + LONGEST_FORM);
      const piece = bytes.subarray(Math.max(0, end - LONGEST_FORM), end);
      const start = piece.readInt32BE(0);
      this.#forms.add(piece.toString("latin1"));
      this.#lengthsByStart.set(start, (this.#lengthsByStart.get(start) ?? new Set<number>()).add(piece.length));
    }
  }
}

function hasBit(bits: Int32Array, slot: number): boolean {
  return ((bits[slot >>> 5] ?? 0) & (1 << (slot & 31))) !== 0;
}

function setBit(bits: Int32Array, slot: number): void {
  bits[slot >>> 5] = (bits[slot >>> 5] ?? 0) | (1 << (slot & 31));
}

function slotOf(start: number, bits: number): number {
  return Math.imul(start, 0x9e3779b1) >>> (32 - bits);
}

function formsOf(secret: string): string[] {
  const whole = secret.trim();
  if (Buffer.byteLength(whole) < SHORTEST_SECRET) return [];
  const lines = whole.split(/\r?\n/).map((line) => line.trim());
  // A key's BEGIN and END lines are left for the masking of keys that we do not know.
  const parts =
    lines.length > 1 ? lines.filter((line) => line.length >= SHORTEST_PART && !line.startsWith("-----")) : [];
  const plain = lines.length > 1 ? parts : lines;
  const escaped = [...plain, whole].flatMap((text) => [jsonEscaped(text), asciiEscaped(text)]);
  // Ansible prints a command's output as JSON, and that output may be JSON itself.
  escaped.push(...escaped.map(jsonEscaped));
  const quoted = plain.flatMap((text) => [text.replaceAll("'", "'\\''"), text.replaceAll("'", "''"), urlEncoded(text)]);
  return [...new Set([...plain, ...escaped, ...quoted, ...base64FormsOf(secret), ...base64FormsOf(whole)])];
}

function jsonEscaped(text: string): string {
  return JSON.stringify(text).slice(1, -1);
}

/** As Python writes JSON. */
function asciiEscaped(text: string): string {
  return jsonEscaped(text).replace(
    /[\u0080-\uffff]/g,
    (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

function urlEncoded(text: string): string {
  return encodeURIComponent(Buffer.from(text).toString());
}

/** Inside a longer text, a secret's base64 depends on where it starts, and its edges on its neighbours. */
function base64FormsOf(secret: string): string[] {
  const bytes = Buffer.from(secret);
  const alone = bytes.toString("base64");
  const inside = [0, 1, 2].map((shift) => {
    const encoded = Buffer.concat([Buffer.alloc(shift), bytes]).toString("base64");
    return encoded.slice(Math.ceil((shift * 4) / 3), Math.floor(((shift + bytes.length) * 4) / 3));
  });
  // base64(1) wraps its lines at 76 characters, and openssl at 64.
  const wrapped = alone.length > 64 ? [...(alone.match(/.{1,76}/g) ?? []), ...(alone.match(/.{1,64}/g) ?? [])] : [];
  return [alone, ...[...inside, ...wrapped].filter((form) => form.length >= SHORTEST_SECRET)];
}
