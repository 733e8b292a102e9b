// The flags that say what a change is to do. `change` and `rollout` share them.
import { InvalidArgumentError, Option } from "commander";
import type { ChangeSpec, Hook } from "../../client/index.ts";
import { type AcknowledgeFlags, acknowledgeOption, collectList, readShare, wholeSeconds } from "../flags.ts";
import { addHook } from "../operation-flags.ts";

type BatchSize = ChangeSpec["batchSize"];

export interface ChangeFlags
  extends AcknowledgeFlags,
    Pick<ChangeSpec, "kubeVersion" | "via" | "batchSize" | "gate" | "renewCertificates"> {
  /** Seconds. */
  healthTimeout?: number;
}

export function changeOptions(): Option[] {
  return [
    new Option("--kube-version <version>", "such as 1.34.3, or 1.34 for its newest (default: the definition's)"),
    new Option("--via <versions>", "those to pass through (default: the newest of each minor)").argParser(collectList),
    new Option("--batch-size <size>", "workers at once: N, P% or, repeated, GROUP=N (default: 1)").argParser(
      addBatchSize,
    ),
    new Option("--gate <hook>", "it must pass after each stage, beside the health gate").argParser(readGate),
    new Option("--health-timeout <duration>", "how long the health gate waits (default: 10m)").argParser(wholeSeconds),
    new Option("--renew-certificates", "renew the control planes' certificates"),
    acknowledgeOption(),
  ];
}

/** Returns the fields of a change's spec that do not depend on its cluster. */
export function changeFieldsFrom(flags: ChangeFlags): Omit<ChangeSpec, "cluster" | "restoreFrom"> {
  const { kubeVersion, via, batchSize, gate, healthTimeout, renewCertificates, acknowledge } = flags;
  return { kubeVersion, via, batchSize, gate, healthTimeoutSeconds: healthTimeout, renewCertificates, acknowledge };
}

function readGate(text: string, earlier: Hook | undefined): Hook | undefined {
  if (earlier) throw new InvalidArgumentError("A change has one gate. Put both checks in one script or playbook.");
  return addHook(text)[0];
}

/** Beside sizes by group, a bare size is that of the other workers, which the API calls `all`. */
export function addBatchSize(text: string, earlier?: BatchSize): BatchSize {
  const sizes = new Map(Object.entries(typeof earlier === "object" ? earlier : earlier ? { all: earlier } : {}));
  for (const part of text.split(",")) {
    const [, group = "all", size] = /^\s*(?:([^=\s]+)=)?(0*[1-9]\d{0,8}|\d+(?:\.\d+)?%)\s*$/.exec(part) ?? [];
    if (!size) throw new InvalidArgumentError("It must be a count from 1, a percentage such as 10%, or GROUP=SIZE.");
    if (sizes.has(group)) throw new InvalidArgumentError(`The size for "${group}" is given twice.`);
    sizes.set(group, readShare(size));
  }
  return sizes.size === 1 && sizes.has("all") ? sizes.get("all") : Object.fromEntries(sizes);
}
