// The client runs in a browser too, which has no Buffer, and no randomUUID on plain HTTP.

const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

export const NEWLINE = 10;

export function textOf(bytes: Uint8Array): string {
  return decoder.decode(bytes);
}

export function joined(chunks: Uint8Array[]): Uint8Array {
  const bytes = new Uint8Array(chunks.reduce((total, { length }) => total + length, 0));
  let at = 0;
  for (const chunk of chunks) {
    bytes.set(chunk, at);
    at += chunk.length;
  }
  return bytes;
}

export function randomKey(): string {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}
