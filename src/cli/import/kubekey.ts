import { convertKubeKey } from "../../clusters/inventory/kubekey.ts";
import type { TextFile } from "../manifests.ts";
import { describeFaults } from "../output/errors.ts";
import type { Imported } from "./imported.ts";

export function importKubeKey({ name, text }: TextFile, cluster: string): Imported {
  const { inventory, privateKey, warnings, faults } = convertKubeKey(text);
  const placeOf = ({ line }: { line?: number }): string => (line ? `${name}:${line}` : name);
  const errors = faults.map((fault) => ({ ...fault, path: "" }));
  if (errors[0]) throw new Error(describeFaults({ message: errors[0].message, errors }, placeOf));
  const metadata = { name: `${cluster}-ssh` };
  return {
    spec: { inventory, ...(privateKey && { sshAuthRef: metadata }) },
    documents: privateKey ? [{ kind: "Secret", metadata, stringData: { "ssh-privatekey": privateKey } }] : [],
    warnings: warnings.map((warning) => `${placeOf(warning)}: ${warning.message}`),
    // The lines are those of the converted text, which the user has never seen.
    locate: ({ path, message }) =>
      path === "spec.inventory" ? `${name}: ${message.replace(/^.*?: /, "")}` : undefined,
  };
}
