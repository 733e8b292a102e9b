import type { Engine } from "../operations/engine.ts";
import type { Schedulers } from "../queue/schedulers.ts";

/** What the upkeep of automations needs beyond the engine. */
export interface Automator {
  engine: Engine;
  schedulers: Schedulers;
}
