import type { Caller } from "../../access/rights.ts";
import type { Engine } from "../../engine/engine.ts";
import { rehearse } from "../../engine/submission/dry-run.ts";
import { appendImported, awaitImport } from "../../logs/import-log.ts";
import type { JsonObject } from "../../model/json.ts";
import { conflict, invalid, Problem, refusal } from "../../model/problem.ts";
import { lineAt } from "../../model/text.ts";
import { parse } from "../../model/validation.ts";
import { Cipher } from "../../platform/secrets/cipher.ts";
import { withLines } from "../../platform/yaml/documents.ts";
import { offsetOfPath, parseYaml } from "../../platform/yaml/yaml.ts";
import { keys } from "../../store/keys.ts";
import { terms } from "../../store/kind.ts";
import { FORMAT_VERSION, type Store } from "../../store/store.ts";
import type { Transaction } from "../../store/transaction.ts";
import type { Origin } from "./export.ts";
import { openArtifactFile } from "./import-artifacts.ts";
import { MANIFEST, type Place, placeOf } from "./layout.ts";
import { type ExportedRecord, PORTABLE_KINDS, type PortableKind } from "./portable.ts";
import { type ImportRequest, type ImportResult, manifestSchema, type Piece } from "./schema.ts";
import { ExportSeal, fingerprintOf, readExported } from "./seal.ts";

type Item = ImportResult["items"][number];

export interface Importing {
  engine: Engine;
  caller: Caller;
  dryRun?: boolean;
}

/** A file that has been decrypted and verified. Any edits to it are not validated yet. */
interface Opened {
  piece: Piece;
  isEdited?: boolean;
  take: (tx: Transaction) => Promise<Item | undefined>;
  /** Stores a file that needs more than one transaction, in place of `take`. */
  upload?: () => Promise<Item | undefined>;
}

/** Stores some files of an export. It adds and never replaces, so a request may be repeated. It queues nothing. */
export async function importFiles(importing: Importing, request: ImportRequest): Promise<ImportResult> {
  const { engine, dryRun } = importing;
  const { store } = engine;
  const write = <Result>(work: (tx: Transaction) => Promise<Result>): Promise<Result> =>
    dryRun ? rehearse(engine, work) : store.transact(work);
  const [given, ...others] = request.keys ?? [];
  const cipher = given === undefined ? store.cipher : new Cipher(given, others);
  const origin = await inFile({ path: MANIFEST, text: request.manifest }, async () =>
    originOf(request.manifest, cipher),
  );
  // Each file is written in its own transaction, so all validation comes before the first write.
  const seal = new ExportSeal(cipher, origin.digestKey);
  const opened: Opened[] = [];
  for (const piece of request.files) opened.push(await inFile(piece, async () => openPiece(importing, seal, piece)));
  await store.rereadIdentity();
  if (!dryRun && opened.some(({ isEdited }) => isEdited)) {
    await rehearse(engine, async (tx) => {
      await takeOver(importing, tx, origin);
      for (const { piece, take } of opened) await inFile(piece, () => take(tx));
    });
  }

  await write((tx) => takeOver(importing, tx, origin));
  await store.rereadIdentity();
  const items: Item[] = [];
  for (const { piece, take, upload } of opened) {
    const item = await inFile(piece, upload ?? (() => write(take)));
    if (item) items.push(item);
  }
  return { items };
}

function originOf(text: string, cipher: Cipher): Origin {
  const { format, sealed } = parse(manifestSchema, readExported(text));
  if (format > FORMAT_VERSION)
    throw invalid([{ path: "format", message: "is a later release's. Upgrade clusterops." }]);
  return new ExportSeal(cipher).open<Origin>(sealed, MANIFEST);
}

/** Adopts the export's digest key and creation order, so that an old manifest is recognised and does not run again. */
async function takeOver({ engine: { store } }: Importing, tx: Transaction, origin: Origin): Promise<void> {
  if (store.digestKey !== origin.digestKey) {
    for (const { kind } of PORTABLE_KINDS) {
      if ((await store.count(kind, terms.all)) > 0) {
        throw conflict("NotEmpty", `This service has ${kind.plural} of its own. An export goes into an empty one.`);
      }
      tx.requireEqual(["ZCARD", keys.index(kind.plural, terms.all)], 0);
    }
    store.adoptDigestKey(tx, origin.digestKey);
  }
  const behind = origin.version - (await store.version());
  if (behind > 0) tx.command("INCRBY", keys.version, behind);
}

function openPiece(importing: Importing, seal: ExportSeal, piece: Piece): Opened {
  const { store } = importing.engine;
  const place = placeOf(piece.path);
  if (place?.type === "input") {
    const text = seal.open<string>(piece.text, piece.path);
    return { piece, take: (tx) => importInput(store, tx, keys.text(place.hash), text) };
  }
  if (place?.type === "artifacts" || place?.type === "part")
    return { piece, take: async () => undefined, upload: openArtifactFile(importing, seal, place, piece) };
  const portable = PORTABLE_KINDS.find(({ kind }) => kind.plural === place?.plural);
  if (!place || !portable) throw invalid([{ path: "", message: "No export has a file at this path." }]);
  if (place.type !== "object") return { piece, take: (tx) => importLog(store, tx, portable, { place, piece }) };

  const { sealed, ...readable } = readExported(piece.text);
  const exported = seal.open<ExportedRecord>(sealed, piece.path);
  const isEdited = fingerprintOf(readable) !== exported.fingerprint;
  if (isEdited && !portable.takesEdits) {
    const message = `This ${portable.kind.kind} was edited. One of its kind is imported only as it was.`;
    throw invalid([{ path: "", message }]);
  }
  const object = { place, exported, edited: isEdited ? readable : undefined };
  return { piece, isEdited, take: (tx) => importObject(importing, tx, portable, structuredClone(object)) };
}

async function importInput(store: Store, tx: Transaction, key: string, text: string): Promise<undefined> {
  // The records that refer to this input were imported first. Without one, nothing would ever delete it.
  if (!(await store.redis.exists(key))) return;
  tx.requireEqual(["EXISTS", key], 1);
  tx.command("HSETNX", key, "text", store.cipher.seal(text, key));
}

async function importLog(
  store: Store,
  tx: Transaction,
  portable: PortableKind,
  { place, piece }: { place: Place & { type: "log" }; piece: Piece },
): Promise<undefined> {
  const head = await tx.read(portable.kind, place.id);
  const log =
    head && portable.logs?.(head).find(({ attempt, ending }) => attempt === place.attempt && ending === place.ending);
  if (log) await appendImported(store.redis, tx, log.id, piece);
}

async function importObject(
  { engine, caller, dryRun }: Importing,
  tx: Transaction,
  portable: PortableKind,
  { place, exported, edited }: { place: Place & { type: "object" }; exported: ExportedRecord; edited?: JsonObject },
): Promise<Item> {
  const { kind } = portable;
  const { head } = exported;
  const named = { kind: kind.kind, ...place.id };
  if (await tx.read(kind, place.id)) return { ...named, outcome: "kept" };
  const owner = portable.owner?.(head);
  // A dry run has not stored the owner.
  if (owner && !dryRun && !(await tx.read(owner.kind, owner.id))) {
    return {
      ...named,
      outcome: "skipped",
      warning: `${kind.kind} "${named.name}" is left out, as its ${owner.kind.kind} is.`,
    };
  }

  const warning = await unpack(engine, tx, portable, exported);
  if (edited) await portable.defined?.define(engine, tx, { value: edited, target: place.id, mode: "apply", caller });
  return { ...named, outcome: "created", warning };
}

/** Stores a record with its companions. Returns a warning, if there is one. */
async function unpack(
  engine: Engine,
  tx: Transaction,
  portable: PortableKind,
  exported: ExportedRecord,
): Promise<string | undefined> {
  const { head } = exported;
  tx.command("HSET", keys.record(portable.kind.plural, head.metadata), "sequence", head.sequence);
  tx.put(portable.kind, head, exported);
  for (const [name, companion] of Object.entries(portable.companions ?? {})) {
    await companion.unpack?.(engine.store, tx, head, exported.companions[name]);
  }
  for (const { id } of portable.logs?.(head) ?? []) awaitImport(tx, id);
  return (await portable.arrive?.(engine, tx, head)) ?? exported.warning;
}

/** Adds the file and line to each fault that `work` throws. */
async function inFile<Result>({ path, text }: Piece, work: () => Promise<Result>): Promise<Result> {
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof Problem) || error.errors.length === 0) throw error;
    const lineOf = (field: string): number | undefined =>
      field === "" ? undefined : lineAt(text, offsetOfPath(parseYaml(text)[0]?.contents, field));
    const faults = withLines(error.errors, { value: undefined, lineOf }).map((fault) => ({ ...fault, document: path }));
    throw refusal(error.status, error.code, faults);
  }
}
