import { clusters } from "../clusters/kind.ts";
import { plainlyDefined } from "../operations/write.ts";
import { CLUSTER_COMPANIONS } from "../transfer/clusters.ts";
import { portableOperations } from "../transfer/operations.ts";
import type { Portable } from "../transfer/portable.ts";
import { servedDefinitions } from "./served-kinds.ts";

const definitions = servedDefinitions.map((served): Portable => ({ ...served, ...plainlyDefined(served.kind) }));

/** What an export holds, in the order of an import. A cluster comes after the ConfigMap that holds its hosts. */
export const PORTABLE_KINDS: Portable[] = [
  ...definitions.filter(({ kind }) => kind !== clusters),
  ...definitions.filter(({ kind }) => kind === clusters).map((each) => ({ ...each, companions: CLUSTER_COMPANIONS })),
  portableOperations,
];
