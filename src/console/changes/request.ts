import type { Artifact, ChangeSpec } from "../../client/index.ts";
import type { Looks } from "../forms/form-fields.tsx";

export const BLANK_CHANGE = {
  kubeVersion: "",
  via: "",
  batchSize: "",
  healthTimeoutSeconds: "",
  /** A Bash script. */
  gate: "",
  renewCertificates: false,
  /** As OPERATION/PATH. */
  restoreFrom: "",
};

export type ChangeForm = typeof BLANK_CHANGE;

export const wordsIn = (text: string): string[] => text.split(/[\s,]+/).filter(Boolean);
export const shareOf = (text: string): number | string => (/^\d+$/.test(text) ? Number(text) : text);

/** Returns undefined for a blank field. Text that is no number goes as it was typed, for the service to judge. */
export function optionalShareOf(text: string): number | string | undefined {
  return text.trim() ? shareOf(text.trim()) : undefined;
}

/** Reads "2", "10%" or "gpu=1, all=10%". Anything else goes as it was typed, for the service to refuse. */
function batchSizeOf(text: string): ChangeSpec["batchSize"] {
  const pairs = wordsIn(text.replace(/ ?= ?/g, "=")).map((word) => word.split("="));
  if (pairs.length === 0) return undefined;
  if (pairs.some((pair) => pair.length !== 2)) return shareOf(text.trim());
  return Object.fromEntries(pairs.map(([group = "", share = ""]) => [group, shareOf(share)]));
}

/** `at` is the spec's path in its manifest, and `types` are the action types that the user may run. */
export function looksOfChange(at: string, types: string[]): Looks<ChangeForm> {
  return {
    kubeVersion: {
      label: "Version",
      path: `${at}.kubeVersion`,
      placeholder: "The definition's",
      hint: "1.34 means the newest 1.34 on offer.",
    },
    via: {
      label: "Via",
      path: `${at}.via`,
      placeholder: "The newest of each minor version",
      hint: "The versions to pass through.",
    },
    batchSize: {
      label: "Workers at once",
      path: `${at}.batchSize`,
      placeholder: "1",
      hint: "A count, 10%, or by group: gpu=1, all=10%.",
    },
    healthTimeoutSeconds: {
      label: "Seconds to become healthy",
      path: `${at}.healthTimeoutSeconds`,
      placeholder: "600",
      hint: "After each stage.",
    },
    gate: types.includes("shell")
      ? {
          label: "Gate",
          path: `${at}.gate`,
          code: ["bash", 3],
          hint: "Bash that must pass after each stage. It runs beside the installer, and not on the hosts.",
        }
      : undefined,
    renewCertificates: { label: "Renew the certificates" },
  };
}

export function goalFieldsOf(form: ChangeForm): Omit<ChangeSpec, "cluster"> {
  const via = wordsIn(form.via);
  return {
    kubeVersion: form.kubeVersion.trim() || undefined,
    via: via.length > 0 ? via : undefined,
    batchSize: batchSizeOf(form.batchSize),
    healthTimeoutSeconds: optionalShareOf(form.healthTimeoutSeconds) as number | undefined,
    gate: form.gate.trim() ? { actionType: "shell", action: form.gate } : undefined,
    renewCertificates: form.renewCertificates || undefined,
  };
}

/** A restore stands alone, so it leaves the other fields out. */
export function specOf(cluster: string, form: ChangeForm): ChangeSpec {
  const [operation, ...path] = form.restoreFrom.split("/");
  return { cluster, ...(operation ? { restoreFrom: { operation, path: path.join("/") } } : goalFieldsOf(form)) };
}

/** Maps OPERATION/PATH to the snapshot. `files` are newest first, and a restore takes an operation's last attempt. */
export function snapshotsAmong(files: Artifact[]): Map<string, Artifact> {
  const newest = new Map<string, Artifact>();
  for (const file of files) {
    const name = `${file.operation}/${file.path}`;
    if (!newest.has(name)) newest.set(name, file);
  }
  return new Map([...newest].filter(([, { path, isComplete }]) => isComplete && path.endsWith(".db")));
}
