import { expect, test } from "vitest";
import type { Member } from "../../../../src/fleet/changes/planner/model.ts";
import { Dice, FUZZ_TIMES } from "../../../support/dice.ts";
import { expectSound, planOf } from "./expect-sound.ts";
import { type Inputs, inputsOf, OLDER, OWN, type Situation } from "./situation.ts";

const numbered = (letter: string, count: number, from = 1) =>
  Array.from({ length: count }, (_, at) => `${letter}${from + at}`);

function shuffled(dice: Dice, hosts: string[]) {
  const left = [...hosts];
  return hosts.flatMap(() => left.splice(dice.below(left.length), 1));
}

/** A group as it is, and as the inventory has it. */
function groupOf(dice: Dice, letter: string, sizes: number[]) {
  const is = numbered(letter, dice.pick(sizes));
  if (dice.chance(35)) return { is, wants: dice.chance(15) ? shuffled(dice, is) : is };
  if (is.length > 2 && dice.chance(25)) return { is, wants: is.slice(0, -2) };
  const size = dice.pick(sizes);
  const kept = is.filter(() => dice.chance(65)).slice(0, size);
  const wants = [...kept, ...numbered(letter, size - kept.length, 7)];
  return { is, wants: dice.chance(30) ? shuffled(dice, wants) : wants };
}

/** Any cluster that keeps the skew policy: level, half-way through a hop, or upgraded unevenly by hand. */
function situationOf(dice: Dice): Situation {
  const core = dice.chance(70)
    ? [groupOf(dice, "c", [1, 3, 3, 5])]
    : [groupOf(dice, "p", [1, 2, 3]), groupOf(dice, "e", [1, 3, 5])];
  const groups = [...core, groupOf(dice, "w", [0, 1, 3, 6])];
  const [is, wants] = [groups.flatMap((group) => group.is), groups.flatMap((group) => group.wants)];
  const minor = dice.pick([30, 31, 32, 32, 33]);
  const versionIn = (each: number) => `1.${each}.${dice.below(4)}`;
  const [at, next] = [versionIn(minor), versionIn(minor + 1)];
  const shape = dice.pick(["level", "level", "half-way", "uneven"]);
  const down = dice.chance(30) ? dice.pick([is[0], dice.pick(is)]) : undefined;
  const stateOf = (host: string): Partial<Member> => {
    const isLeaving = !wants.includes(host);
    const state: Partial<Member> = { isAlive: host !== down && !(isLeaving && dice.chance(20)) };
    if (dice.chance(8)) state.variables = "older";
    if (host.startsWith("e")) return state;
    const isWorker = host.startsWith("w");
    if (shape === "uneven") state.version = versionIn(isWorker ? Math.max(30, minor - dice.below(3)) : minor);
    if (shape === "half-way" && !isWorker) state.version = dice.pick([at, next]);
    if (shape !== "level" && dice.chance(15))
      state.interruptedAt = isWorker ? (state.version ?? at) : dice.pick([next, state.version ?? at]);
    return { ...state, isCordoned: dice.chance(state.interruptedAt ? 80 : 5) };
  };
  const goal = Math.min(34, minor + dice.pick([0, 1, 1, 2, 3]));
  return {
    is: dice.chance(3) ? undefined : is.join(" "),
    wants: wants.join(" "),
    at,
    to: dice.pick([undefined, `1.${goal}`, `1.${goal}.3`, `1.${goal}.3`]),
    via: dice.chance(25) ? dice.some(3, () => versionIn(30 + dice.below(goal - 29))) : undefined,
    hosts: Object.fromEntries(is.map((host) => [host, stateOf(host)])),
    cluster: {
      isStale: dice.chance(8),
      release: dice.pick([undefined, "2.27.0", "2.28.0", "2.30.0"]),
      ...(dice.chance(10) && { first: {} }),
      ...(dice.chance(10) && { strangers: [{ node: "stranger", version: at, isControlPlane: dice.chance(30) }] }),
    },
    groups: { gpu: wants.filter(() => dice.chance(40)) },
    batchSize: dice.pick([undefined, 2, "50%", "100%", { gpu: 1, all: 3 }]),
    renewCertificates: dice.chance(10),
    offers: dice.chance(85) ? [OWN, ...OLDER] : [OWN],
  };
}

/** The preflight stops a change whose cluster has no control plane or no quorum. A removal must not wait for that. */
function isJudged({ cluster, definition }: Inputs) {
  const { members = [] } = cluster ?? {};
  const etcd = members.filter(({ isEtcd }) => isEtcd);
  const hasApi = members.some(({ isControlPlane, isAlive }) => isControlPlane && isAlive);
  const down = etcd.filter(({ isAlive }) => !isAlive);
  const removesDead = down.some(({ host }) => !definition.etcd.includes(host));
  return !cluster || (hasApi && (down.length * 2 < etcd.length || removesDead));
}

test("any plan is safe at every moment, ends at the definition, and has its rest as the plan after each stage", () => {
  const dice = new Dice("planner");
  const seen = new Map<string, number>();
  for (let round = 0; round < 300 * FUZZ_TIMES; round++) {
    const situation = situationOf(dice);
    const inputs = inputsOf(situation);
    const given = structuredClone(inputs);
    const plan = planOf(inputs);
    const outcomes = plan.fault
      ? [plan.fault.code ?? ""]
      : ["planned", ...plan.stages.map(({ type, run }) => run?.playbook ?? type)];
    for (const outcome of new Set(outcomes)) seen.set(outcome, (seen.get(outcome) ?? 0) + 1);
    try {
      if (round % 20 === 0) expect(inputs).toEqual(given);
      if (!plan.fault && isJudged(inputs)) expectSound(inputs, plan);
    } catch (error) {
      throw new Error(`${(error as Error).message}\nin ${JSON.stringify(situation)}`, { cause: error });
    }
  }
  // A planner that refused everything would break no rule.
  expect(seen.get("planned")).toBeGreaterThan(175 * FUZZ_TIMES);
  for (const outcome of [
    "cluster.yml",
    "scale.yml",
    "upgrade-cluster.yml",
    "remove-node.yml",
    "RenewCertificates",
    "EtcdQuorumLost",
    "VersionSkew",
  ])
    expect(seen.get(outcome), outcome).toBeGreaterThan(2);
});

test("the planner ends with a plan or a refusal, whatever it is told", () => {
  const dice = new Dice("planner, on nonsense");
  const version = () =>
    dice.pick([undefined, "1.32", "2.10.0", ...numbered("1.3", 5, 0).map((minor) => `${minor}.${dice.below(13)}`)]);
  for (let round = 0; round < 300 * FUZZ_TIMES; round++) {
    const situation = situationOf(dice);
    for (const host of Object.values(situation.hosts ?? {})) {
      const running = version();
      if (dice.chance(30)) Object.assign(host, { version: running, interruptedAt: dice.pick([running, version()]) });
      if (dice.chance(20)) host.isAlive = false;
    }
    const offers = dice.pick([
      [],
      [{ versionPrefix: "" as const }],
      [{ versionPrefix: "" as const, isUnread: true }],
      OLDER,
      [OWN, ...OLDER],
    ]);
    const { stages, fault } = planOf(
      inputsOf({ ...situation, offers, to: dice.pick(["1.34.3", version()]), restores: dice.chance(5) }),
    );
    expect(stages.length).toBeLessThan(fault ? 1 : 300);
  }
});
