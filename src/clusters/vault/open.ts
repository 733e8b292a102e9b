import type { KeyObject } from "node:crypto";
import { LIMITS } from "../../model/limits.ts";
import { lineAt, withUnixLines } from "../../model/text.ts";
import { replaceSpans } from "../../platform/secrets/span.ts";
import { isJson } from "../../platform/yaml/documents.ts";
import { isVaultFile } from "../ansible-yaml.ts";
import { formatOf } from "../inventory/read.ts";
import type { TextFault } from "../text-faults.ts";
import { type Decrypted, decryptAnsibleVault } from "./ansible-vault.ts";
import { findEncrypted, type Syntax } from "./find.ts";
import { decryptKubeanPassword } from "./kubean-vault.ts";

export interface VaultKeys {
  password?: string;
  kubeanKey?: KeyObject;
}

export interface OpenedText {
  /** The text that an attempt gets. Ansible decrypts its own vaults, but kubean's passwords are replaced here. */
  given: string;
  /** The text, decrypted if it was encrypted as a whole. Individual values are still encrypted. */
  plain: string;
  /** The real values, by their encrypted form. */
  values: Map<string, string>;
  /** The text holds Ansible Vault content, and there is no password. */
  isLocked: boolean;
  faults: TextFault[];
}

/** An operation's variables may come from a webhook, so in that role a plain string is never decrypted. */
export type Role = "inventory" | "variables" | "operation";

const NO_KUBEAN_KEY = { fault: "A VAULT; password needs kubean's private key. Give the cluster that key." };

export async function openText(text: string, role: Role, keys: VaultKeys): Promise<OpenedText> {
  const unopened = { given: text, plain: text, values: new Map<string, string>(), isLocked: false, faults: [] };
  if (!isVaultFile(text)) return openValues(text, role, keys);
  if (keys.password === undefined) return { ...unopened, isLocked: true };
  const whole = await decryptAnsibleVault(text, keys.password);
  if ("fault" in whole) return { ...unopened, faults: [{ message: whole.fault }] };
  const opened = await openValues(withUnixLines(whole.plain), role, keys);
  // Replacing a kubean password here would mean passing the file on unencrypted.
  if (![...opened.values.keys()].every(isVaultFile)) {
    opened.faults.push({
      message: "A file of Ansible Vault's cannot hold a VAULT; password. Write the password itself.",
    });
  }
  return { ...opened, given: text };
}

async function openValues(text: string, role: Role, keys: VaultKeys): Promise<OpenedText> {
  const found = findEncrypted(text, syntaxOf(text, role)).filter(({ isMarked }) => isMarked || role !== "operation");
  const opened: OpenedText = { given: text, plain: text, values: new Map(), isLocked: false, faults: [] };
  const distinct = new Map(found.toReversed().map(({ value, start }) => [value, start]));
  if (distinct.size > LIMITS.encryptedValues) {
    const message = `It has more than ${LIMITS.encryptedValues} encrypted values. Encrypt the file as a whole.`;
    return { ...opened, faults: [{ message }] };
  }
  // Decrypt one at a time, since each decryption occupies a thread of the process's shared pool.
  for (const [value, start] of [...distinct].toSorted((a, b) => a[1] - b[1])) {
    const result = await decrypt(value, keys);
    if (!result) opened.isLocked = true;
    else if ("plain" in result) opened.values.set(value, result.plain);
    else if (opened.faults.push({ line: lineAt(text, start), message: result.fault }) >= LIMITS.faults) break;
  }
  opened.given = replaceSpans(text, found, (place) => {
    const plain = opened.values.get(place.value);
    return (plain === undefined ? undefined : place.rewrite(plain)) ?? text.slice(place.start, place.end);
  });
  return opened;
}

async function decrypt(value: string, { password, kubeanKey }: VaultKeys): Promise<Decrypted | undefined> {
  if (isVaultFile(value)) return password === undefined ? undefined : decryptAnsibleVault(value, password);
  return kubeanKey ? decryptKubeanPassword(value, kubeanKey) : NO_KUBEAN_KEY;
}

function syntaxOf(text: string, role: Role): Syntax {
  if (role === "inventory" && formatOf(text) === "ini") return "ini";
  return isJson(text) ? "json" : "yaml";
}
