import { withoutRemovals } from "../../artifacts/copy.ts";
import type { Engine } from "../../engine/engine.ts";
import type { View } from "../../engine/reading/view.ts";
import { readLogState } from "../../logs/log-store.ts";
import { readRange } from "../../logs/read-log.ts";
import { StoredLog } from "../../logs/stored-log.ts";
import { API_VERSION, type ResourceId } from "../../model/envelope.ts";
import type { JsonObject } from "../../model/json.ts";
import { listSome } from "../../model/text.ts";
import { toYaml } from "../../platform/yaml/yaml-output.ts";
import type { LogFile } from "../../service/kinds/kind.ts";
import { readWhole, type Whole } from "../../store/companion.ts";
import { terms } from "../../store/kind.ts";
import { FORMAT_VERSION } from "../../store/store.ts";
import { readText } from "../../store/texts.ts";
import type { Transaction } from "../../store/transaction.ts";
import { type ArtifactTally, artifactFiles } from "./export-artifacts.ts";
import { MANIFEST, pathOf } from "./layout.ts";
import { type ExportedRecord, PORTABLE_KINDS, type PortableKind } from "./portable.ts";
import type { ExportLine, Manifest } from "./schema.ts";
import { ExportSeal, fingerprintOf } from "./seal.ts";

/** What the manifest's `sealed` holds. */
export interface Origin {
  digestKey: string;
  /** An upper bound on every exported record's creation sequence number. */
  version: number;
}

interface Packed {
  whole: Whole;
  warning?: string;
  companions: JsonObject;
  texts: string[];
  logs: LogFile[];
}

/** Yields an export's files, one record at a time. Each record is consistent, but the export is no snapshot. */
export async function* exportAll(
  engine: Engine,
  viewOf: () => View,
  { withoutArtifacts = false } = {},
): AsyncGenerator<ExportLine> {
  const { store } = engine;
  await store.rereadIdentity();
  const seal = new ExportSeal(store.cipher, store.digestKey);
  const [objects, written]: [Manifest["objects"], Set<string>] = [{}, new Set()];
  for (const portable of PORTABLE_KINDS) {
    const { plural } = portable.kind;
    objects[plural] = 0;
    for (const id of await (portable.list?.(store) ?? store.indexed(portable.kind, terms.all))) {
      const packed = await store.transact((tx) => pack(engine, tx, portable, id));
      if (!packed) continue;
      objects[plural]++;
      yield await objectFile(viewOf(), seal, portable, packed);
      yield* logFiles(engine, { plural, id }, packed.logs);
      for (const hash of packed.texts) {
        // One record may hold a text twice, and a file that is sent again is appended to.
        if (written.has(hash)) continue;
        const [path, text] = [pathOf({ type: "input", hash }), await readText(store, hash)];
        written.add(hash);
        if (text !== undefined) yield { path, text: `${seal.seal(text, path)}\n` };
      }
    }
  }
  const tally: ArtifactTally = { count: 0, leftOut: [] };
  if (!withoutArtifacts) yield* withoutRemovals(store, artifactFiles(engine, seal, tally));
  yield await manifestFile(engine, seal, objects, tally);
}

async function manifestFile(
  { store }: Engine,
  seal: ExportSeal,
  objects: Manifest["objects"],
  { count, leftOut }: ArtifactTally,
): Promise<ExportLine> {
  const origin: Origin = { digestKey: store.digestKey, version: await store.version() };
  const time = new Date().toISOString();
  const manifest: Manifest = {
    kind: "Export",
    format: FORMAT_VERSION,
    time,
    objects,
    ...(count > 0 && { artifacts: count }),
    sealed: seal.seal(origin, MANIFEST),
  };
  const text = await toYaml({ apiVersion: API_VERSION, ...manifest });
  const warning = `Artifacts that were restored without their bytes are left out: ${listSome(leftOut)}.`;
  return { path: MANIFEST, text, warning: leftOut.length > 0 ? warning : undefined };
}

async function pack(
  engine: Engine,
  tx: Transaction,
  portable: PortableKind,
  id: ResourceId,
): Promise<Packed | undefined> {
  const stored = await readWhole(tx, portable.kind, id);
  if (!stored || stored.head.metadata.deletionTimestamp) return undefined;
  const [companions, texts]: [JsonObject, string[]] = [{}, []];
  for (const [name, companion] of Object.entries(portable.companions ?? {})) {
    companions[name] = await companion.pack?.(engine.store, tx, stored.head);
    if (companions[name] !== undefined) texts.push(...(companion.texts?.(companions[name]) ?? []));
  }
  const logs = portable.logs?.(stored.head) ?? [];
  return { ...(portable.atRest?.(stored) ?? { whole: stored }), companions, texts, logs };
}

async function objectFile(view: View, seal: ExportSeal, portable: PortableKind, packed: Packed): Promise<ExportLine> {
  const { whole, companions, warning } = packed;
  const { metadata } = whole.head;
  const path = pathOf({ type: "object", plural: portable.kind.plural, id: metadata });
  const shown = { ...(await portable.present(view, whole)), metadata: { ...metadata, resourceVersion: undefined } };
  const exported: ExportedRecord = { ...whole, companions, warning, fingerprint: fingerprintOf(shown) };
  return { path, text: await toYaml({ ...shown, sealed: seal.seal(exported, path) }), warning };
}

async function* logFiles(
  { store: { redis }, archive }: Engine,
  owner: { plural: string; id: ResourceId },
  logs: LogFile[],
): AsyncGenerator<ExportLine> {
  for (const { id, attempt, ending } of logs) {
    const path = pathOf({ type: "log", ...owner, attempt, ending });
    const size = (await readLogState(redis, id))?.size ?? 0;
    for await (const chunk of readRange(new StoredLog(redis, archive, id), 0, size))
      yield { path, text: chunk.toString() };
  }
}
