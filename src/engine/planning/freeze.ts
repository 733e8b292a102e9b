import { markOf } from "../../clusters/hosts/host-index.ts";
import { SECRET_NAMES } from "../../clusters/inputs/diff.ts";
import type { Store } from "../../store/store.ts";
import { retainText } from "../../store/texts.ts";
import type { Transaction } from "../../store/transaction.ts";
import type { Engine } from "../engine.ts";
import type { OperationSpec } from "../record/spec.ts";
import type { Frozen } from "../record/state.ts";
import type { Machine, StoredPlan } from "./frozen-plan.ts";
import type { Plan } from "./plan.ts";

/** Stores the plan's texts, except those already `held`. Returns every text that the operation now holds. */
export async function freeze(
  engine: Engine,
  tx: Transaction,
  { plan, spec, held = [] }: { plan: Plan; spec: OperationSpec; held?: string[] },
): Promise<{ frozen: Frozen; texts: string[] }> {
  const { store } = engine;
  const hashes = new Map<string, string>();
  const keep = (text: string): string => {
    const hash = hashes.get(text) ?? store.hash(text);
    hashes.set(text, hash);
    return hash;
  };
  const { names } = plan.marks;
  const marked = names.size > 0 ? [{ name: SECRET_NAMES, text: JSON.stringify([...names]) }] : [];
  const stored: StoredPlan = {
    steps: plan.steps.map(({ stage, script }) => ({ stage, script })),
    files: plan.files.map((file) => ({ ...file, text: keep(file.text) })),
    definition: Object.fromEntries([...plan.definition, ...marked].map(({ name, text }) => [name, keep(text)])),
    secrets: keep(JSON.stringify(plan.secrets)),
    resources: spec.resources,
    artifacts: plan.artifacts.length > 0 ? plan.artifacts : undefined,
    pod: plan.pod.frozen,
  };
  const { digest, inputs, inventoryCommit, runsOn } = plan;
  const effects = plan.review.effects.length > 0 ? plan.review.effects : undefined;
  const used = machinesOf(store, plan);
  const machines = used.length > 0 ? keep(JSON.stringify(used)) : undefined;
  const commits = commitsOf(plan);
  const requirements = requirementsOf(plan);
  const frozen = {
    digest,
    plan: keep(JSON.stringify(stored)),
    inputs,
    inventoryCommit,
    effects,
    commits,
    requirements,
    machines,
    ...runsOn,
  };
  const added = [...hashes].filter(([, hash]) => !held.includes(hash));
  await Promise.all(added.map(([text, hash]) => retainText(store, tx, hash, text)));
  return { frozen, texts: [...held, ...added.map(([, hash]) => hash)] };
}

/** A script or a playbook may reach any host of its inventory, since a task can delegate past a limit. */
function machinesOf(store: Store, { steps, endpoints }: Plan): Machine[] {
  const onHosts = steps.filter(({ scope }) => scope === "cluster");
  const named = onHosts.every(({ hosts }) => hosts) ? new Set(onHosts.flatMap(({ hosts = [] }) => hosts)) : undefined;
  return [...endpoints].flatMap(([key, { pinnedAs, hosts }]) => {
    const host = hosts.find((name) => named?.has(name) ?? true);
    return host === undefined ? [] : { mark: markOf(store, key), endpoint: pinnedAs, host };
  });
}

function requirementsOf({ steps }: Plan): Frozen["requirements"] {
  const found = steps.flatMap(({ requirements }, index) => (requirements ? [[index, requirements]] : []));
  return found.length > 0 ? Object.fromEntries(found) : undefined;
}

function commitsOf({ steps }: Plan): Frozen["commits"] {
  const pinned = steps.flatMap((step, index) =>
    step.pinned?.git?.revision ? [[index, step.pinned.git.revision]] : [],
  );
  return pinned.length > 0 ? Object.fromEntries(pinned) : undefined;
}
