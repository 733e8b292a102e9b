import { keptKubeconfigs } from "../clusters/kubeconfig/kept.ts";
import type { Installation } from "../guards/installed.ts";
import { indexHosts } from "../operations/guard-rails.ts";
import type { LaneState } from "../operations/lane.ts";
import { keys } from "../store/keys.ts";
import { shareText } from "../store/texts.ts";
import { type Companion, cell, hash, namesake } from "./portable.ts";

const lastInputs: Companion<unknown, Record<string, string>> = {
  pack: (_engine, tx, { metadata }) => tx.readCell(keys.lastInputs(metadata)),
  unpack(_engine, tx, { metadata }, hashes) {
    for (const hash of Object.values(hashes ?? {})) shareText(tx, hash);
    tx.writeCell(keys.lastInputs(metadata), hashes);
  },
  texts: (hashes) => Object.values(hashes),
};

const hostIndex: Companion = {
  pack: () => Promise.resolve(undefined),
  unpack: (engine, tx, { metadata }) => indexHosts(engine, tx, metadata),
};

/** What the service has learnt of a cluster, without what its unfinished operations hold. */
export const CLUSTER_COMPANIONS: Record<string, Companion> = {
  lane: cell<LaneState>(keys.laneState, (lane) => ({ ...lane, holders: [] })),
  latest: cell(keys.latest),
  installation: cell<Installation>(keys.installation, (installation) => ({ ...installation, pending: [] })),
  kubeconfig: namesake(keptKubeconfigs),
  hostKeys: hash(keys.hostKeys),
  hostChecks: hash(keys.hostChecks),
  lastInputs,
  hostIndex,
};
