// Looks at a cluster that follows its definition, and starts a change if it needs one.

import { audit } from "../../access/audit.ts";
import type { Identity } from "../../access/identity.ts";
import { ADMIN } from "../../access/rights.ts";
import { type ClusterState, clusters } from "../../clusters/kind.ts";
import type { Engine } from "../../engine/engine.ts";
import { isChanging } from "../../engine/gates/policy.ts";
import { readLaneState } from "../../engine/lanes/lane.ts";
import { operations } from "../../engine/record/record.ts";
import { DUE_FOLLOWERS, type Following, readFollowing } from "../../engine/submission/following.ts";
import { indexHosts } from "../../engine/submission/index-hosts.ts";
import { formatId, type ResourceId } from "../../model/envelope.ts";
import { canonicalJson } from "../../model/json.ts";
import { AWAITING_APPROVAL } from "../../model/phases.ts";
import { Problem } from "../../model/problem.ts";
import { abbreviate } from "../../model/text.ts";
import type { Controller } from "../../store/control-loop.ts";
import { claimDue, passUntilSettled } from "../../store/due.ts";
import { keys } from "../../store/keys.ts";
import type { Stored } from "../../store/kind.ts";
import type { Transaction } from "../../store/transaction.ts";
import { ChangeDraft } from "../changes/draft.ts";
import { obstaclesTo, readInputs } from "../changes/plan.ts";
import { changes, readClaim } from "../changes/record.ts";
import { checkAgain } from "../changes/replan.ts";
import { createAutomaticChange, planSubmission } from "../changes/submit.ts";
import { blockedBy, whyNoChange } from "./decide.ts";

/** A cluster whose worker dies comes due again after this long. */
const LEASE_MS = 15_000;
/** Nothing tells following that an operation has ended. */
const LANE_RECHECK_MS = 5000;

/** An edit, a drift or a change's end asks for a look. The periodic one is for Git, Kubernetes and Vault. */
export function followController(engine: Engine, everyMs: number): Controller {
  const { store } = engine;
  return {
    name: "follow",
    everyMs: 1000,
    claim: (most) => claimDue(store, DUE_FOLLOWERS.times, LEASE_MS, most),
    pass: (id) =>
      passUntilSettled(store.redis, DUE_FOLLOWERS, id, async () => {
        const following = await record(engine, id, look).catch((error: unknown) => {
          if (!(error instanceof Problem)) throw error;
          // In a new transaction, since the refused one may hold half of a submission.
          return record(engine, id, async () => refusedBy(error));
        });
        if (!following || following.isHeld) return Infinity;
        const wait = following.status?.reason === "WaitingForLane" ? Math.min(everyMs, LANE_RECHECK_MS) : everyMs;
        // With jitter, so that clusters that were created together do not always ask Git together.
        return Math.round(store.now() + wait * (0.9 + Math.random() / 5));
      }),
  };
}

interface Follower {
  engine: Engine;
  tx: Transaction;
  cluster: Stored<ClusterState>;
  following: Following;
}

/** Stores what a look finds, in the write that stores its change. So a situation gets one change, whatever crashes. */
function record(
  engine: Engine,
  id: ResourceId,
  find: (follower: Follower) => Promise<Following>,
): Promise<Following | undefined> {
  return engine.store.transact(async (tx) => {
    const [cluster, following] = await Promise.all([tx.read(clusters, id), readFollowing(tx, id)]);
    if (!cluster?.state.follow || cluster.metadata.deletionTimestamp || !following) return undefined;
    if (following.isHeld) return following;
    const after = { ...following, ...(await find({ engine, tx, cluster, following })) };
    if (after.status?.phase !== following.status?.phase) after.statusTime = tx.now();
    if (canonicalJson(after) !== canonicalJson(following)) tx.writeCell(keys.following(id), after);
    if (canonicalJson(after.status) !== canonicalJson(following.status)) tx.touch(clusters, id);
    return after;
  });
}

function refusedBy({ status, code, message, errors }: Problem): Following {
  if (status >= 500) return { status: { phase: "Waiting", reason: "Outage", message: abbreviate(message, 500) } };
  return { status: blockedBy(errors.length > 0 ? errors : [{ path: "", code, message }]) };
}

async function look(follower: Follower): Promise<Following> {
  const { engine, tx, cluster, following } = follower;
  const { namespace, name } = cluster.metadata;
  const claim = await readClaim(tx, cluster.metadata);
  if (claim) {
    if (claim.name === following.last?.name) await refreshPlan(follower, { namespace, name: claim.name });
    return { status: { phase: "Changing", change: claim.name } };
  }
  const { planned } = await planSubmission(engine, tx, { namespace, spec: { cluster: name }, caller: ADMIN });
  const { definition, digest, stages } = planned;
  // An edit in Git or in Kubernetes does not pass through the service, so its hosts are indexed here.
  if (definition !== following.definition) await indexHosts(engine, tx, cluster.metadata);
  const last = following.last && { definition, ...following.last };
  const facts = { isEmpty: stages.length === 0, obstacles: obstaclesTo(planned), isPaused: cluster.state.paused };
  const status = whyNoChange({ ...facts, definition, digest, last, operation: await busyWith(follower) }, tx.now());
  if (status?.phase === "Converged")
    return { status, definition, editor: undefined, last: last && { ...last, hasConverged: true } };
  if (status) return { status, definition, last };
  const change = await start(follower);
  return {
    status: { phase: "Changing", change },
    definition,
    editor: undefined,
    last: { name: change, definition, digest },
  };
}

async function busyWith({ engine, tx, cluster: { metadata } }: Follower): Promise<string | undefined> {
  const ids = (await readLaneState(tx, metadata)).holders.map(({ name }) => ({ namespace: metadata.namespace, name }));
  return (await engine.store.heads(operations, ids)).find(({ state }) => isChanging(state))?.metadata.name;
}

/** The admin who set spec.follow gave the right to the service, so it does not lapse with a token. */
function identitiesOf({ cluster, following }: Follower): { actor: Identity; submitter: Identity } {
  const through = `clusters/${formatId(cluster.metadata)}`;
  const actor: Identity = { via: "adminToken", user: "clusterops", through };
  return { actor, submitter: following.editor ? { ...following.editor, through } : actor };
}

async function start(follower: Follower): Promise<string> {
  const { engine, tx, cluster } = follower;
  const { namespace, name } = cluster.metadata;
  const { actor, submitter } = identitiesOf(follower);
  const { metadata } = await createAutomaticChange(engine, tx, {
    namespace,
    metadata: { generateName: `${name.replaceAll(".", "-")}-follow-`, labels: { "clusterops.io/follow": name } },
    spec: { cluster: name },
    caller: { ...ADMIN, identity: submitter },
    actor,
  });
  const entry = { identity: submitter, action: "followDefinition", namespace, resource: `changes/${metadata.name}` };
  tx.afterCommit(() => void audit(engine, { ...entry, outcome: "done" }));
  return metadata.name;
}

/** Plans a change that awaits approval again if its definition has changed, so that nobody approves an outdated plan. */
async function refreshPlan(follower: Follower, id: ResourceId): Promise<void> {
  const { engine, tx, cluster, following } = follower;
  if ((await engine.store.head(changes, id))?.state.reason !== AWAITING_APPROVAL) return;
  const draft = await ChangeDraft.open(engine.store, tx, id);
  if (draft.state.reason !== AWAITING_APPROVAL || draft.stage?.phase !== "Pending") return;
  const { hash } = await readInputs(engine, tx, { cluster, spec: { cluster: cluster.metadata.name } });
  if (hash === draft.state.definition) return;
  checkAgain(draft);
  draft.set({ reason: undefined, message: undefined });
  if (following.editor) draft.set({ submittedBy: identitiesOf(follower).submitter });
  await draft.save(engine);
}
