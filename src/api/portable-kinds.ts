import { clusters } from "../clusters/kind.ts";
import { plainlyDefined } from "../operations/write.ts";
import { CLUSTER_COMPANIONS } from "../transfer/clusters.ts";
import { portableOperations } from "../transfer/operations.ts";
import type { Portable } from "../transfer/portable.ts";
import { servedDefinitions } from "./served-kinds.ts";

/** What an export holds, in the order of an import. Tokens are left out: each service gives its own. */
export const PORTABLE_KINDS: Portable[] = [
  ...servedDefinitions.map((served) => ({
    ...served,
    ...plainlyDefined(served.kind),
    companions: served.kind === clusters ? CLUSTER_COMPANIONS : undefined,
  })),
  portableOperations,
];
