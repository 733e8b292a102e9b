import type { Logger } from "pino";
import type { AddressSettings } from "../addresses/allow-list.ts";
import type { ResourceId } from "../resources/envelope.ts";
import type { Runner, RunnerName } from "../runners/runner.ts";
import type { OutsideSources } from "../sources/reference.ts";
import type { Store } from "../store/store.ts";
import type { Attempt } from "./record.ts";

export interface PlanSettings extends AddressSettings {
  runner: RunnerName;
  ignoreImage: boolean;
  defaultImage?: string;
  defaultImageTag: string;
  installerDir?: string;
  extraPlaybooks: string[];
}

export interface StartLimits {
  imagePullGraceSeconds: number;
  startTimeoutSeconds: number;
}

export interface EngineSettings extends PlanSettings, StartLimits {
  maxRunning: number;
  retention: number;
  maxLogBytes: number;
}

/** What both the API and the workers need. It can change nothing but Redis. */
export interface Engine {
  store: Store;
  outside: OutsideSources;
  settings: EngineSettings;
  logger: Logger;
  /** Asks a worker to look at a cluster soon. It may be lost. */
  wake(cluster: ResourceId): void;
  onAttemptEnded(attempt: Attempt): void;
}

export interface WorkerEngine extends Engine {
  runner: Runner;
  /** Tells this worker's collector that an attempt has a log to read, or a clean-up to do. */
  onAttemptOpened(): void;
}
