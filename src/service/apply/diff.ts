// How the definitions that a dry run has written differ from the stored ones, field by field, with secrets masked.

import { closedAmong } from "../../access/permit-definition.ts";
import type { Caller } from "../../access/rights.ts";
import { patchBetween } from "../../clusters/inputs/diff.ts";
import { keptCredentials } from "../../clusters/kept/credentials.ts";
import { clusters, clusterTerms } from "../../clusters/kind.ts";
import type { Engine } from "../../engine/engine.ts";
import type { AppliedItem, FieldDiff } from "../../fleet/apply-result.ts";
import { formatId, type ResourceId } from "../../model/envelope.ts";
import { canonicalJson, childPath, isObject, type JsonObject } from "../../model/json.ts";
import { withFinalNewline } from "../../model/text.ts";
import { type Marks, withNames } from "../../platform/secrets/marks.ts";
import { type Lens, TAG_LENGTH, withPlainMasks } from "../../platform/secrets/masking.ts";
import { toYaml } from "../../platform/yaml/yaml-output.ts";
import { configMaps } from "../../sources/kinds.ts";
import { marksFrom, storedMarksOf } from "../../sources/marks.ts";
import type { Kind, Stored } from "../../store/kind.ts";
import type { Store } from "../../store/store.ts";
import type { Transaction } from "../../store/transaction.ts";
import { type DeclarableKind, declarableKindOf } from "../kinds/table.ts";

/** The fields that hold files, each of which gets a diff of its own. */
const FOLDERS = ["data", "binaryData", "inventoryFiles", "inventoryBinaryFiles"];

const NEW_CREDENTIALS: FieldDiff = {
  path: "spec.inventoryFiles",
  patch: "",
  note: "The kept files of credentials/ changed.",
};

interface Version {
  head: Stored<unknown>;
  body: unknown;
}

/** What is read through `before` is as it was, and through `tx` as the dry run has left it. */
interface Sides {
  before: Transaction;
  tx: Transaction;
}

interface Part {
  /** The field or the key whose grant decides who may see it. It is absent for metadata, which every viewer sees. */
  guardedAs?: string;
  isBinary?: boolean;
  value: unknown;
}

export async function withDiffs(
  { store }: Engine,
  { before, tx }: Sides,
  items: AppliedItem[],
  caller: Caller,
): Promise<AppliedItem[]> {
  const withCredentials = new Set(tx.written(keptCredentials).map(({ metadata }) => formatId(metadata)));
  const compared: AppliedItem[] = [];
  for (const item of items) {
    const declared = declarableKindOf(item.kind);
    const changes = declared && ["created", "configured", "pruned"].includes(item.outcome);
    const diff = changes ? await diffOf(store, { before, tx }, { declared, item, caller }) : undefined;
    if (declared?.kind === clusters && withCredentials.has(formatId(item))) diff?.push(NEW_CREDENTIALS);
    compared.push({ ...item, diff });
  }
  return compared;
}

async function diffOf(
  store: Store,
  { before: stored, tx }: Sides,
  { declared, item, caller }: { declared: DeclarableKind; item: AppliedItem; caller: Caller },
): Promise<FieldDiff[]> {
  const { kind, masking } = declared;
  const before = await readVersion(stored, kind, item);
  const after = item.outcome === "pruned" ? undefined : await readVersion(tx, kind, item);
  const versions = [before, after].filter((version) => version !== undefined);
  const lens = numbering(await marksOf(store, tx, declared, item, versions));
  const masked = (version?: Version): Version | undefined =>
    version && { ...version, body: masking.mask(version.body, lens) };
  const [was, is] = [partsOf(declared, before), partsOf(declared, after)];
  const [wasShown, isShown] = [partsOf(declared, masked(before)), partsOf(declared, masked(after))];

  const diffs: FieldDiff[] = [];
  for (const [path, { guardedAs, isBinary }] of new Map([...is, ...was])) {
    if (canonicalJson(was.get(path)?.value) === canonicalJson(is.get(path)?.value)) continue;
    // The caller cannot have changed such a part, but someone else may have done so since the dry run read it.
    if (guardedAs !== undefined && closedAmong([guardedAs], caller, kind, item.namespace).length > 0) continue;
    const found = isBinary
      ? { patch: "", note: "Binary data changed." }
      : compare(await textOf(wasShown.get(path)), await textOf(isShown.get(path)));
    diffs.push({ path, ...found });
  }
  return diffs;
}

async function readVersion(tx: Transaction, kind: Kind, id: ResourceId): Promise<Version | undefined> {
  const head = await tx.read(kind, id);
  return head && { head, body: await tx.readBody(kind, id) };
}

/** What either version calls secret is masked in both, so that adding or removing a mark reveals nothing. */
async function marksOf(
  store: Store,
  tx: Transaction,
  { kind, masking }: DeclarableKind,
  id: ResourceId,
  versions: Version[],
): Promise<Marks> {
  const users = kind === configMaps ? await clustersUsing(store, tx, id) : [];
  const stored = marksFrom(
    store,
    versions.map(({ head }) => storedMarksOf(head)),
  );
  const declared = secretVarsIn([...versions.map(({ body }) => body), ...users.map(({ state }) => state)]);
  return versions.reduce((marks, { body }) => masking.follow(body, marks), withNames(stored, declared));
}

/** The clusters that take hosts or variables from a ConfigMap, before or after the apply. */
async function clustersUsing(store: Store, tx: Transaction, configMap: ResourceId): Promise<Stored<unknown>[]> {
  const term = clusterTerms.hostsIn(configMap);
  const stored = await store.heads(clusters, await store.indexed(clusters, term));
  return [...stored, ...tx.written(clusters).filter((head) => clusters.terms?.(head).includes(term))];
}

function secretVarsIn(value: unknown): string[] {
  if (Array.isArray(value)) return value.flatMap(secretVarsIn);
  if (!isObject(value)) return [];
  const { secretVars, ...rest } = value;
  const names = Array.isArray(secretVars) ? secretVars.filter((name) => typeof name === "string") : [];
  return [...names, ...secretVarsIn(Object.values(rest))];
}

/** Tags each distinct secret's mask with a number, so that a line differs if only its secret does. */
function numbering(marks: Marks): Lens {
  const tags = new Map<string, string>();
  return {
    ...marks,
    tagOf({ value }) {
      const tag = tags.get(value) ?? String(tags.size).padStart(TAG_LENGTH, "0");
      tags.set(value, tag);
      return tag;
    },
  };
}

/** By path. */
function partsOf({ isSpec }: DeclarableKind, version: Version | undefined): Map<string, Part> {
  const parts = new Map<string, Part>();
  if (!version) return parts;
  for (const field of ["labels", "annotations"] as const) {
    const value = version.head.metadata[field] ?? {};
    if (Object.keys(value).length > 0) parts.set(`metadata.${field}`, { value });
  }
  for (const [field, value] of Object.entries(version.body as JsonObject)) {
    const path = childPath(isSpec ? "spec" : "", field);
    if (!FOLDERS.includes(field) || !isObject(value)) parts.set(path, { guardedAs: field, value });
    else {
      const isBinary = /binary/i.test(field);
      for (const [key, file] of Object.entries(value))
        parts.set(childPath(path, key), { guardedAs: isSpec ? field : key, isBinary, value: file });
    }
  }
  return parts;
}

/** A text stays as it is, and anything else becomes YAML with sorted keys. */
async function textOf({ value }: Part = { value: undefined }): Promise<string> {
  if (value === undefined) return "";
  return typeof value === "string" ? withFinalNewline(value) : toYaml(JSON.parse(canonicalJson(value)));
}

/** Takes texts with numbered masks, and returns plain ones. */
function compare(before: string, after: string): Omit<FieldDiff, "path"> {
  if (before === after) return { patch: "", note: "It changed, but reads the same." };
  const { patch, note } = patchBetween(before, after);
  return { patch: withPlainMasks(patch), note: note ?? (changesSecret(patch) ? "A secret changed." : undefined) };
}

/** Whether a line is replaced by one that differs only behind a mask. */
function changesSecret(patch: string): boolean {
  const linesWith = (sign: string): string[] =>
    patch.split("\n").flatMap((line) => (line.startsWith(sign) ? [line.slice(1)] : []));
  const removed = new Set(linesWith("-"));
  const removedPlain = new Set([...removed].map(withPlainMasks));
  return linesWith("+").some((line) => !removed.has(line) && removedPlain.has(withPlainMasks(line)));
}
