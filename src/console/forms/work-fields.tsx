// The work that a roll-out or an automation starts: an operation or a change, on one cluster or on many in waves.
import type { ReactNode } from "react";
import type { Fault } from "../../client/index.ts";
import type { Metadata } from "../../model/envelope.ts";
import { BLANK_CHANGE, goalFieldsOf, looksOfChange, optionalShareOf, shareOf, wordsIn } from "../changes/request.ts";
import { distinct, labelPairsOf } from "../data/use-clusters.ts";
import { BLANK_OPERATION, edited, looksOfOperation, specOfOperation } from "../submit/request.ts";
import { FormFields, type Looks, pathsIn } from "./form-fields.tsx";

export const BLANK_WORK = {
  kind: "operation",
  operation: BLANK_OPERATION,
  change: BLANK_CHANGE,
  clusterSelector: "",
  waves: "",
  maxConcurrent: "",
  maxFailures: "",
  soakSeconds: "",
  hasGate: false,
};

export type WorkForm = typeof BLANK_WORK;

const KINDS: Record<string, string> = { operation: "An operation", change: "A change of the cluster" };

/** The operation's or the change's spec, without a cluster. */
export function specOfWork({ kind, operation, change }: WorkForm): object {
  return kind === "change" ? goalFieldsOf(change) : specOfOperation(operation);
}

export function specOfRollout(form: WorkForm): object {
  const waves = wordsIn(form.waves).map(shareOf);
  return {
    clusterSelector: form.clusterSelector.trim(),
    waves: waves.length > 0 ? waves : undefined,
    maxConcurrent: optionalShareOf(form.maxConcurrent),
    maxFailures: optionalShareOf(form.maxFailures),
    soakSeconds: optionalShareOf(form.soakSeconds),
    gate: form.hasGate && form.kind === "operation" ? "nodesReady" : undefined,
    [form.kind]: specOfWork(form),
  };
}

export interface WorkLooks {
  own: Looks<WorkForm>;
  operation: Looks<WorkForm["operation"]>;
  change: Looks<WorkForm["change"]>;
  pace: Looks<WorkForm>;
}

interface Context {
  /** The path of the mapping that holds the operation or the change. */
  at: string;
  types: string[];
  /** For a roll-out, those that it may select. */
  clusters?: Metadata[];
}

export function looksOfWork(form: WorkForm, { at, types, clusters }: Context): WorkLooks {
  const isChange = form.kind === "change";
  const selector = clusters && {
    label: "Clusters",
    path: `${at}.clusterSelector`,
    suggestions: ["*", ...distinct(clusters.flatMap(labelPairsOf))],
    hint: "By label, such as tier=edge,region=eu. * is all of them.",
  };
  const pace: Looks<WorkForm> = {
    waves: { label: "Waves", path: `${at}.waves`, placeholder: "1, 100%", hint: "The size of each. The last repeats." },
    maxConcurrent: { label: "Clusters at once", path: `${at}.maxConcurrent`, placeholder: "10" },
    maxFailures: { label: "Failures allowed", path: `${at}.maxFailures`, placeholder: "0", hint: "One more halts it." },
    soakSeconds: { label: "Seconds between waves", path: `${at}.soakSeconds`, placeholder: "0" },
    hasGate: isChange ? undefined : { label: "Fail a cluster unless all its nodes are Ready afterwards" },
  };
  return {
    own: {
      clusterSelector: selector,
      kind: { label: "Work", choices: Object.keys(KINDS), describe: (kind) => KINDS[kind] ?? kind },
    },
    operation: isChange ? {} : looksOfOperation(form.operation, `${at}.operation`, types),
    change: isChange ? looksOfChange(`${at}.change`, types) : {},
    pace: clusters ? pace : {},
  };
}

export function pathsOfWork({ own, operation, change, pace }: WorkLooks): string[] {
  return pathsIn(own, operation, change, pace);
}

interface WorkFieldsProps {
  form: WorkForm;
  looks: WorkLooks;
  onChange: (form: WorkForm) => void;
  faults: Fault[];
}

export function WorkFields({ form, looks, onChange, faults }: WorkFieldsProps): ReactNode {
  const { operation, change } = form;
  return (
    <>
      <FormFields form={form} looks={looks.own} onChange={onChange} faults={faults} />
      <FormFields
        form={operation}
        looks={looks.operation}
        onChange={(after) => onChange({ ...form, operation: edited(operation, after) })}
        faults={faults}
      />
      <FormFields
        form={change}
        looks={looks.change}
        onChange={(after) => onChange({ ...form, change: after })}
        faults={faults}
      />
      <FormFields form={form} looks={looks.pace} onChange={onChange} faults={faults} />
    </>
  );
}
