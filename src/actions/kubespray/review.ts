import type { ClusterContext } from "../../clusters/context.ts";
import { readHealth, readObservation } from "../../clusters/health/observed.ts";
import { endpointsAt } from "../../clusters/hosts/endpoints.ts";
import { membersOf } from "../../clusters/inventory/kubespray.ts";
import { variablesIn } from "../../clusters/inventory/kubespray-variables.ts";
import type { ResolvedInventory } from "../../clusters/inventory/resolve.ts";
import type { Review, ReviewedOperation, ReviewedStep, Reviewer, SecondReview } from "../../engine/steps/reviewer.ts";
import { asWarnings, type Finding } from "../../model/findings.ts";
import { Recent } from "../../model/recent.ts";
import { splitWords } from "../../model/shell-words.ts";
import { lifecycleOf } from "../../platform/kubespray/playbooks.ts";
import { plainVersion } from "../../platform/kubespray/versions.ts";
import { installerInFolder, type PlaybookDetails } from "../ansible/installers/installer.ts";
import { installerInImage } from "../ansible/installers/known.ts";
import { duplicateAddresses, sharedHosts } from "./addresses.ts";
import { applicationOf, fingerprintsOf } from "./applied.ts";
import { contradictionOf } from "./contradiction.ts";
import { impactOf } from "./impact.ts";
import {
  afterEffects,
  asObserved,
  type Effect,
  type Installation,
  type Installed,
  layoutOf,
  readInstallation,
} from "./installed.ts";
import {
  type GuardedStep,
  installerCheckFiles,
  offerFindings,
  type VersionCheck,
  versionCheckOf,
} from "./installer.ts";
import { inventoryFindings } from "./inventory.ts";
import { effectsOf, isGuess, kubesprayFindings } from "./playbook-rules.ts";
import { type LifecycleRun, type PlaybookRun, readPlaybookRuns } from "./playbook-run.ts";
import { unquotedValues, unquotedVersion } from "./quoting.ts";
import { targetsOf } from "./version.ts";

/** An operation, as the rules read it. */
interface Subject extends Omit<ReviewedOperation, "steps"> {
  steps: GuardedStep[];
}

/** Finds mistakes that could harm a cluster's hosts. Every action type that gets the inventory uses this reviewer. */
export const guardRails: Reviewer = {
  review(context, operation) {
    const subject = subjectOf(operation, ({ details }) => (details ?? {}) as PlaybookDetails);
    return review(context, subject);
  },
  reviewsAgain: (actionNames) => actionNames.some(lifecycleOf),
  async reviewAgain(context, operation, how) {
    const { image, installerDir } = how;
    const installer = await (image
      ? installerInImage(context.store, context.cluster.namespace, image)
      : installerInFolder(installerDir));
    const subject = subjectOf(operation, ({ action }) => (action.git ? {} : { installer }));
    return reviewAgain(context, subject, how);
  },
};

function subjectOf(operation: ReviewedOperation, detailsOf: (step: ReviewedStep) => PlaybookDetails): Subject {
  const steps = operation.steps.map((step) => {
    const { actionType, action = "", actionSource = "builtin", extraArgs } = step.action;
    const isOwnCode = actionType === "shell" || actionSource !== "builtin";
    return { ...step, ...detailsOf(step), actionType, action, words: splitWords(extraArgs), isOwnCode };
  });
  return { ...operation, steps };
}

/** Cached, since a large inventory seldom changes and takes longer to scan than the rest of a submission. */
const examined = new Recent<{ inTexts: Finding[]; hasMisreadVersion: boolean }>(32);

async function review(context: ClusterContext, subject: Subject): Promise<Review> {
  const { steps, version, given } = subject;
  const { inventory } = given;
  const runs = runsOf(subject);
  const reach = steps.map(({ hosts }, step) => runs.find((run) => run.step === step)?.hosts ?? hosts);
  const endpoints = endpointsAt(version, inventory);
  const { inTexts, hasMisreadVersion } = examined.get(version, () => {
    const unquoted = unquotedValues(given.definition);
    return {
      inTexts: [...duplicateAddresses(endpoints), ...unquoted.map(({ finding }) => finding)],
      hasMisreadVersion: unquoted.some(({ variable }) => variable === "kube_version"),
    };
  });
  const changing = runs.filter(isLifecycle);
  const reached = changing.length > 0 ? changing.map((run) => run.hosts ?? inventory.hosts) : reach;
  const shared = await sharedHosts(context, endpoints, new Set(reached.flatMap((hosts) => hosts ?? [])));
  const onCluster = await reviewOnCluster(context, subject, changing);
  // Other steps get only warnings: a script may ignore the inventory, and a host check is how one diagnoses it.
  const actsOnHosts = steps.some(({ actionType }) => actionType === "playbook" || actionType === "ssh");
  const offers = changing.flatMap(offerFindings);
  const findings = [
    ...runs.flatMap((run) => run.findings),
    ...offers.flatMap(({ isFinal, ...finding }) => (isFinal ? [] : finding)),
    ...onCluster.findings,
    ...changing.flatMap(inventoryFindings),
    ...(hasMisreadVersion ? [] : changing.flatMap((run) => unquotedVersion(kubeVersionOf(run.inventory), run.path))),
    ...(actsOnHosts ? inTexts : asWarnings(inTexts)),
    ...(changing.length > 0 ? shared : asWarnings(shared)),
  ];
  return {
    effects: onCluster.effects,
    files: installerCheckFiles(steps, onCluster.versionChecks, subject.acknowledged),
    findings: withoutRepeats(findings),
    faults: offers.flatMap(({ isFinal, path, message }) => (isFinal ? { path, message } : [])),
    steps: reach.map((hosts, step) => ({
      hosts,
      shown: Object.assign({}, ...changing.filter((run) => run.step === step).map(impactOf)),
    })),
    async contradictionSince(time) {
      const { tx, cluster } = context;
      const [observation, health] = await Promise.all([readObservation(tx, cluster), readHealth(tx, cluster)]);
      const probe = health && Date.parse(health.time) > time ? health : undefined;
      const last = changing.findLast(({ step }) => steps[step]?.stage !== "failureHook");
      return last && contradictionOf(last, { observation, probe });
    },
  };
}

/** Repeats the checks that depend on the cluster and the fleet, which can change while an operation waits. */
async function reviewAgain(
  context: ClusterContext,
  subject: Subject,
  { isNext, passed }: SecondReview,
): Promise<Finding[]> {
  const runs = runsOf(subject)
    .filter(isLifecycle)
    .filter(({ step }) => !passed.includes(step));
  const reached = new Set(runs.flatMap((run) => run.hosts ?? subject.given.inventory.hosts));
  const [{ findings }, shared] = await Promise.all([
    reviewOnCluster(context, subject, runs, isNext),
    sharedHosts(context, endpointsAt(subject.version, subject.given.inventory), reached),
  ]);
  return withoutRepeats([...findings, ...shared]);
}

function isLifecycle(run: PlaybookRun): run is LifecycleRun {
  return run.lifecycle !== undefined;
}

function runsOf({ steps, given: { inventory, openedInventory: opened } }: Subject): PlaybookRun[] {
  return steps.flatMap(({ actionType, path, action, words, installer }, step) => {
    if (actionType !== "playbook") return [];
    const followsOwnCode = steps.slice(0, step).some(({ isOwnCode }) => isOwnCode);
    return readPlaybookRuns({ step, path, action, words, installer, followsOwnCode }, { inventory, opened });
  });
}

function kubeVersionOf(inventory: ResolvedInventory): unknown {
  const [host = inventory.hosts[0] ?? ""] = membersOf(inventory, "kube_control_plane");
  return variablesIn(inventory)(host, "kube_version");
}

async function reviewOnCluster(
  { store, tx, cluster }: ClusterContext,
  subject: Subject,
  runs: LifecycleRun[],
  isNext = false,
): Promise<{ findings: Finding[]; effects: Effect[]; versionChecks: VersionCheck[] }> {
  if (subject.given.inventory.hosts.length === 0) return { findings: [], effects: [], versionChecks: [] };
  const [{ installed, pending: unfinished }, observation] = await Promise.all([
    readInstallation(tx, cluster),
    runs.length > 0 ? readObservation(tx, cluster) : undefined,
  ]);
  const pending = isNext ? [] : unfinished;
  const layout = layoutOf(subject.given.ownInventory, plainVersion(kubeVersionOf(subject.given.ownInventory)));
  const assumed: Installed = { ...layout, isAssumed: true };
  const present = observation ? asObserved(installed ?? assumed, observation) : installed;
  const starts = runs.length > 0 ? await possibleStarts({ installed: present, pending }, subject) : [];
  const cordoned = observation?.nodes?.flatMap((node) => (node.cordoned ? (node.host ?? []) : [])) ?? [];
  const byRun = runs.map((run) => {
    const variables = fingerprintsOf(store, { inventory: subject.given.openedInventory, version: subject.version });
    return effectsOf(run).map((effect) => ({ ...effect, application: applicationOf(run, variables, cordoned) }));
  });
  const reviewed = runs.map((run, index) => {
    // A failure hook may follow any step, so it cannot rely on an earlier step's effects.
    const earlier = subject.steps[run.step]?.stage === "failureHook" ? [] : byRun.slice(0, index).flat();
    const states = starts.map((start) => afterEffects(start ?? assumed, earlier) ?? assumed);
    const nodes = pending.length + earlier.length === 0 ? (observation?.nodes ?? []) : [];
    const certain = states.length === 1 ? states.find((state) => !isGuess(state)) : undefined;
    return {
      findings: states.flatMap((state) => kubesprayFindings(run, state, nodes)),
      check: { step: run.step, playbook: run.playbook, version: versionCheckOf(run, certain) },
    };
  });
  return {
    findings: reviewed.flatMap(({ findings }) => findings),
    effects: [...(installed ? [] : assumptionOf(subject, assumed, runs)), ...byRun.flat()],
    versionChecks: reviewed.map(({ check }) => check),
  };
}

/** A cluster that was installed elsewhere is assumed to match its definition at its first successful operation. */
function assumptionOf({ steps }: Subject, { controlPlanes, etcd, version }: Installed, runs: LifecycleRun[]): Effect[] {
  if (controlPlanes.length === 0 && version === undefined) return [];
  // An upgrade's target version says nothing about the version that it starts from.
  const isTarget = runs.some(
    (run) =>
      run.lifecycle === "upgrade-cluster.yml" && [...targetsOf(run).values()].some((to) => to.version === version),
  );
  const layout = { controlPlanes, etcd, version: isTarget ? undefined : version };
  return [{ step: steps.findIndex(({ stage }) => stage === "main"), kind: "assume", layout }];
}

/** Returns the states to review: after all operations ahead in the lane, and after only this one's dependencies. */
async function possibleStarts(
  { installed, pending }: Installation,
  subject: Subject,
): Promise<(Installed | undefined)[]> {
  if (pending.length === 0) return [installed];
  const dependencies = await subject.dependencies();
  const certain = pending.filter(({ operation }) => dependencies.has(operation));
  return (certain.length === pending.length ? [pending] : [pending, certain]).map((passed) =>
    passed.reduce((before, { operation, effects }) => afterEffects(before, effects, operation), installed),
  );
}

function withoutRepeats(findings: Finding[]): Finding[] {
  const byText = new Map<string, Finding>();
  for (const finding of findings) {
    const text = `${finding.path} ${finding.message}`;
    if (byText.get(text)?.severity !== "danger") byText.set(text, finding);
  }
  return [...byText.values()];
}
