import { canonicalJson, type JsonObject } from "../../model/json.ts";
import type { Fault } from "../../model/problem.ts";
import { Recent } from "../../model/recent.ts";
import { withFinalNewline, withUnixLines } from "../../model/text.ts";
import { type Marks, withNames } from "../../platform/secrets/marks.ts";
import type { LaunchFile } from "../../runners/runner.ts";
import { marksFrom } from "../../sources/marks.ts";
import { inForm, type SecretFile } from "../../sources/source.ts";
import type { Store } from "../../store/store.ts";
import { toAnsibleYaml } from "../ansible-yaml.ts";
import { withinText } from "../checks.ts";
import type { Variables } from "../inventory/membership.ts";
import { type Inventory, readInventory } from "../inventory/read.ts";
import { NO_HOSTS, type ResolvedInventory, resolveInventory } from "../inventory/resolve.ts";
import { isVariableFile } from "../inventory/variable-files.ts";
import { type ClusterTexts, clusterMasking } from "../masking.ts";
import { findPlaceholders } from "../placeholders.ts";
import type { TextFault } from "../text-faults.ts";
import { readVariables } from "../variables.ts";
import { literalVarsFiles } from "./literal-vars.ts";
import { type SecretVars, secretVarFiles } from "./secret-vars.ts";
import { type HostInputs, type HostOverrides, type Input, isFound } from "./sources.ts";

/** An input's file as an attempt gets it, with the result of parsing it. */
interface Examined {
  file: LaunchFile;
  faults: TextFault[];
  inventory?: Inventory;
  variables?: Variables;
}

export interface InputFiles {
  files: LaunchFile[];
  /** The inventory's other files, which Ansible does not read by itself. */
  otherFiles: LaunchFile[];
  /** The inventory and the variables as they were written, with nothing decrypted. */
  definition: LaunchFile[];
  secrets: string[];
  marks: Marks;
  /** The values of the variables that come from Secrets, for logging in. */
  secretVars: Map<string, string>;
  faults: Fault[];
  hosts: string[];
  inventory: ResolvedInventory;
  /** The inventory without the operation's variables. */
  ownInventory: ResolvedInventory;
  inventoryFile?: string;
  variableFiles: string[];
  keyFile?: string;
  passphraseFile?: string;
  credentialsVersion?: string;
}

/** Cached, since a large inventory seldom changes and takes far longer to read than the rest of a submission. */
const examined = new Recent<Examined>(32);
const resolved = new Recent<ResolvedInventory>(32);

export async function inputFilesOf(
  store: Store,
  spec: HostOverrides,
  inputs: HostInputs,
  secretNames: string[],
): Promise<InputFiles> {
  if (!inputs.written) return readInputFiles(store, spec, inputs, secretNames);
  // Diffs and findings speak of the text that the user wrote. A host that is left out may be what marks a secret.
  const { definition, marks, secrets } = await readInputFiles(store, spec, inputs.written, secretNames);
  const given = await readInputFiles(store, spec, inputs, [...marks.names]);
  return { ...given, definition, secrets: [...given.secrets, ...secrets] };
}

async function readInputFiles(
  store: Store,
  spec: HostOverrides,
  inputs: HostInputs,
  secretNames: string[],
): Promise<InputFiles> {
  const faults: Fault[] = [];
  const examine = async (input: Input | undefined, how: (text: string) => Examined): Promise<Examined | undefined> => {
    if (!isFound(input)) return undefined;
    const text = await input.load();
    const result = examined.get(`${how.name} ${input.version}`, () => how(text));
    faults.push(...withinText(result.faults, input.path, input.label));
    return result;
  };
  const inventory = await examine(inputs.inventory, examineInventory);
  const variables = await examine(inputs.variables, inputs.variables?.isJson ? examineOwnVariables : examineVariables);
  const key = await examineKey(inputs.credentials);
  faults.push(...(key?.faults ?? []));
  const passphrase = await inputs.passphrase?.asFile("ssh-passphrase");
  const folder = await filesBeside(inputs);
  const beside = folder.filter(({ name }) => isVariableFile(name));
  const ownInventory = under(hostsOf(inventory, beside, inputs.versions.inventory), variables);
  const fromSecrets = await secretVarFiles(inputs.secretVars);
  const variableFiles = variableFilesOf(variables, fromSecrets, spec);
  const { secrets, marks } = secretsIn(store, secretNames, inputs, {
    inventory,
    variables,
    folder,
  });
  const own = [inventory, key, passphrase].flatMap((part) => part?.file ?? []);
  const files = [...own, ...beside, ...variableFiles, ...fromSecrets.files];
  return {
    files,
    definition: files.filter((file) => file.folder === "conf"),
    otherFiles: folder.filter(({ name }) => !isVariableFile(name)),
    secrets: [...secrets, ...[key, passphrase, fromSecrets].flatMap((part) => part?.secrets ?? [])],
    marks,
    secretVars: new Map([...fromSecrets.values].filter(([name]) => !Object.hasOwn(spec.vars ?? {}, name))),
    faults,
    hosts: inventory?.inventory?.hosts ?? [],
    inventory: ownInventory.withVariables(new Map(Object.entries(spec.vars ?? {}))),
    ownInventory,
    inventoryFile: inventory?.file.name ?? (inputs.inventory && "hosts.yml"),
    variableFiles: variableFiles.map((file) => file.name),
    keyFile: key?.file.name,
    passphraseFile: passphrase?.file.name,
    credentialsVersion: inputs.versions.credentials,
  };
}

const searched = new Recent<{ secrets: string[]; marks: Marks }>(32);

/** The texts are searched together, since a secret's template in one may lead to a variable in another. */
function secretsIn(
  store: Store,
  names: string[],
  { marks: stored = [], versions, variables: input }: HostInputs,
  { inventory, variables, folder }: { inventory?: Examined; variables?: Examined; folder: LaunchFile[] },
): { secrets: string[]; marks: Marks } {
  return searched.get(JSON.stringify([versions.inventory, versions.variables, stored, names]), () => {
    const texts: ClusterTexts = {
      inventory: inventory?.file.text,
      inventoryFiles: Object.fromEntries(
        folder.flatMap(({ name, text, isBase64 }) => (isBase64 ? [] : [[name, text]])),
      ),
      ...(input?.isJson
        ? { vars: Object.fromEntries(variables?.variables ?? []) }
        : { variables: variables?.file.text }),
    };
    return clusterMasking.search(texts, withNames(marksFrom(store, stored), names));
  });
}

function under(hosts: ResolvedInventory, file: Examined | undefined): ResolvedInventory {
  return hosts.withVariables(file?.variables ?? new Map());
}

function hostsOf(inventory: Examined | undefined, beside: LaunchFile[], version = ""): ResolvedInventory {
  const sound = inventory?.faults.length === 0 ? inventory.inventory : undefined;
  if (!sound) return NO_HOSTS;
  const texts = (): Record<string, string> => Object.fromEntries(beside.map(({ name, text }) => [name, text]));
  return resolved.get(version, () => resolveInventory(sound, texts()));
}

/** In order of precedence, lowest first. */
function variableFilesOf(ofCluster: Examined | undefined, fromSecrets: SecretVars, spec: HostOverrides): LaunchFile[] {
  const first = [ofCluster?.file ?? variablesFile(NO_VARIABLES), ...fromSecrets.variableFiles];
  if (Object.keys(spec.vars ?? {}).length === 0) return first;
  return [
    ...first,
    { folder: "conf", name: "vars.json", text: `${canonicalJson(spec.vars)}\n` },
    ...literalVarsFiles(spec),
  ];
}

function examineInventory(source: string): Examined {
  const text = withUnixLines(source);
  const inventory = readInventory(text);
  const { format, faults } = inventory;
  return {
    // Ansible picks its parser by the extension.
    file: { folder: "conf", name: format === "ini" ? "hosts.ini" : "hosts.yml", text },
    faults: [...faults, ...findPlaceholders(text)],
    inventory,
  };
}

const folders = new Recent<LaunchFile[]>(32);

/** These files were checked when the cluster was stored. Only those that Ansible parses get Unix line ends. */
async function filesBeside({ inventoryFiles, inventoryBinaryFiles }: HostInputs): Promise<LaunchFile[]> {
  const read = async (input: Input | undefined, isBase64?: true): Promise<LaunchFile[]> => {
    if (!input) return [];
    const json = await input.load();
    return folders.get(`${isBase64} ${input.version}`, () =>
      Object.entries(JSON.parse(json) as Record<string, string>).map(([name, text]) => ({
        folder: "conf",
        name,
        text: isVariableFile(name) ? withUnixLines(text) : text,
        isBase64,
      })),
    );
  };
  return [...(await read(inventoryFiles)), ...(await read(inventoryBinaryFiles, true))];
}

/** `-e @file` refuses a file with no variable, and hooks expect one that they can append to. */
const NO_VARIABLES = "clusterops_managed: true\n";

function variablesFile(text: string): LaunchFile {
  return { folder: "conf", name: "group_vars.yml", text: withFinalNewline(text) };
}

function examineVariables(source: string): Examined {
  const text = withUnixLines(source);
  const { variables, isEmpty, faults } = readVariables(text);
  const file = variablesFile(isEmpty ? NO_VARIABLES : text);
  return { file, variables, faults: [...faults, ...findPlaceholders(text)] };
}

function examineOwnVariables(json: string): Examined {
  const variables = JSON.parse(json) as JsonObject;
  const text = json === "{}" ? NO_VARIABLES : toAnsibleYaml(variables);
  return {
    file: variablesFile(text),
    faults: [],
    variables: new Map(Object.entries(variables)),
  };
}

async function examineKey(input: Input | undefined): Promise<(SecretFile & { faults: Fault[] }) | undefined> {
  if (!isFound(input)) return undefined;
  const isPublic = /^(?:ssh-|ecdsa-|sk-)|^-+ ?BEGIN [A-Z2 ]*PUBLIC KEY/.test(inForm(await input.load(), "pem"));
  const faults = isPublic ? [{ message: "this is a public key. Store the private one, without .pub." }] : [];
  return { ...(await input.asFile("ssh-privatekey", "pem")), faults: withinText(faults, input.path, input.label) };
}
