import { resealAll } from "../../admin/rotation/reseal.ts";
import { type Config, type Flags, loadConfig } from "../../service/config.ts";
import { beginKeyFileRotation, endKeyFileRotation } from "../../service/encryption-keys.ts";
import { describeProcesses, otherProcesses } from "../../service/processes.ts";
import { connectToRedis } from "../../service/redis.ts";
import type { Store } from "../../store/store.ts";
import { printLine } from "../output/terminal.ts";
import { type CommandContext, maintain, requireStore } from "./maintenance.ts";

export async function rotateKey(flags: Flags): Promise<void> {
  const config = loadConfig(flags, process.env);
  await maintain((context) => (config.encryptionKey ? rotateGivenKey : rotateKeyFile)(config, context));
}

async function openStore(config: Config, { logger, shutdown }: CommandContext): Promise<Store> {
  return requireStore(await connectToRedis(config, logger, shutdown, "rotate-key"));
}

async function rotateGivenKey(config: Config, context: CommandContext): Promise<void> {
  const count = await resealAll(await openStore(config, context));
  printLine(`Sealed ${count} values again. All data is now under the key in --encryption-key.`);
  printLine("The old key may go from --other-encryption-keys. Backups made before now still need it.");
}

async function rotateKeyFile(config: Config, context: CommandContext): Promise<void> {
  const before = await openStore(config, context);
  const others = await otherProcesses(before.redis);
  if (others.length > 0) {
    throw new Error(
      `The data folder is in use by ${describeProcesses(others)}, which would not learn the new key. ` +
        "Stop the service, run this, and start it again. Attempts go on running meanwhile.",
    );
  }
  beginKeyFileRotation(config.dataDir);
  await before.redis.quit();
  const count = await resealAll(await openStore(config, context));
  const retired = endKeyFileRotation(config.dataDir);
  printLine(`Sealed ${count} values again, under a new key in the data folder. You can start the service.`);
  printLine(`The old key may go, but backups made before now need it. It is in ${retired.join(", ")}.`);
}
