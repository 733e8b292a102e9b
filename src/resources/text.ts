import { isUtf8 } from "node:buffer";
import { unparsable } from "./problem.ts";

/** Reads a file as editors save it: UTF-8 or UTF-16, with or without a byte-order mark. */
export function decodeText(bytes: Buffer): string {
  const encoding = utf16EncodingOf(bytes);
  if (encoding) return new TextDecoder(encoding).decode(bytes);
  if (isUtf8(bytes)) return new TextDecoder().decode(bytes);
  const lines = bytes.toString("latin1").split("\n");
  const line = lines.findIndex((text) => !isUtf8(Buffer.from(text, "latin1"))) + 1;
  throw unparsable("The text is neither UTF-8 nor UTF-16. Save it as UTF-8.", line);
}

function utf16EncodingOf([first, second]: Buffer): string | undefined {
  if ((first === 0xff && second === 0xfe) || (first && second === 0)) return "utf-16le";
  if ((first === 0xfe && second === 0xff) || (first === 0 && second)) return "utf-16be";
  return undefined;
}

/** bash and ssh both fail on a byte-order mark or a carriage return. */
export function withUnixLines(text: string): string {
  return text.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n");
}

export function withFinalNewline(text: string): string {
  return text.endsWith("\n") ? text : `${text}\n`;
}

export function lineAt(text: string, offset: number): number {
  let line = 1;
  for (let at = text.indexOf("\n"); at !== -1 && at < offset; at = text.indexOf("\n", at + 1)) line++;
  return line;
}

export function abbreviate(text: string, length: number): string {
  const firstLine = text.trim().split("\n", 1)[0] ?? "";
  return firstLine.length > length || firstLine !== text.trim() ? `${firstLine.slice(0, length)}…` : firstLine;
}

/** Such as "a, b, c and 4 more". */
export function listSome(names: readonly string[], most = 5): string {
  return names.slice(0, most).join(", ") + (names.length > most ? ` and ${names.length - most} more` : "");
}

/** Any number of names, at a length that fits a message. */
export function listed(names: readonly string[]): string {
  const short = names.map((name) => abbreviate(name, 64));
  return listSome(short, 7) || "none";
}
