import { readFile } from "node:fs/promises";
import { isObject, parseJson } from "../../model/json.ts";
import { messageOf, type Problem, unavailable } from "../../model/problem.ts";
import { abbreviate } from "../../model/text.ts";
import { exchange, type HttpAnswer } from "../../platform/http/exchange.ts";
import { pause } from "../../platform/time/pause.ts";

export interface VaultSettings {
  vaultAddress?: string;
  vaultCa?: string;
  vaultNamespace?: string;
  vaultToken?: string;
  vaultTokenFile?: string;
  vaultRole?: string;
  vaultAuthMount: string;
  vaultJwtFile: string;
  vaultMount: string;
  vaultFolder: string;
}

interface VaultAnswer<Body> {
  status: number;
  body: Body;
  /** What Vault said was wrong, on one line. */
  complaint: string;
}

const TIMEOUT_MS = 5000;
/** A performance standby answers 412 until it has caught up with a token that was just made. */
const CATCH_UP_MS = [100, 400, 1500];
const MOST_BYTES = 4 * 1024 * 1024;

export const VAULT_UNAVAILABLE = "VaultUnavailable";

/** This error says nothing about any secret: the fault is in Vault, the network or the service's own settings. */
export function vaultUnavailable(cause: string): Problem {
  return unavailable(VAULT_UNAVAILABLE, `Vault is unavailable. ${cause}`);
}

/** Read each time, since an agent or the kubelet replaces such files. */
export function readSettingFile(path: string): Promise<string> {
  return readFile(path, "utf8").then(
    (text) => text.trim(),
    (error: unknown) => Promise.reject(vaultUnavailable(`The service cannot read its own file: ${messageOf(error)}.`)),
  );
}

/** Throws a 503 Problem unless Vault gave a definite answer. An admin set the address, so no allow-list applies. */
export async function callVault<Body>(
  { vaultAddress = "", vaultCa, vaultNamespace }: VaultSettings,
  path: string,
  { token, body }: { token?: string; body?: object },
): Promise<VaultAnswer<Body>> {
  const request = {
    method: body ? "POST" : "GET",
    headers: {
      "x-vault-request": "true",
      ...(vaultNamespace && { "x-vault-namespace": vaultNamespace }),
      ...(token && { "x-vault-token": token }),
    },
    body: body && JSON.stringify(body),
    ca: vaultCa && (await readSettingFile(vaultCa)),
    mostBytes: MOST_BYTES,
  };
  const url = new URL(`${vaultAddress.replace(/\/+$/, "")}/v1/${path}`);
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const ask = (): Promise<HttpAnswer> =>
    exchange(url, request, { signal }).catch((error: unknown) => Promise.reject(vaultUnavailable(messageOf(error))));
  let answer = await ask();
  for (const waitMs of CATCH_UP_MS) if (answer.status === 412) answer = await pause(waitMs, signal).then(ask);
  const { status } = answer;
  const parsed = status === 204 ? {} : parseJson(answer.body.toString());
  if (!isObject(parsed)) throw vaultUnavailable(`${url.host} answered ${status}, and not as Vault would.`);
  const errors = Array.isArray(parsed.errors) ? parsed.errors.join(" ") : "";
  const complaint = abbreviate(
    errors
      .replace(/\d+ errors? occurred:|\s\* /g, " ")
      .replace(/\s+/g, " ")
      .trim(),
    300,
  );
  if (![200, 204, 400, 403, 404].includes(status)) throw vaultUnavailable(`It answered ${status}: ${complaint}.`);
  return { status, body: parsed as Body, complaint };
}
