import { createHash } from "node:crypto";
import pLimit from "p-limit";
import { loginOf } from "../../access/identity.ts";
import { uploadParts } from "../../artifacts/loose.ts";
import { newParts, PART_BYTES, readParts, writeParts } from "../../artifacts/parts.ts";
import { type ArtifactFile, artifactSets, artifactsIn, putArtifactSet } from "../../artifacts/record.ts";
import { familyOf } from "../../artifacts/retention.ts";
import { newMetadata } from "../../model/envelope.ts";
import { formatBytes, LIMITS } from "../../model/limits.ts";
import { listSome } from "../../model/text.ts";
import type { ArtifactChannel } from "../../runners/artifact-channel.ts";
import type { AttemptRef, Cause } from "../../runners/runner.ts";
import type { Transaction } from "../../store/transaction.ts";
import type { WorkerEngine } from "../engine.ts";
import type { FrozenArtifact } from "../planning/input-artifacts.ts";
import { artifactsNotKept } from "../record/outcome.ts";
import { operations, readAttempt, save, withAttempt } from "../record/record.ts";

export interface Transfer {
  engine: WorkerEngine;
  ref: AttemptRef;
  channel: ArtifactChannel;
  abort: AbortSignal;
}

/** Trying again would not help. */
export class TransferRefused extends Error {}

/** Bounds a worker's memory. Small transfers have a queue of their own, so that they never wait for large ones. */
const QUEUES = { small: pLimit(16), large: pLimit(4) };

function inTurn(bytes: number, work: () => Promise<void>): Promise<void> {
  return QUEUES[bytes > PART_BYTES ? "large" : "small"](work);
}

/** Stores what the attempt left. What can be read is kept even if the rest cannot. */
export async function keepArtifacts(transfer: Transfer, hasPassed: boolean): Promise<void> {
  const listed = await transfer.channel.list();
  const files = listed.flatMap(({ path, size }) => (size === undefined ? [] : [{ path, size, sha256: "" }]));
  const unreadable = listed.filter(({ size }) => size === undefined).map(({ path }) => path);
  const complaint = `The step's user cannot read ${listSome(unreadable)}.`;
  if (files.length === 0) throw new TransferRefused(complaint);
  const transferFailure = unreadable.length > 0 ? artifactsNotKept(complaint) : undefined;
  await upload(transfer, files, { isComplete: hasPassed && !transferFailure, transferFailure });
}

function requireRoom(files: ArtifactFile[], bytes: number): void {
  if (files.length > LIMITS.artifacts)
    throw new TransferRefused(`They are more than ${LIMITS.artifacts} files. Pack them into an archive.`);
  if (bytes > LIMITS.artifactBytes)
    throw new TransferRefused(`They are ${formatBytes(bytes)}, and the limit is ${formatBytes(LIMITS.artifactBytes)}.`);
}

async function upload(
  { engine, ref, channel, abort }: Transfer,
  files: ArtifactFile[],
  { isComplete, transferFailure }: { isComplete: boolean; transferFailure?: Cause },
): Promise<void> {
  const { store, archive } = engine;
  const bytes = files.reduce((sum, { size }) => sum + size, 0);
  const id = { namespace: ref.cluster.namespace, name: ref.id };
  const parts = newParts(ref.id, bytes);
  const { target } = archive;
  if (!target) {
    const left = listSome(files.map(({ path }) => path));
    throw new TransferRefused(`It left ${left}, and the service has no archive. Start it with --log-archive.`);
  }
  requireRoom(files, bytes);

  const write = (leaseLost: AbortSignal): Promise<void> =>
    writeParts(target, parts, hashing(files, channel.read()), AbortSignal.any([abort, leaseLost]));
  const adopt = async (tx: Transaction): Promise<boolean> => {
    const [record, other] = await Promise.all([readAttempt(tx, ref), tx.read(artifactSets, id)]);
    if (!record || other || record.state.attempt.transferFailure) return false;
    const { attempt, cluster, submittedBy } = record.state;
    const [main, spec] = await Promise.all([
      tx.readShown(operations, record.metadata),
      tx.readBody(operations, record.metadata),
    ]);
    const rolledOutBy = attempt.rollout && submittedBy ? loginOf(submittedBy) : undefined;
    const action = store.hash(familyOf(`${main.actionType} ${main.action}`));
    const owner = { cluster, operation: ref.operation, operationUid: record.metadata.uid, attempt: attempt.number };
    const state = { ...owner, action, spec, rolledOutBy, isComplete, time: tx.now(), parts };
    putArtifactSet(tx, { metadata: newMetadata(id, {}), state }, files);
    save(tx, withAttempt(record, { artifacts: { count: files.length, bytes }, transferFailure }));
    return true;
  };
  await inTurn(bytes, () => uploadParts(store, parts, { write, adopt }));
}

/** Passes on the files' bytes, and fills in each one's hash. Throws unless they have their listed sizes. */
async function* hashing(files: ArtifactFile[], pieces: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const changed = (): Error => new Error("A file changed after the last step had ended.");
  let [index, read, hash] = [0, 0, createHash("sha256")];
  const closeWholeFiles = (): void => {
    for (let file = files[index]; file?.size === read; file = files[++index]) {
      file.sha256 = hash.digest("hex");
      [read, hash] = [0, createHash("sha256")];
    }
  };
  closeWholeFiles();
  for await (const piece of pieces) {
    for (let rest = piece; rest.length > 0; closeWholeFiles()) {
      const file = files[index];
      if (!file) throw changed();
      const own = rest.subarray(0, file.size - read);
      hash.update(own);
      [read, rest] = [read + own.length, rest.subarray(own.length)];
    }
    yield piece;
  }
  if (index < files.length) throw changed();
}

/** Writes each input that has not arrived yet into the attempt's $INPUTS_DIR. */
export async function deliverInputs({ engine, ref, channel }: Transfer, inputs: FrozenArtifact[]): Promise<void> {
  const tx = engine.store.view();
  for (const input of inputs) {
    if ((await channel.missing([input.as])).length === 0) continue;
    const set = await tx.read(artifactSets, { namespace: ref.cluster.namespace, name: input.set });
    const file = set && (await artifactsIn(tx, set)).find(({ path }) => path === input.path);
    if (!file) throw new TransferRefused(`"${input.path}" has been deleted since the operation was submitted.`);
    const pieces = readParts(engine.archive, file.set.state.parts, file.offset, file.size);
    await inTurn(file.size, () => channel.write(input.as, file.size, pieces));
  }
  await engine.store.transact(async (write) => {
    const record = await readAttempt(write, ref);
    write.essential = true;
    if (record) save(write, withAttempt(record, { hasInputs: true }));
  });
}
