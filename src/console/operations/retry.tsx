import { type ReactNode, useState } from "react";
import type { AttemptStatus, Client, FindingCode, Operation, RetryRequest } from "../../client/index.ts";
import { nameChanges } from "../../model/changes.ts";
import type { Remedy } from "../../model/problem.ts";
import { changeOf } from "../changes/state.ts";
import { changeQuery } from "../data/route.ts";
import { faultsIn } from "../forms/faults.ts";
import { Ask } from "../parts/ask.tsx";
import { Check, Field } from "../parts/field.tsx";
import { Link } from "../parts/link.tsx";
import { Acknowledgements } from "../submit/go-ahead.tsx";

export interface ControlProps {
  operation: Operation;
  operations: Client["operations"];
  nameToType?: string;
}

const INPUTS: Record<string, string> = { current: "As they are now", frozen: "As they were" };

/** Whether some host is done, so that a retry could leave it out. */
function hasDoneHosts(attempts: AttemptStatus[]): boolean {
  const last = attempts.findLast(({ limits, hostCounts }) => limits ?? hostCounts);
  return last?.limits !== undefined || (last?.hostCounts?.Succeeded ?? 0) > 0;
}

/** It starts from the last attempt's choices, so that it never covers more than that did unless a person says so. */
export function Retry({ operation, operations, nameToType }: ControlProps): ReactNode {
  const { metadata, spec, status } = operation;
  const change = changeOf(operation);
  const [request, setRequest] = useState<RetryRequest>({
    from: status.from,
    hosts: status.limits && "unfinished",
    inputs: "current",
  });
  const [acknowledge, setAcknowledge] = useState<FindingCode[]>([]);
  const [refusal, setRefusal] = useState<unknown>();
  const [remedies, setRemedies] = useState<(Remedy | undefined)[]>([]);
  const set = (choice: RetryRequest): void => setRequest({ ...request, ...choice });
  const hasPassedSteps = status.steps.some(({ phase, stage }) => phase === "Succeeded" && stage !== "failureHook");
  const mayLimit = hasDoneHosts([...status.attempts, status]);
  const asksInputs = status.hasModified || remedies.includes("ChooseInputs");
  const retry = async (): Promise<void> => {
    const inputs = asksInputs ? request.inputs : undefined;
    await operations
      .retry(metadata.name, { ...request, inputs, acknowledge: acknowledge.length > 0 ? acknowledge : undefined })
      .catch((error: unknown) => {
        setRefusal(error);
        setRemedies([...remedies, ...faultsIn(error).map(({ remedy }) => remedy)]);
        throw error;
      });
    changeQuery({ attempt: undefined });
  };
  return (
    <Ask
      verb="Retry"
      look="primary"
      question={`Retry ${metadata.name}?`}
      nameToType={acknowledge.length > 0 ? spec.cluster : nameToType}
      onConfirm={retry}
    >
      <p>
        It runs again as attempt {status.attempt + 1}
        {mayLimit && !request.hosts && <strong>, on all of its hosts, including those that finished</strong>}.
      </p>
      {change && (
        <p>
          That does not move its change on. For that, retry{" "}
          <Link to="changes" namespace={metadata.namespace} name={change} />.
        </p>
      )}
      {asksInputs && (
        <Field
          label={`Its ${nameChanges(status.changes).join(" and ") || "inputs"} changed. Take them`}
          choices={Object.keys(INPUTS)}
          describe={(choice) => INPUTS[choice] ?? choice}
          value={request.inputs ?? ""}
          onChange={(inputs) => set({ inputs: inputs as RetryRequest["inputs"] })}
        />
      )}
      {(hasPassedSteps || status.from === "failedStep") && (
        <Check
          label="Skip the steps that passed"
          checked={request.from === "failedStep"}
          onChange={(isOn) => set({ from: isOn ? "failedStep" : undefined })}
        />
      )}
      {mayLimit && (
        <Check
          label="Only on the hosts that did not finish"
          checked={request.hosts === "unfinished"}
          onChange={(isOn) => set({ hosts: isOn ? "unfinished" : undefined })}
        />
      )}
      {(status.supersededBy !== undefined || remedies.includes("AllowSuperseded")) && (
        <Check
          label="Even though a later operation has changed the cluster"
          checked={request.allowSuperseded === true}
          onChange={(allowSuperseded) => set({ allowSuperseded })}
        />
      )}
      <Acknowledgements error={refusal} codes={acknowledge} onChange={setAcknowledge} />
    </Ask>
  );
}
