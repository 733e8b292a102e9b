// A set's parts come in order, over many requests, and are written under a new stem. They stay listed as loose until the
// set's list of files arrives, so an import that is given up leaves no orphan and no record without its bytes.
import { describeSet } from "../../artifacts/copy.ts";
import { memberOf } from "../../artifacts/loose.ts";
import { newStem, objectNameOf, openPart, type Parts, partCountOf, putObject } from "../../artifacts/parts.ts";
import { artifactSets, putArtifactSet } from "../../artifacts/record.ts";
import { clusters } from "../../clusters/kind.ts";
import type { Engine } from "../../engine/engine.ts";
import { formatId, type ResourceId } from "../../model/envelope.ts";
import { conflict, invalid } from "../../model/problem.ts";
import type { BlobStore } from "../../platform/archive/blob-store.ts";
import { keys } from "../../store/keys.ts";
import type { Store } from "../../store/store.ts";
import type { Transaction } from "../../store/transaction.ts";
import type { ExportedSet, PartHeader } from "./export-artifacts.ts";
import { ARTIFACTS_FOLDER, type Place } from "./layout.ts";
import type { ImportResult, Piece } from "./schema.ts";
import { type ExportSeal, readExported } from "./seal.ts";

type Item = ImportResult["items"][number];

/** How long the parts wait for the next one. It is far longer than a write may take. */
const LEASE_MS = 15 * 60_000;
const WRITE_MS = 5 * 60_000;

interface Upload {
  stem: string;
  /** How many parts are durable. */
  count: number;
  leaseEnd: number;
}

/** Verifies a file of a set, and returns the function that stores it. */
export function openArtifactFile(
  { engine, dryRun }: { engine: Engine; dryRun?: boolean },
  seal: ExportSeal,
  place: Place & { type: "artifacts" | "part" },
  { path, text }: Piece,
): () => Promise<Item | undefined> {
  const { store, archive } = engine;
  if (place.type === "artifacts") {
    const exported = seal.open<ExportedSet>(readExported(text).sealed, path);
    return () => store.transact((tx) => importSet(store, tx, structuredClone(exported), dryRun));
  }
  const [first, ...rest] = text.trim().split("\n");
  const [header, sealed] = [seal.open<PartHeader>(first, path), Buffer.from(rest.join(""), "base64")];
  try {
    openPart(header.parts, place.number, sealed);
  } catch {
    const message = "This part of an artifact is damaged. Copy it again, or delete its folder to import the rest.";
    throw invalid([{ path: "", message }]);
  }
  const { target } = archive;
  if (!target) {
    const remedy = `Start it with --log-archive, or move ${ARTIFACTS_FOLDER}/ out of the export.`;
    throw conflict("NoArchive", `The export holds artifacts, and this service has no archive. ${remedy}`);
  }
  return async (): Promise<undefined> => {
    if (!dryRun) await importPart(store, target, { ...place, ...header, sealed });
  };
}

/** The exported stem tells apart two copies of one set, such as those before and after a restore. */
function fieldOf(id: ResourceId, { stem }: Parts): string {
  return `${formatId(id)} ${stem}`;
}

/** Returns the set's upload, unless its lease has run out and a worker has claimed its objects. */
async function readUpload(store: Store, tx: Transaction, id: ResourceId, parts: Parts): Promise<Upload | undefined> {
  const text = await store.redis.hget(keys.artifactImports, fieldOf(id, parts));
  tx.requireEqual(["HGET", keys.artifactImports, fieldOf(id, parts)], text ?? "");
  if (!text) return undefined;
  const upload = JSON.parse(text) as Upload;
  const member = memberOf({ ...parts, stem: upload.stem });
  const score = await store.redis.zscore(keys.looseArtifacts, member);
  tx.requireEqual(["ZSCORE", keys.looseArtifacts, member], score ?? "");
  return Number(score) === upload.leaseEnd ? upload : undefined;
}

function writeUpload(tx: Transaction, id: ResourceId, parts: Parts, { stem, count }: Omit<Upload, "leaseEnd">): void {
  const upload: Upload = { stem, count, leaseEnd: tx.now() + LEASE_MS };
  tx.command("ZADD", keys.looseArtifacts, upload.leaseEnd, memberOf({ ...parts, stem }));
  tx.command("HSET", keys.artifactImports, fieldOf(id, parts), JSON.stringify(upload));
  tx.command("PEXPIRE", keys.artifactImports, LEASE_MS);
}

function missingPart(number: number): Error {
  const message = `Part ${number} of these artifacts has not arrived. Send all their parts in order, or import again.`;
  return invalid([{ path: "", message }]);
}

async function importPart(
  store: Store,
  blobStore: BlobStore,
  { id, number, cluster, parts, sealed }: PartHeader & { id: ResourceId; number: number; sealed: Buffer },
): Promise<void> {
  const stem = await store.transact(async (tx) => {
    const owner = { namespace: id.namespace, name: cluster };
    if ((await tx.read(artifactSets, id)) || !(await tx.read(clusters, owner))) return undefined;
    const upload = (await readUpload(store, tx, id, parts)) ?? { stem: newStem(id.name), count: 0 };
    if (number > upload.count) throw missingPart(upload.count);
    writeUpload(tx, id, parts, upload);
    return number === upload.count ? upload.stem : undefined;
  });
  if (!stem) return;
  const settle = (write: (tx: Transaction) => void): Promise<void> =>
    store.transact(async (tx) => {
      const upload = await readUpload(store, tx, id, parts);
      if (upload?.stem === stem && upload.count === number) write(tx);
    });
  try {
    // A request that is repeated may have written the object already.
    const name = objectNameOf(stem, number);
    const found = await blobStore.read(name, 0, sealed.length);
    if (!found?.equals(sealed)) await putObject(blobStore, name, sealed, AbortSignal.timeout(WRITE_MS));
    await blobStore.flush();
  } catch (error) {
    // A name is written only once, so the next import starts anew. These objects are left to their lease.
    await settle((tx) => tx.command("HDEL", keys.artifactImports, fieldOf(id, parts)));
    throw error;
  }
  await settle((tx) => writeUpload(tx, id, parts, { stem, count: number + 1 }));
}

async function importSet(store: Store, tx: Transaction, { head, files }: ExportedSet, dryRun = false): Promise<Item> {
  const { metadata: id, state } = head;
  const named = { kind: artifactSets.kind, namespace: id.namespace, name: id.name };
  if (await tx.read(artifactSets, id)) return { ...named, outcome: "kept" };
  if (dryRun) return { ...named, outcome: "created" };
  if (!(await tx.read(clusters, { namespace: id.namespace, name: state.cluster }))) {
    const warning = `The artifacts of ${describeSet(id.namespace, state)} are left out, as its Cluster is.`;
    return { ...named, outcome: "skipped", warning };
  }
  const { stem = newStem(id.name), count = 0 } = (await readUpload(store, tx, id, state.parts)) ?? {};
  if (count < partCountOf(state.parts)) throw missingPart(count);
  const parts = { key: state.parts.key, bytes: state.parts.bytes, stem };
  tx.command("HSET", keys.record(artifactSets.plural, id), "sequence", head.sequence);
  putArtifactSet(tx, { ...head, state: { ...state, parts } }, files);
  tx.command("ZREM", keys.looseArtifacts, memberOf(parts));
  tx.command("HDEL", keys.artifactImports, fieldOf(id, state.parts));
  return { ...named, outcome: "created" };
}
