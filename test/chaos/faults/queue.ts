import { keys } from "../../../src/store/keys.ts";
import { strikeAll } from "../rig/member.ts";
import { until } from "../until.ts";
import type { Stage, Target } from "./stage.ts";

const DELETE_ALL = "for _, key in ipairs(redis.call('KEYS', ARGV[1])) do redis.call('DEL', key) end";

/** The workers are held back meanwhile, so that the queue has wake-ups to lose. */
export async function emptyQueue({ rig, workload }: Stage, target: Target): Promise<void> {
  const thaw = await strikeAll(rig.workers, "SIGSTOP");
  target.submit();
  const waiting = async (): Promise<number> => Number(await rig.redis.ask("LLEN", `${keys.queue}:wake-ups:wait`));
  await until("a wake-up in the queue", async () => workload.phaseOf(target.id) && (await waiting()));
  await rig.redis.ask("EVAL", DELETE_ALL, 0, `${keys.queue}:*`);
  await thaw();
}
