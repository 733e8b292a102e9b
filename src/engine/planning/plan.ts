import { placeholderFaults } from "../../clusters/checks.ts";
import { type Endpoints, endpointsAt } from "../../clusters/hosts/endpoints.ts";
import { readHostFiles } from "../../clusters/inputs/encrypted.ts";
import { literalVarsFaults, writtenVars } from "../../clusters/inputs/literal-vars.ts";
import { hostSourcesOf, hostsVersionOf } from "../../clusters/inputs/sources.ts";
import { clusters } from "../../clusters/kind.ts";
import type { ResourceId } from "../../model/envelope.ts";
import { canonicalJson, isObject } from "../../model/json.ts";
import { formatBytes, LIMITS } from "../../model/limits.ts";
import { type Fault, labelOf } from "../../model/problem.ts";
import { didYouMean } from "../../model/suggest.ts";
import type { Marks } from "../../platform/secrets/marks.ts";
import type { LaunchFile } from "../../runners/runner.ts";
import { SourceReader } from "../../sources/source-reader.ts";
import { NAMESPACE_FIELD, terms } from "../../store/kind.ts";
import type { Store } from "../../store/store.ts";
import type { Transaction } from "../../store/transaction.ts";
import type { Engine } from "../engine.ts";
import { type OperationSpec, stepsOf } from "../record/spec.ts";
import type { InputVersions, RunTarget } from "../record/state.ts";
import type { ActionContext } from "../steps/action-type.ts";
import type { Review } from "../steps/reviewer.ts";
import { type Scope, unionOf } from "../steps/scope.ts";
import { chooseRunner, withInstaller } from "./choose-runner.ts";
import { digestOf } from "./digest.ts";
import type { FrozenArtifact, InputArtifacts } from "./input-artifacts.ts";
import { resolveInputs, secretNamesOf } from "./inputs.ts";
import { type PlanStep, planStep, specStepFaults } from "./plan-step.ts";
import { type PlannedPod, planPod } from "./pod.ts";
import { reviewPlan } from "./review.ts";

/** A spec with all of its inputs resolved. It can be run only if it has no faults. */
export interface Plan {
  digest: string;
  inputs: InputVersions;
  inventoryCommit?: string;
  runsOn: RunTarget;
  pod: PlannedPod;
  scope: Scope;
  steps: PlanStep[];
  files: LaunchFile[];
  artifacts: FrozenArtifact[];
  shownArtifacts: InputArtifacts["shown"];
  /** The inventory and the variables as they were written, with nothing decrypted. */
  definition: LaunchFile[];
  /** The marks that identify secret values in `definition`. */
  marks: Marks;
  /** Values to mask in the log. */
  secrets: string[];
  needs: string[];
  hosts: string[];
  warnings: string[];
  faults: Fault[];
  /** The machines that its inventory lists. */
  endpoints: Endpoints;
  /** The result of the guard rails. */
  review: Review;
  /** True if the main action converges. */
  converges: boolean;
  /** The spec has its own image, variables or hosts, through which even a check can run anything on a host. */
  bringsOwnInputs: boolean;
  /** Returns evidence from the cluster that a success of this plan at `time` no longer holds. */
  contradictionSince(time: number): Promise<string | undefined>;
}

export async function plan(
  engine: Engine,
  tx: Transaction,
  namespace: string,
  spec: OperationSpec,
  follows?: string,
): Promise<Plan> {
  const clusterId = { namespace, name: spec.cluster };
  const cluster = await tx.read(clusters, clusterId);
  const inputs = await resolveInputs({ engine, tx }, spec, cluster ?? { metadata: clusterId, state: {} }, "required");
  const { store, settings, actions } = engine;
  const given = await readHostFiles(store, spec, inputs.hosts, secretNamesOf(engine, spec));
  const reader = new SourceReader(store, tx, engine.outside);
  const context: ActionContext = { ...given, store, tx, reader, settings, cluster: clusterId, image: inputs.image };
  // A missing cluster is one fault, and not also one for each playbook that then has no inventory.
  if (!cluster) context.inventoryFile = "hosts.yml";

  const secrets = [...given.secrets, ...actions.masking.secrets(spec, given.marks)];
  const steps = await Promise.all(
    stepsOf(spec).map((step, index) =>
      planStep(actions, step, { index, source: inputs.contents[index], secrets }, context),
    ),
  );
  const after = [...(spec.after ?? []), ...(follows ? [follows] : [])];
  const version = hostsVersionOf(store, inputs.hosts, spec);
  const review = await reviewPlan(actions, context, { spec, given, version, planned: steps, after });
  const { files, clashes } = mergeFiles([...given.files, ...given.otherFiles, ...review.files], steps);
  const usualImage = cluster?.state.image ?? settings.defaultImage;
  const need = steps.find(({ needsInstaller }) => needsInstaller)?.needsInstaller;
  const choice = need
    ? withInstaller(engine, spec, [inputs.image, usualImage], need)
    : chooseRunner(engine, spec, inputs.image);
  const pod = await planPod(inputs.environment, choice.runsOn, given.marks);
  files.push(...pod.files);
  const sources = [
    ...hostSourcesOf(inputs.hosts),
    ...inputs.contents,
    ...inputs.environment.variables.map(({ source }) => source),
  ];
  const identities = steps.map((step) => step.identity);
  return {
    digest: digestOf((text) => store.hash(text), spec, inputs.versions, identities),
    inputs: inputs.versions,
    inventoryCommit: inputs.hosts.commit,
    runsOn: choice.runsOn,
    pod,
    scope: unionOf(steps.map((step) => step.scope)),
    steps,
    files,
    artifacts: inputs.artifacts.files,
    shownArtifacts: inputs.artifacts.shown,
    definition: given.definition,
    marks: given.marks,
    secrets: [...new Set([...secrets, ...pod.secrets, ...steps.flatMap((step) => step.secrets)])],
    needs: [
      ...new Set([
        ...sources.flatMap((source) => source?.neededBy ?? []),
        ...steps.flatMap((step) => step.needs ?? []),
        ...inputs.artifacts.needs,
      ]),
    ],
    hosts: given.hosts,
    warnings: [...new Set([...steps, given, choice, inputs.artifacts, pod].flatMap((part) => part.warnings))],
    endpoints: endpointsAt(version, given.inventory),
    review,
    converges: steps.some(({ stage, converges }) => stage === "main" && converges),
    bringsOwnInputs: hasOwnInputs(spec, usualImage) || steps.some((step) => step.bringsOwnInputs),
    contradictionSince: async (time) => (await review.contradictionSince(time)) ?? contradictionAmong(steps),
    faults: [
      ...(cluster ? [] : [await missingCluster(engine, clusterId)]),
      ...(cluster?.metadata.deletionTimestamp ? [{ path: "spec.cluster", message: "is being deleted." }] : []),
      ...(cluster || spec.image ? choice.faults : []),
      ...inputs.faults,
      ...given.faults,
      ...pod.faults,
      ...placeholderFaults(writtenVars(spec), "spec.vars"),
      ...literalVarsFaults(spec),
      ...stepsOf(spec).flatMap((step) => specStepFaults(actions, step)),
      ...steps.flatMap(({ path, faults }) =>
        faults.flatMap(({ field, needsCluster, ...fault }) =>
          cluster || !needsCluster ? { path: `${path}.${field}`, ...fault } : [],
        ),
      ),
      ...review.faults,
      ...clashes,
      ...sizeFaults(files, steps),
    ],
  };
}

/** Hashes what a plan does, apart from its cluster's own inventory, variables and keys. */
export function workOf(store: Store, { steps, inputs }: Plan): string {
  const identities = steps.map(({ identity }) => (isObject(identity) ? { ...identity, hosts: undefined } : identity));
  return store.hash(canonicalJson([identities, inputs.hooks]));
}

function hasOwnInputs(spec: OperationSpec, usualImage: string | undefined): boolean {
  const { image = usualImage, vars = {}, hostsConfRef, varsConfRef, varsFrom } = spec;
  return (
    image !== usualImage || Object.keys(vars).length > 0 || (hostsConfRef ?? varsConfRef ?? varsFrom) !== undefined
  );
}

/** Asks only the last step of each scope, since that step decides the final state. */
async function contradictionAmong(steps: PlanStep[]): Promise<string | undefined> {
  const ordinary = steps.filter(({ stage }) => stage !== "failureHook");
  const last = new Map(ordinary.map((step) => [String(step.scope), step]));
  return (await Promise.all([...last.values()].map(async (step) => step.findContradiction?.()))).find(Boolean);
}

/** All files are written before the first step, so two steps cannot use one name for different contents. */
function mergeFiles(given: LaunchFile[], steps: PlanStep[]): { files: LaunchFile[]; clashes: Fault[] } {
  const files = new Map(given.map((file) => [`${file.folder}/${file.name}`, file]));
  const clashes: Fault[] = [];
  const builtin = new Set(
    steps
      .filter((step) => !step.pinned?.git && !step.files.some(({ name }) => name === step.title))
      .map((step) => step.title),
  );
  for (const step of steps) {
    for (const file of step.files) {
      const place = `${file.folder}/${file.name}`;
      const hidesBuiltin = file.folder === "installer" && builtin.has(file.name);
      if (hidesBuiltin || (files.get(place) ?? file).text !== file.text) {
        const message = `"${file.name}" also names another step's action, with other contents. Rename one.`;
        clashes.push({ path: `${step.path}.action`, message });
      }
      files.set(place, file);
    }
  }
  return { files: [...files.values()], clashes };
}

function sizeFaults(files: LaunchFile[], steps: PlanStep[]): Fault[] {
  const fetched = files.reduce(
    (sum, file) => sum + (file.isRequirement ? Buffer.byteLength(file.text, "base64") : 0),
    0,
  );
  if (fetched > LIMITS.requirementBytes) {
    const limit = formatBytes(LIMITS.requirementBytes);
    return [
      { path: "spec", message: `needs ${formatBytes(fetched)} of roles and collections. The limit is ${limit}.` },
    ];
  }
  const texts = [...files.map((file) => (file.isRequirement ? "" : file.text)), ...steps.map((step) => step.script)];
  const bytes = texts.reduce((total, text) => total + Buffer.byteLength(text), 0);
  if (bytes <= LIMITS.inputBytes) return [];
  const message = `needs ${formatBytes(bytes)} of inventory, variables and hooks. The limit is ${formatBytes(LIMITS.inputBytes)}.`;
  return [{ path: "spec", message }];
}

export async function missingCluster(engine: Engine, id: ResourceId): Promise<Fault> {
  const known = await engine.store.indexed(clusters, terms.field(NAMESPACE_FIELD, id.namespace), 1000);
  const near = didYouMean(
    id.name,
    known.map(({ name }) => name),
  );
  const missing = labelOf(clusters.kind, id);
  return { path: "spec.cluster", message: `There is no ${missing}.${near}`, missing };
}
