import type { Engine } from "../../engine/engine.ts";
import type { Draft } from "./draft.ts";
import { stillAccepted } from "./pace.ts";
import { isActive } from "./record.ts";
import { workIn } from "./work/work.ts";

/** Updates each target whose work is unfinished, or has failed and may have been retried. */
export async function observe(engine: Engine, draft: Draft): Promise<void> {
  await Promise.all(
    draft.targets
      .filter((target) => isActive(target) || target.phase === "Failed")
      .map(async (target) => {
        const seen = await workIn(draft).look(engine, draft, target);
        if (seen.phase === "Skipped") draft.skip(target, seen);
        else if (target.phase !== "Failed") draft.setTarget(target, seen);
        // A person has retried it directly, so the roll-out may not hold or cancel it.
        else if (seen.phase !== "Failed" && seen.phase !== "Cancelled")
          draft.setTarget(target, { ...seen, isAdopted: true });
      }),
  );
  draft.set({ acceptedFailures: stillAccepted(draft.state, draft.targets) });
}
