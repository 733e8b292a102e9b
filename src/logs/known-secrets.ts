import { unicodeEscape } from "../model/json.ts";
import { MASK } from "../platform/secrets/secret-names.ts";
import { FoldedSecrets } from "./folded-secrets.ts";

/** Masking a shorter value would garble the log, and the masks' positions would reveal the value. */
const SHORTEST_SECRET = 4;
/** A longer form is searched for in pieces. */
export const LONGEST_FORM = 512;

/** A shorter line of a multi-line secret, such as `- a`, is not masked: it is too likely to appear by chance. */
const SHORTEST_PART = 8;

const SLOTS_PER_START = 128;
const SLOT_BITS = { least: 5, most: 16 };

/** A secret of this shape may be part of ordinary words, so it is masked only as a whole word. */
const WORD_LIKE = /^(?:[A-Za-z][a-z]{0,10}|[A-Z]{1,11}|\d{1,6})$/;
/** An escape, a colour code or a short option, after which a word begins. */
const BEFORE_A_WORD = /(?:^|[^A-Za-z0-9]|\\[nrt]|%[0-9A-F]{2}|\[[\d;]{0,12}m|(?:^|\s)-[A-Za-z])$/;

/** Finds any of thousands of secrets in one pass over a line. */
export class KnownSecrets {
  readonly #forms = new Set<string>();
  readonly #words = new Set<string>();
  readonly #folded = new FoldedSecrets();
  readonly #lengthsByStart = new Map<number, Set<number>>();
  /** A bit filter on secrets' first characters. It is sized to fit, since a worker keeps one for each of many logs. */
  readonly #mayStart: Int32Array;
  readonly #slotBits: number;

  /** `asInLines` converts a text to the encoding of the lines that will be masked. */
  constructor(secrets: Iterable<string>, asInLines = (text: string): string => text) {
    for (const secret of new Set(secrets)) {
      for (const form of formsOf(secret).map(asInLines)) {
        if (form.length >= SHORTEST_SECRET) this.#add(form);
        if (!form.includes("\n")) this.#folded.add(form);
      }
      if (WORD_LIKE.test(secret.trim())) this.#words.add(secret.trim());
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
      start = nextStart(start, line, last);
      if (last < SHORTEST_SECRET - 1 || !hasBit(this.#mayStart, slotOf(start, this.#slotBits))) continue;
      const from = last - SHORTEST_SECRET + 1;
      for (const length of this.#lengthsByStart.get(start) ?? []) {
        const to = from + length;
        if (to <= done || to > line.length || !this.#isAt(line, from, to)) continue;
        // Secrets that overlap become one mask.
        if (from >= done) masked += line.slice(done, from) + MASK;
        done = to;
      }
    }
    return this.#folded.mask(masked + line.slice(done));
  }

  #isAt(line: string, from: number, to: number): boolean {
    const text = line.slice(from, to);
    if (!this.#words.has(text)) return this.#forms.has(text);
    return BEFORE_A_WORD.test(line.slice(Math.max(0, from - 16), from)) && !/[A-Za-z0-9]/.test(line.charAt(to));
  }

  #add(form: string): void {
    for (let at = 0; at < form.length; at += LONGEST_FORM) {
      const end = Math.min(form.length, at + LONGEST_FORM);
      const piece = form.slice(Math.max(0, end - LONGEST_FORM), end);
      const start = [0, 1, 2, 3].reduce((sofar, index) => nextStart(sofar, piece, index), 0);
      this.#forms.add(piece);
      this.#lengthsByStart.set(start, (this.#lengthsByStart.get(start) ?? new Set<number>()).add(piece.length));
    }
  }
}

/** The low bytes of the last four characters. */
function nextStart(start: number, text: string, at: number): number {
  return (start << 8) | (text.charCodeAt(at) & 0xff);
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
  // A key's BEGIN and END lines stay unmasked, since the masking of unknown private keys relies on them.
  const parts =
    lines.length > 1 ? lines.filter((line) => line.length >= SHORTEST_PART && !line.startsWith("-----")) : [];
  const plain = lines.length > 1 ? parts : lines;
  const escaped = [...plain, whole].flatMap((text) => [jsonEscaped(text), asciiEscaped(text)]);
  const quoted = plain.flatMap(quotedForms);
  // Ansible prints a command's output as JSON, and that output may be JSON, YAML or a shell's words itself.
  const twice = [...escaped, ...quoted].flatMap((text) => [jsonEscaped(text), asciiEscaped(text)]);
  const encoded = [...plain, whole].flatMap(urlEncodedForms);
  return [
    ...new Set([
      ...plain,
      ...escaped,
      ...quoted,
      ...twice,
      ...encoded,
      ...base64FormsOf(secret),
      ...base64FormsOf(whole),
    ]),
  ];
}

/** Returns the text as shells, YAML, Python, regular expressions and HTML quote it. */
function quotedForms(text: string): string[] {
  const entities: Record<string, string> = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&#34;", "'": "&#39;" };
  return [
    ...["'\\''", `'"'"'`, "''"].map((quote) => text.replaceAll("'", () => quote)),
    text.replace(/['\\]/g, "\\$&"),
    text.replaceAll("\\", "\\\\"),
    text.replace(/[()[\]{}?*+|^$\\.&~# -]/g, "\\$&"),
    text.replace(/[&<>"']/g, (character) => entities[character] ?? character),
  ];
}

function jsonEscaped(text: string): string {
  return JSON.stringify(text).slice(1, -1);
}

/** Escapes non-ASCII characters, as Python's JSON encoder does. */
function asciiEscaped(text: string): string {
  return jsonEscaped(text).replace(/[\u0080-\uffff]/g, unicodeEscape);
}

/** Jinja's urlencode escapes more than JavaScript does, keeps slashes in a string, and uses + for spaces in a query. */
function urlEncodedForms(text: string): string[] {
  const loose = encodeURIComponent(Buffer.from(text).toString());
  const strict = loose.replace(/[!'()*]/g, (character) => `%${character.charCodeAt(0).toString(16).toUpperCase()}`);
  return [loose, strict, strict.replaceAll("%2F", "/"), strict.replaceAll("%20", "+")];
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

/** Masks the secrets that were added to it, including their quoted and base64 forms. */
export class Hider {
  readonly #secrets = new Set<string>();
  #known: KnownSecrets | undefined;

  add(secrets: string[]): void {
    for (const secret of secrets) this.#secrets.add(secret);
    this.#known = undefined;
  }

  hide(text: string): string {
    this.#known ??= new KnownSecrets(this.#secrets);
    let whole = text;
    for (const secret of text.includes("\n") ? this.#secrets : []) {
      if (secret.trim().includes("\n") && secret.length >= SHORTEST_SECRET)
        whole = whole.replaceAll(secret.trim(), MASK);
    }
    return whole
      .split("\n")
      .map((line) => this.#known?.mask(line))
      .join("\n");
  }
}
