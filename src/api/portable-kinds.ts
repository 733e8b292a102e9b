import { clusters } from "../clusters/kind.ts";
import { plainlyDefined } from "../operations/submission/define.ts";
import { portableAutomations } from "../transfer/automations.ts";
import { WITH_A_CLUSTER } from "../transfer/clusters.ts";
import { portableOperations } from "../transfer/operations.ts";
import type { Portable } from "../transfer/portable.ts";
import { portableRollouts } from "../transfer/rollouts.ts";
import { servedDefinitions } from "./served-kinds.ts";

/** What an export holds, in the order of an import. Tokens are left out: each service gives its own. */
export const PORTABLE_KINDS: Portable[] = [
  ...servedDefinitions.map((served) => ({
    ...served,
    ...plainlyDefined(served.kind),
    ...(served.kind === clusters && WITH_A_CLUSTER),
  })),
  portableOperations,
  portableRollouts,
  portableAutomations,
];
