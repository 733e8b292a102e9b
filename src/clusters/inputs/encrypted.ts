import { isObject, mapValues } from "../../model/json.ts";
import type { Fault } from "../../model/problem.ts";
import { Recent } from "../../model/recent.ts";
import { dataMasking } from "../../platform/secrets/masks.ts";
import type { LaunchFile } from "../../runners/runner.ts";
import { storableSource } from "../../sources/source.ts";
import type { Store } from "../../store/store.ts";
import { isVaultFile } from "../ansible-yaml.ts";
import { withinText } from "../checks.ts";
import { readInventory } from "../inventory/read.ts";
import { type ResolvedInventory, resolveInventory } from "../inventory/resolve.ts";
import { readVariables } from "../variables.ts";
import { mayHoldEncrypted } from "../vault/find.ts";
import { readKubeanKey } from "../vault/kubean-vault.ts";
import { type OpenedText, openText, type Role, type VaultKeys } from "../vault/open.ts";
import { textsIn } from "../vault/open-folder.ts";
import { type InputFiles, inputFilesOf } from "./files.ts";
import { type HostInputs, type HostOverrides, type Input, isFound } from "./sources.ts";

export interface HostFiles extends InputFiles {
  openedInventory: ResolvedInventory;
  vaultPasswordFile?: string;
  warnings: string[];
}

/** A file of the conf folder, with the field to blame for it. */
interface Opened extends OpenedText {
  file: LaunchFile;
  path: string;
  label: string;
}

const PASSWORD_FILE = "ansible-vault-password";

/** Cached, since each Ansible Vault value is slow to decrypt, by design. */
const openedTexts = new Recent<Promise<OpenedText>>(256);

/** Returns an attempt's host files and their parsed contents. `secretNames` are variables to treat as secrets. */
export async function readHostFiles(
  store: Store,
  spec: HostOverrides,
  inputs: HostInputs,
  secretNames: string[],
): Promise<HostFiles> {
  return withVaultsOpened(store, await inputFilesOf(store, spec, inputs, secretNames), inputs);
}

/** Whether `inputsFromFrozen` reads this frozen file. `definition` has the names of the user-written files. */
export function isInventoryFile({ folder, name }: LaunchFile, definition: string[]): boolean {
  return folder === "conf" ? [...definition, "hosts.ini", "hosts.yml"].includes(name) : name === PASSWORD_FILE;
}

export function inputsFromFrozen(store: Store, files: LaunchFile[]): HostInputs {
  const inputOf = (label: string, text: string): Input => ({
    ...storableSource(store.hash(text), () => Promise.resolve(text)),
    path: "spec.cluster",
    label,
  });
  const named = (...names: string[]): Input | undefined => {
    const file = files.find(({ name }) => names.includes(name));
    return file && inputOf(file.name, file.text);
  };
  const beside = files.filter(({ name }) => name.includes("/")).map(({ name, text }) => [name, text]);
  const inventoryFiles = inputOf("inventoryFiles", JSON.stringify(Object.fromEntries(beside)));
  const [inventory, variables] = [named("hosts.yml", "hosts.ini"), named("group_vars.yml")];
  const versions = { inventory: `${inventory?.version} ${inventoryFiles.version}`, variables: variables?.version };
  return {
    inventory,
    inventoryFiles,
    variables,
    ansibleVault: named(PASSWORD_FILE),
    versions,
    faults: [],
  };
}

/** Decrypts the vaults in an operation's inventory and variables, to check them and to mask them in the log. */
async function withVaultsOpened(store: Store, given: InputFiles, inputs: HostInputs): Promise<HostFiles> {
  const password = isFound(inputs.ansibleVault) ? await inputs.ansibleVault.asFile(PASSWORD_FILE, "pem") : undefined;
  const base = {
    ...given,
    files: [...given.files, ...(password ? [password.file] : [])],
    secrets: [...given.secrets, ...(password?.secrets ?? [])],
    openedInventory: withRealValues(given.inventory.withVariables(given.secretVars), new Map()),
    vaultPasswordFile: password?.file.name,
    warnings: [],
  };
  const texts = given.files.filter(({ folder }) => folder === "conf");
  const isSound = given.faults.length + inputs.faults.length === 0;
  if (!isSound || !texts.some(({ text }) => mayHoldEncrypted(text))) return base;

  const { keys, faults } = await keysOf(inputs);
  if (faults.length > 0) return { ...base, faults };
  const opened: Opened[] = [];
  for (const file of texts) {
    const role = roleOf(file.name, given);
    const open = (): Promise<OpenedText> => openText(file.text, role, keys);
    const version = [role, store.hash(file.text), inputs.ansibleVault?.version, inputs.kubeanVault?.version].join();
    const text = await (mayHoldEncrypted(file.text) ? openedTexts.get(version, open) : open());
    opened.push({ ...text, file, ...blameFor(file.name, given, inputs) });
  }
  return merge(base, opened);
}

async function keysOf({ ansibleVault, kubeanVault }: HostInputs): Promise<{ keys: VaultKeys; faults: Fault[] }> {
  // Ansible reads its password file without the white space around it.
  const password = (await ansibleVault?.load())?.trim();
  const kubeanKey = kubeanVault && readKubeanKey(await kubeanVault.load());
  const faults: Fault[] = [];
  if (ansibleVault && !password) faults.push({ path: ansibleVault.path, message: `${ansibleVault.label} is empty.` });
  if (kubeanVault && !kubeanKey) {
    const message = `${kubeanVault.label} is no RSA private key. Copy sk from kubean's ConfigMap kubean-config.`;
    faults.push({ path: kubeanVault.path, message });
  }
  return { keys: { password, kubeanKey }, faults };
}

function roleOf(name: string, { inventoryFile, variableFiles }: InputFiles): Role {
  if (name === inventoryFile) return "inventory";
  return variableFiles.indexOf(name) > 0 ? "operation" : "variables";
}

function blameFor(name: string, given: InputFiles, inputs: HostInputs): { path: string; label: string } {
  if (roleOf(name, given) === "operation") return { path: "spec.vars", label: "the variables" };
  const input = name === given.inventoryFile ? inputs.inventory : name === given.variableFiles[0] && inputs.variables;
  return input ? { path: input.path, label: input.label } : { path: "spec.cluster", label: name };
}

function merge(base: HostFiles, opened: Opened[]): HostFiles {
  const hosts = opened.find(({ file }) => file.name === base.inventoryFile);
  const others = opened.filter((text) => text !== hosts);
  const inventory = readInventory(hosts?.plain ?? "");
  const variables = new Map(others.map(({ file, plain }) => [file.name, readVariables(plain)]));
  const faults = opened.flatMap((text) => {
    const inside = text === hosts ? inventory.faults : (variables.get(text.file.name)?.faults ?? []);
    return withinText([...text.faults, ...inside], text.path, text.label);
  });
  if (faults.length > 0) return { ...base, faults };

  const resolve = (texts: Opened[]): ResolvedInventory => {
    const passed = texts.filter(({ file }) => base.variableFiles.includes(file.name));
    const beside = texts.filter((text) => !passed.includes(text)).map(({ file, plain }) => [file.name, plain] as const);
    const extra = passed.flatMap(({ file }) => [...(variables.get(file.name)?.variables ?? [])]);
    return resolveInventory(inventory, Object.fromEntries(beside)).withVariables(new Map(extra));
  };
  const vaultFiles = others.filter(({ file }) => isVaultFile(file.text));
  const values = new Map(opened.flatMap((text) => [...text.values]));
  const inVaultFiles = vaultFiles.flatMap(({ file }) => textsIn(variables.get(file.name)?.variables));
  // Ansible picks its parser by the extension, even for a file that it must decrypt first.
  const inventoryFile = hosts && inventory.format === "ini" ? "hosts.ini" : base.inventoryFile;
  const replaced = new Map(
    opened.map(({ file, given: text }) => [
      file,
      file === hosts?.file ? { text, name: inventoryFile ?? "" } : { text },
    ]),
  );
  return {
    ...base,
    files: base.files.map((file) => ({ ...file, ...replaced.get(file) })),
    secrets: [
      ...base.secrets,
      ...values.values(),
      ...dataMasking.secrets(hosts?.plain ?? "", base.marks),
      ...inVaultFiles.filter((text) => !inventory.hostVariables.has(text) && !inventory.groups.has(text)),
      ...vaultFiles.flatMap(({ plain }) => dataMasking.secrets(plain)),
    ],
    hosts: inventory.hosts,
    inventory: resolve(others.filter((text) => !vaultFiles.includes(text))),
    openedInventory: withRealValues(resolve(others).withVariables(base.secretVars), values),
    inventoryFile,
    warnings: opened
      .filter(({ isLocked }) => isLocked)
      .map(
        ({ label }) => `Ansible cannot open the vault in ${label}, since the cluster has no Ansible Vault password.`,
      ),
  };
}

const REFERENCE = /^\{\{\s*([A-Za-z_]\w*)\s*\}\}$/;
const LONGEST_CHAIN = 16;

/**
 * Puts the real values in place of encrypted ones. A value that is only `{{ name }}` is followed, since that is how
 * an inventory points into a vault file.
 */
export function withRealValues(inventory: ResolvedInventory, values: ReadonlyMap<string, string>): ResolvedInventory {
  const real = (host: string, value: unknown, steps = 0): unknown => {
    if (Array.isArray(value)) return value.map((item) => real(host, item, LONGEST_CHAIN));
    if (isObject(value)) {
      const wrapped = value.__ansible_vault ?? value.__ansible_unsafe;
      if (typeof wrapped === "string") return values.get(wrapped) ?? wrapped;
      return mapValues(value, (child) => real(host, child, LONGEST_CHAIN));
    }
    if (typeof value !== "string") return value;
    const name = steps < LONGEST_CHAIN ? REFERENCE.exec(value)?.[1] : undefined;
    const target = name === undefined ? undefined : inventory.variableOf(host, name);
    return target === undefined ? (values.get(value) ?? value) : real(host, target, steps + 1);
  };
  return {
    ...inventory,
    variableOf: (host, name) => real(host, inventory.variableOf(host, name)),
    variablesOf: (host) => mapValues(inventory.variablesOf(host), (value) => real(host, value)),
    withVariables: (variables) => withRealValues(inventory.withVariables(variables), values),
    withGroupsMadeFrom: (sources) => withRealValues(inventory.withGroupsMadeFrom(sources), values),
  };
}
