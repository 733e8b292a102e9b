import type { ClusterContext } from "../actions/action-type.ts";
import { readHealth } from "../clusters/health/probe.ts";
import type { ResolvedInventory } from "../clusters/inventory/resolve.ts";
import { Recent } from "../resources/recent.ts";
import { duplicateAddresses, type Endpoints, endpointsOf } from "./endpoints.ts";
import { asWarnings, type Finding } from "./finding.ts";
import { afterEffects, type Effect, type Installation, type Installed, readInstallation } from "./installed.ts";
import { CHANGING_PLAYBOOKS, effectsOf, kubesprayFindings } from "./kubespray.ts";
import { kubeVersionOf, layoutOf, plainVersion } from "./layout.ts";
import { type PlaybookRun, readPlaybookRun } from "./playbook-run.ts";
import { unquotedValues, unquotedVersion } from "./quoting.ts";
import { sharedHosts } from "./shared-hosts.ts";

export interface ReviewedStep {
  stage: string;
  path: string;
  actionType: string;
  action: string;
  words: string[];
  /** Set by an action type that knows them. */
  hosts?: string[];
}

/** An operation, as the guard rails need to know it. */
export interface Subject {
  steps: ReviewedStep[];
  inventory: ResolvedInventory;
  /** The same without the operation's variables. */
  ownInventory: ResolvedInventory;
  /** The inventory and the variables, as Ansible gets them. */
  files: { name: string; text: string }[];
  /** Changes whenever those do. */
  version: string;
  /** The operations that must succeed before it starts. */
  dependencies(): Promise<ReadonlySet<string>>;
}

export interface Review {
  findings: Finding[];
  /** The hosts that each step reaches, where that is known. */
  reach: (string[] | undefined)[];
  effects: Effect[];
  endpoints: Endpoints;
}

/** A large inventory seldom changes, and takes longer to look through than the rest of a submission. */
const examined = new Recent<{ endpoints: Endpoints; findings: Finding[] }>(32);

export async function review(context: ClusterContext, subject: Subject): Promise<Review> {
  const { steps, inventory, files } = subject;
  const runs = steps.map((step) => (step.actionType === "playbook" ? readPlaybookRun(step, inventory) : undefined));
  const reach = steps.map((step, index) => runs[index]?.hosts ?? step.hosts);
  const { endpoints, findings: inTexts } = examined.get(subject.version, () => {
    const found = endpointsOf(inventory);
    return { endpoints: found, findings: [...duplicateAddresses(found), ...unquotedValues(files)] };
  });
  const changing = runs.filter((run): run is PlaybookRun => CHANGING_PLAYBOOKS.includes(run?.playbook ?? ""));
  const reached = changing.length > 0 ? changing.map((run) => run.hosts ?? inventory.hosts) : reach;
  const shared = await sharedHosts(context, endpoints, new Set(reached.flatMap((hosts) => hosts ?? [])));
  const onCluster = await reviewOnCluster(context, subject, runs);
  // A script may never look at the inventory, and a host check is how one finds out what is wrong with it.
  const actsOnHosts = steps.some(({ actionType }) => actionType === "playbook" || actionType === "ssh");
  const hasMisreadVersion = inTexts.some(({ message }) => message.includes("kube_version"));
  const findings = [
    ...runs.flatMap((run) => run?.findings ?? []),
    ...onCluster.findings,
    ...(hasMisreadVersion ? [] : changing.flatMap((run) => unquotedVersion(kubeVersionOf(run.inventory), run.path))),
    ...(actsOnHosts ? inTexts : asWarnings(inTexts)),
    ...(changing.length > 0 ? shared : asWarnings(shared)),
  ];
  return { findings: withoutRepeats(findings), reach, effects: onCluster.effects, endpoints };
}

async function reviewOnCluster(
  { tx, cluster }: ClusterContext,
  subject: Subject,
  runs: (PlaybookRun | undefined)[],
): Promise<Pick<Review, "findings" | "effects">> {
  if (subject.inventory.hosts.length === 0) return { findings: [], effects: [] };
  const installation = await readInstallation(tx, cluster);
  const layout = layoutOf(subject.ownInventory);
  const assumed: Installed = { ...layout, isAssumed: true };
  const byStep = runs.map((run, index) => (run ? effectsOf(run, index) : []));
  const isGuarded = runs.some((run) => CHANGING_PLAYBOOKS.includes(run?.playbook ?? ""));
  const health = isGuarded ? await readHealth(tx, cluster) : undefined;
  const effects = [...installation.pending.flatMap((entry) => entry.effects), ...byStep.flat()];
  const stillHolds = health?.reachable && !effects.some(({ kind }) => kind === "reset");
  const observedVersion = stillHolds ? plainVersion(health.version ?? "") : undefined;
  const findings = (isGuarded ? await possibleStarts(installation, subject) : []).flatMap((start) =>
    runs.flatMap((run, index) => {
      // A failure hook may follow any step, so it can count on none.
      const earlier = subject.steps[index]?.stage === "failureHook" ? [] : byStep.slice(0, index).flat();
      const installed = afterEffects(start ?? assumed, earlier) ?? assumed;
      return run ? kubesprayFindings(run, { installed, observedVersion }) : [];
    }),
  );
  const isNews = !installation.installed && (layout.controlPlanes.length > 0 || layout.version !== undefined);
  const step = subject.steps.findIndex(({ stage }) => stage === "main");
  return { findings, effects: [...(isNews ? [{ step, kind: "assume", layout } as const] : []), ...byStep.flat()] };
}

/** Of the operations ahead in the lane, all may succeed, or only those that this one depends on. */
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
