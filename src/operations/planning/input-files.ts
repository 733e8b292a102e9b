import { toAnsibleYaml } from "../../clusters/ansible-yaml.ts";
import { withinText } from "../../clusters/checks.ts";
import type { Variables } from "../../clusters/inventory/membership.ts";
import { type Inventory, readInventory } from "../../clusters/inventory/read.ts";
import { NO_HOSTS, type ResolvedInventory, resolveInventory } from "../../clusters/inventory/resolve.ts";
import { findPlaceholders } from "../../clusters/placeholders.ts";
import type { TextFault } from "../../clusters/text-faults.ts";
import { readVariables } from "../../clusters/variables.ts";
import { canonicalJson, type JsonObject } from "../../resources/json.ts";
import type { Fault } from "../../resources/problem.ts";
import { Recent } from "../../resources/recent.ts";
import { withFinalNewline, withUnixLines } from "../../resources/text.ts";
import type { LaunchFile } from "../../runners/runner.ts";
import { dataMasking, variablesMasking } from "../../secrets/masks.ts";
import { inForm, type SecretFile } from "../../sources/source.ts";
import type { OperationSpec } from "../record/spec.ts";
import { type Input, type Inputs, isFound } from "./inputs.ts";
import { literalVarsFiles } from "./literal-vars.ts";

/** An input as an attempt gets it, and what reading it showed. */
interface Examined {
  file: LaunchFile;
  secrets: string[];
  faults: TextFault[];
  inventory?: Inventory;
  variables?: Variables;
}

export interface InputFiles {
  files: LaunchFile[];
  secrets: string[];
  faults: Fault[];
  hosts: string[];
  inventory: ResolvedInventory;
  /** The same without the operation's variables. */
  ownInventory: ResolvedInventory;
  inventoryFile?: string;
  variableFiles: string[];
  keyFile?: string;
  passphraseFile?: string;
  credentialsVersion?: string;
}

/** Reading a large inventory takes far longer than the rest of a submission, and it seldom changes. */
const examined = new Recent<Examined>(32);
const resolved = new Recent<ResolvedInventory>(32);

export async function inputFilesOf(spec: OperationSpec, inputs: Inputs): Promise<InputFiles> {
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
  const beside = await examineInventoryFiles(inputs.inventoryFiles);
  const ownInventory = under(hostsOf(inventory, beside, inputs.versions.inventory), variables);
  const variableFiles = [...variableFilesOf(variables, spec.vars), ...literalVarsFiles(spec)];
  return {
    files: [...[inventory, key, passphrase, ...beside].flatMap((part) => part?.file ?? []), ...variableFiles],
    secrets: [inventory, variables, key, passphrase, ...beside].flatMap((part) => part?.secrets ?? []),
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

function under(hosts: ResolvedInventory, file: Examined | undefined): ResolvedInventory {
  return hosts.withVariables(file?.variables ?? new Map());
}

function hostsOf(inventory: Examined | undefined, beside: Examined[], version = ""): ResolvedInventory {
  const sound = inventory?.faults.length === 0 ? inventory.inventory : undefined;
  if (!sound) return NO_HOSTS;
  const texts = (): Record<string, string> => Object.fromEntries(beside.map(({ file }) => [file.name, file.text]));
  return resolved.get(version, () => resolveInventory(sound, texts()));
}

function variableFilesOf(ofCluster: Examined | undefined, ofOperation: JsonObject = {}): LaunchFile[] {
  const first = ofCluster?.file ?? variablesFile(NO_VARIABLES);
  if (Object.keys(ofOperation).length === 0) return [first];
  return [first, { folder: "conf", name: "vars.json", text: `${canonicalJson(ofOperation)}\n` }];
}

function examineInventory(source: string): Examined {
  const text = withUnixLines(source);
  const inventory = readInventory(text);
  const { format, faults } = inventory;
  return {
    // Ansible picks its parser by the extension.
    file: { folder: "conf", name: format === "ini" ? "hosts.ini" : "hosts.yml", text },
    secrets: dataMasking.secrets(text),
    faults: [...faults, ...findPlaceholders(text)],
    inventory,
  };
}

const examinedFolders = new Recent<Examined[]>(32);

/** They were checked when the cluster was stored. Ansible finds them because they lie beside the inventory. */
async function examineInventoryFiles(input: Input | undefined): Promise<Examined[]> {
  if (!input) return [];
  const json = await input.load();
  return examinedFolders.get(input.version, () =>
    Object.entries(JSON.parse(json) as Record<string, string>).map(([name, source]) => {
      const text = withUnixLines(source);
      return { file: { folder: "conf", name, text }, secrets: dataMasking.secrets(text), faults: [] };
    }),
  );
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
  return { file, variables, secrets: dataMasking.secrets(text), faults: [...faults, ...findPlaceholders(text)] };
}

function examineOwnVariables(json: string): Examined {
  const variables = JSON.parse(json) as JsonObject;
  const text = json === "{}" ? NO_VARIABLES : toAnsibleYaml(variables);
  return {
    file: variablesFile(text),
    secrets: variablesMasking.secrets(variables),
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
