import { statSync } from "node:fs";
import { dirname, join } from "node:path";
import { requireRoomForArtifacts, withArtifacts } from "../../admin/backup/artifacts.ts";
import { verifyBackup, writeBackup } from "../../admin/backup/file.ts";
import { restoreBackup } from "../../admin/backup/restore.ts";
import { Snapshot } from "../../admin/backup/snapshot.ts";
import { ARTIFACT_UNREADABLE } from "../../artifacts/parts.ts";
import { artifactSets, artifactTerms } from "../../artifacts/record.ts";
import { formatBytes } from "../../model/limits.ts";
import { Problem } from "../../model/problem.ts";
import { type Flags, loadConfig } from "../../service/config.ts";
import { cipherOf, KEY_FILE } from "../../service/encryption-keys.ts";
import { openArchive } from "../../service/log-archive.ts";
import { connectToRedis } from "../../service/redis.ts";
import { stopRequested } from "../../service/shutdown.ts";
import { printLine } from "../output/terminal.ts";
import { maintain, requireStore } from "./maintenance.ts";

export async function backup(file: string, flags: Flags): Promise<void> {
  const config = loadConfig(flags, process.env);
  const statOf = (path: string): ReturnType<typeof statSync> => statSync(path, { throwIfNoEntry: false });
  // The finished file is renamed into place, which would replace a device or a pipe.
  if (!statOf(dirname(file))?.isDirectory() || statOf(file)?.isFile() === false) {
    throw new Error(`${file} must be a plain file, in a folder that exists.`);
  }
  const interrupted = new AbortController();
  void stopRequested().then(() => interrupted.abort());
  await maintain(async ({ logger, shutdown }) => {
    const store = await requireStore(await connectToRedis(config, logger, shutdown, "backup"));
    // --without-archived-logs needs no archive at all, so it leaves the artifacts out too.
    const archive = flags.withoutArchivedLogs ? undefined : await openArchive(config);
    const snapshot = new Snapshot(store.redis, archive ?? "leftOut").entries();
    const entries = archive && !flags.withoutArtifacts ? withArtifacts(store, archive, snapshot) : snapshot;
    await writeBackup(file, entries, store.cipher, interrupted.signal).catch((error: unknown) => {
      // Only the archive raises a Problem here.
      if (!(error instanceof Problem)) throw error;
      const flag = error.code === ARTIFACT_UNREADABLE ? "--without-artifacts" : "--without-archived-logs";
      throw new Error(`${error.message} To back up all else, add ${flag}.`);
    });
    if (entries === snapshot && (await store.count(artifactSets, artifactTerms.all)) > 0)
      printLine("The backup lists the artifacts, and does not hold their bytes. Those are only in the archive.");
  });
  const key = config.encryptionKey ? "" : ` in ${join(config.dataDir, KEY_FILE)}`;
  printLine(
    `Wrote ${file} (${formatBytes(statSync(file).size)}). It is of no use without the encryption key${key}: keep both.`,
  );
}

export async function restore(file: string, flags: Flags): Promise<void> {
  const config = loadConfig(flags, process.env);
  const { time, hasArtifacts } = await verifyBackup(file, cipherOf(config));
  if (flags.dryRun)
    return printLine(`${file} is a whole backup of ${time}, and the key opens it. Nothing was written.`);
  const [archive, withoutArtifacts] = [await openArchive(config), Boolean(flags.withoutArtifacts)];
  if (hasArtifacts && !withoutArtifacts) await requireRoomForArtifacts(archive);
  const { held, begun, automations, rollouts, changes, followers, borrowed } = await maintain(
    async ({ logger, shutdown }) =>
      restoreBackup(file, await connectToRedis(config, logger, shutdown, "restore"), archive, { withoutArtifacts }),
  );
  printLine(`Restored the backup of ${time}. You can start the service.`);
  if (borrowed > 0) {
    printLine(`Attempts whose artifacts were restored without their bytes: ${borrowed}.`);
    printLine("  They can be downloaded only while the archive has the original objects.");
  }
  if (begun > 0)
    printLine(`Operations that had begun: ${begun}. Each is Lost unless a worker finds its pod or folder.`);
  if (automations > 0) {
    printLine(`Automations that are held, and fire nothing: ${automations}. Check each, then resume it:`);
    printLine("  clusterops resume automation/NAME");
  }
  if (rollouts > 0) {
    printLine(
      `Roll-outs that are paused, as they may have gone on since: ${rollouts}. Check each, then resume or cancel it:`,
    );
    printLine("  clusterops get rollouts -A --field-selector status.reason=Restored");
  }
  if (changes > 0) {
    printLine(
      `Changes that are paused, as they may have gone on since: ${changes}. Check each, then resume or cancel it:`,
    );
    printLine("  clusterops get changes -A --field-selector status.reason=Restored");
  }
  if (followers > 0) {
    printLine(`Clusters that have stopped following their definitions: ${followers}. Check each, then resume it:`);
    printLine("  clusterops resume cluster/NAME");
  }
  if (held === 0) return;
  printLine(`Operations that are held, as they may have run since: ${held}. Check each, then resume or cancel it:`);
  printLine("  clusterops get operations -A --field-selector status.reason=Restored");
}
