import { canonicalJson, childPath, mapValues } from "../resources/json.ts";
import type { Fault } from "../resources/problem.ts";
import { dataMasking, entryMasking, scriptMasking, wholeMasking } from "../secrets/masks.ts";
import { MASK, namesSecret } from "../secrets/secret-names.ts";
import type { Definition } from "./definition.ts";
import { type ConfigMapRequest, configMapRequestSchema, type SecretRequest, secretRequestSchema } from "./schema.ts";

type Texts = Record<string, string>;

/** The hash of each key's text, so that a change shows without reading the data. */
export interface SourceState {
  hashes: Texts;
  binaryHashes?: Texts;
}

export interface SourceBody {
  type?: string;
  data: Texts;
  binaryData?: Texts;
  immutable?: boolean;
}

/** Such a key of a ConfigMap holds one secret, and not a file with some in it. */
export function isSecretKey(key: string): boolean {
  return namesSecret(key) && !/\.(?:ya?ml|json|ini|py)$/.test(key);
}

const configMapMasking = entryMasking<Texts>((key, data) => {
  if (/\.(?:ba)?sh$/.test(key) || /^\uFEFF?#!/.test(data[key] ?? "")) return scriptMasking;
  return isSecretKey(key) ? wholeMasking : dataMasking;
});

const secretMasking = entryMasking<Texts>(() => wholeMasking);

function checkImmutable(body: SourceBody, stored: SourceBody | undefined, faults: Fault[]): SourceBody {
  if (stored?.immutable && canonicalJson(body) !== canonicalJson(stored)) {
    faults.push({ path: "immutable", message: "was set, so the data cannot change. Delete it, and create it again." });
  }
  return body;
}

export const configMaps: Definition<ConfigMapRequest, SourceState, SourceBody> = {
  kind: "ConfigMap",
  plural: "configmaps",
  apiVersion: "v1",
  requestSchema: configMapRequestSchema,
  bodyOf({ data = {}, binaryData, immutable }, stored, faults) {
    for (const key of Object.keys(binaryData ?? {}).filter((name) => Object.hasOwn(data, name))) {
      faults.push({ path: childPath("binaryData", key), message: "is also a key of data. Keep one." });
    }
    const unmasked = configMapMasking.unmask(data, stored?.data, "data", faults);
    return checkImmutable({ data: unmasked, binaryData, immutable }, stored, faults);
  },
  mask: (body) => ({ ...body, data: configMapMasking.mask(body.data) }),
  summarize: (body, hash) => ({
    hashes: mapValues(body.data, hash),
    binaryHashes: body.binaryData && mapValues(body.binaryData, hash),
  }),
};

export function decodeSecretValue(base64: string): string {
  return Buffer.from(base64, "base64").toString();
}

export const secrets: Definition<SecretRequest, SourceState, SourceBody> = {
  kind: "Secret",
  plural: "secrets",
  apiVersion: "v1",
  requestSchema: secretRequestSchema,
  bodyOf({ type = "Opaque", data = {}, stringData = {}, immutable }, stored, faults) {
    const encode = (texts: Texts, from: BufferEncoding): Texts =>
      mapValues(texts, (text) => (text === MASK ? text : Buffer.from(text, from).toString("base64")));
    const unmasked = {
      ...secretMasking.unmask(encode(data, "base64"), stored?.data, "data", faults),
      ...secretMasking.unmask(encode(stringData, "utf8"), stored?.data, "stringData", faults),
    };
    return checkImmutable({ type, data: unmasked, immutable }, stored, faults);
  },
  mask: (body) => ({ ...body, data: secretMasking.mask(body.data) }),
  summarize: (body, hash) => ({ hashes: mapValues(body.data, (value) => hash(decodeSecretValue(value))) }),
};
