import { canonicalJson, isObject, type JsonObject } from "../../model/json.ts";
import { invalid, Problem, unparsable } from "../../model/problem.ts";
import { sha256Of } from "../../model/sha256.ts";
import { withUnixLines } from "../../model/text.ts";
import { type Cipher, UnknownKey } from "../../platform/secrets/cipher.ts";
import { parseYaml } from "../../platform/yaml/yaml.ts";
import { toJson, YamlValues } from "../../platform/yaml/yaml-values.ts";
import { MANIFEST } from "./layout.ts";

/** Encrypts an export's files. Each decrypts only at its own path, and with a manifest from the same installation. */
export class ExportSeal {
  readonly #cipher: Cipher;
  readonly #origin: string;

  constructor(cipher: Cipher, digestKey = "") {
    this.#cipher = cipher;
    this.#origin = fingerprintOf(digestKey);
  }

  seal(value: unknown, path: string): string {
    return this.#cipher.seal(JSON.stringify(value), this.#placeOf(path));
  }

  open<Value>(sealed: unknown, path: string): Value {
    try {
      return JSON.parse(this.#cipher.open(String(sealed).trim(), this.#placeOf(path))) as Value;
    } catch (error) {
      if (error instanceof UnknownKey && path === MANIFEST) {
        const detail =
          "The export is sealed under the encryption key of the service that made it, which this one lacks.";
        throw new Problem(422, "UnknownKey", `${detail} Give that key with --key-file.`);
      }
      const message =
        "Its sealed part does not open. It is damaged, or was renamed, or is from another service's export.";
      throw invalid([{ path: "", message }]);
    }
  }

  #placeOf(path: string): string {
    return `export ${path === MANIFEST ? "" : this.#origin} ${path}`;
  }
}

/** Tells whether the readable part of a file was edited. */
export function fingerprintOf(value: unknown): string {
  return sha256Of(canonicalJson(value));
}

/** Parses an exported file. Unlike a request, the file may hold numbers of any size. */
export function readExported(given: string): JsonObject {
  const text = withUnixLines(given);
  const values = new YamlValues(text);
  const [value, second] = parseYaml(text)
    .map(({ contents }) => toJson(values.read(contents)))
    .filter((document) => document !== null);
  if (!isObject(value) || second || typeof value.sealed !== "string") {
    throw unparsable('This is no exported object: it must be one document with "sealed". Store a new one with apply.');
  }
  return value;
}
