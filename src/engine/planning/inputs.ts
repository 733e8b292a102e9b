import { type Freshness, refreshGitInventory } from "../../clusters/git/refresh.ts";
import { withTag } from "../../clusters/image.ts";
import {
  type ClusterHead,
  followReference,
  type HostInputs,
  type Input,
  noHostInputs,
  resolveHostInputs,
} from "../../clusters/inputs/sources.ts";
import { type Environment, resolveEnvironment } from "../../clusters/pod/environment.ts";
import type { Fault } from "../../model/problem.ts";
import type { OutsideSources } from "../../sources/reference.ts";
import { SourceReader } from "../../sources/source-reader.ts";
import type { Transaction } from "../../store/transaction.ts";
import type { Engine } from "../engine.ts";
import { actionsOf, type OperationSpec, type SpecStep, stepsOf } from "../record/spec.ts";
import type { InputVersions } from "../record/state.ts";
import type { Action } from "../steps/action.ts";
import type { ActionType } from "../steps/action-type.ts";
import { type ActionCatalog, isOnlyPrograms, typeOf, typesAmong } from "../steps/catalog.ts";
import { type InputArtifacts, resolveInputArtifacts } from "./input-artifacts.ts";

/** What an operation takes from outside its spec, as it is now. */
export interface Inputs {
  hosts: HostInputs;
  /** For each step, the action's content if it comes from a ConfigMap. */
  contents: (Input | undefined)[];
  artifacts: InputArtifacts;
  image?: string;
  environment: Environment;
  versions: InputVersions;
  faults: Fault[];
}

export async function resolveInputs(
  { engine, tx, outside = engine.outside }: { engine: Engine; tx: Transaction; outside?: OutsideSources },
  spec: OperationSpec,
  cluster: ClusterHead,
  freshness: Freshness = "ifReachable",
): Promise<Inputs> {
  const { store, actions, settings } = engine;
  const context = { store, tx, reader: new SourceReader(store, tx, outside), cluster: cluster.metadata };
  const faults: Fault[] = [];
  const contentOf = async ({ action, path }: SpecStep): Promise<Input | undefined> => {
    const { actionSource, actionSourceRef: reference, action: key = "" } = action;
    if (actionSource !== "configmap" || !reference) return undefined;
    return followReference(
      { ...context, faults },
      { kind: "ConfigMap", reference, key, path: `${path}.actionSourceRef` },
    );
  };
  const ignoresHosts = typesAmong(actions, actionsOf(spec)).every((type) => type.ignoresHosts);
  if (!ignoresHosts) faults.push(...(await refreshGitInventory({ ...context, settings }, cluster, freshness)));
  const [hosts, contents, ofTypes, installer, artifacts, environment] = await Promise.all([
    ignoresHosts ? noHostInputs(cluster) : resolveHostInputs(context, spec, cluster),
    Promise.all(stepsOf(spec).map(contentOf)),
    askTypes(actions, spec, (type, own) => type.versionsOf?.(own, context)),
    installerVersionOf(engine, tx, spec),
    resolveInputArtifacts(store, tx, cluster.metadata.namespace, spec.artifacts),
    resolveEnvironment(context, cluster),
  ]);
  const named =
    spec.image ?? (isOnlyPrograms(actions, spec) ? undefined : (cluster.state.image ?? settings.defaultImage));
  const image = named && withTag(named, settings.defaultImageTag);
  const ofContents = contents.flatMap((content) => content?.version ?? []);
  const hooks = ofContents.length > 0 ? store.hash(ofContents.join()) : undefined;
  const versions: InputVersions = Object.assign({ ...hosts.versions, hooks, image }, ...ofTypes, { installer });
  if (artifacts.version) versions.artifacts = artifacts.version;
  if (environment.version) versions.environment = environment.version;
  const all = [...hosts.faults, ...faults, ...artifacts.faults, ...environment.faults];
  return { hosts, contents, artifacts, image, environment, versions, faults: all };
}

/** Calls `ask` for each action type in the spec, with the actions of that type. */
function askTypes<Answer>(
  catalog: ActionCatalog,
  spec: OperationSpec,
  ask: (type: ActionType, own: Action[]) => Promise<Answer> | undefined,
): Promise<Answer[]> {
  const actions = actionsOf(spec);
  const ownOf = (type: ActionType): Action[] => actions.filter((action) => typeOf(catalog, action) === type);
  return Promise.all(typesAmong(catalog, actions).flatMap((type) => ask(type, ownOf(type)) ?? []));
}

/** The version of what the spec uses of the local runner's --installer-dir. */
export async function installerVersionOf(
  { actions, settings }: Engine,
  tx: Transaction,
  spec: OperationSpec,
): Promise<string | undefined> {
  const versions = await askTypes(actions, spec, (type, own) => type.installerVersionOf?.(own, settings, tx));
  return versions.filter(Boolean).join() || undefined;
}

/** Returns the spec's secretVars, and variables that its secrets refer to, as in `password: "{{ other }}"`. */
export function secretNamesOf({ actions }: Engine, spec: OperationSpec): string[] {
  return [...(spec.secretVars ?? []), ...actions.masking.follow(spec).names];
}

const FIRST_INPUTS = ["inventory", "variables", "hooks", "credentials", "image"];

export function changesBetween(frozen: InputVersions, current: InputVersions): string[] {
  const names = new Set([...FIRST_INPUTS, ...Object.keys(current), ...Object.keys(frozen)]);
  // An operation that 0.1.0 stored has no version of the installer's files.
  if (frozen.installer === undefined) names.delete("installer");
  return [...names].filter((name) => frozen[name] !== current[name]);
}
