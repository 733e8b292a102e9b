import { type ReactNode, useState } from "react";
import { type Client, isFinal, type Operation, type RetryRequest } from "../../client/index.ts";
import { nameChanges } from "../../model/changes.ts";
import { changeOf } from "../changes/state.ts";
import { changeQuery } from "../data/route.ts";
import { Ask } from "../parts/ask.tsx";
import { Check, Field } from "../parts/field.tsx";
import { Link } from "../parts/link.tsx";
import { faultsIn } from "../parts/notice.tsx";
import { hasRole, isSomeoneElse, mayRun } from "../session/rights.ts";
import { useSession } from "../session/session.ts";
import { OverrideButton, VerdictButtons } from "./verdicts.tsx";

interface ControlProps {
  operation: Operation;
  operations: Client["operations"];
  nameToType?: string;
}

const INPUTS = { "As they are now": "current", "As they were": "frozen" } as const;

function Retry({ operation, operations, nameToType }: ControlProps): ReactNode {
  const { metadata, status } = operation;
  const change = changeOf(operation);
  const [request, setRequest] = useState<RetryRequest>({});
  const [inputs, setInputs] = useState<keyof typeof INPUTS>("As they are now");
  const [isSuperseded, setIsSuperseded] = useState(status.supersededBy !== undefined);
  const set = (change: RetryRequest): void => setRequest({ ...request, ...change });
  const hasPassedSteps = status.steps.some(({ phase, stage }) => phase === "Succeeded" && stage !== "failureHook");
  const hasDoneHosts = (status.hostCounts?.Succeeded ?? 0) > 0;
  const retry = async (): Promise<void> => {
    await operations
      .retry(metadata.name, { ...request, inputs: status.hasModified ? INPUTS[inputs] : undefined })
      .catch((error: unknown) => {
        if (faultsIn(error).some(({ remedy }) => remedy === "AllowSuperseded")) setIsSuperseded(true);
        throw error;
      });
    changeQuery({ attempt: undefined });
  };
  return (
    <Ask verb="Retry" look="primary" question={`Retry ${metadata.name}?`} nameToType={nameToType} onConfirm={retry}>
      <p>It runs again as attempt {status.attempt + 1}.</p>
      {change && (
        <p>
          That does not move its change on. For that, retry{" "}
          <Link to="changes" namespace={metadata.namespace} name={change} />.
        </p>
      )}
      {status.hasModified && (
        <Field
          label={`Its ${nameChanges(status.changes).join(" and ")} changed. Take them`}
          choices={Object.keys(INPUTS)}
          value={inputs}
          onChange={(value) => setInputs(value as typeof inputs)}
        />
      )}
      {hasPassedSteps && (
        <Check
          label="Skip the steps that passed"
          checked={request.from === "failedStep"}
          onChange={(isOn) => set({ from: isOn ? "failedStep" : undefined })}
        />
      )}
      {hasDoneHosts && (
        <Check
          label="Only on the hosts that did not finish"
          checked={request.hosts === "unfinished"}
          onChange={(isOn) => set({ hosts: isOn ? "unfinished" : undefined })}
        />
      )}
      {isSuperseded && (
        <Check
          label="Even though a later operation has changed the cluster"
          checked={request.allowSuperseded === true}
          onChange={(allowSuperseded) => set({ allowSuperseded })}
        />
      )}
    </Ask>
  );
}

function Resolve({ operation: { metadata, spec }, operations }: ControlProps): ReactNode {
  const [outcome, setOutcome] = useState<"Failed" | "Succeeded">("Failed");
  const [comment, setComment] = useState("");
  return (
    <Ask
      verb="Resolve"
      look="primary"
      question={`Has ${metadata.name} really stopped?`}
      nameToType={spec.cluster}
      onConfirm={() => operations.resolve(metadata.name, { outcome, comment: comment || undefined })}
    >
      <p>This frees the cluster. If the attempt still runs, the next operation overlaps it.</p>
      <Field
        label="How it ended"
        choices={["Failed", "Succeeded"]}
        value={outcome}
        onChange={(value) => setOutcome(value as typeof outcome)}
      />
      <Field label="Comment" value={comment} onChange={setComment} />
    </Ask>
  );
}

function AfterTheEnd(props: ControlProps): ReactNode {
  const { metadata, status } = props.operation;
  if (status.phase === "Succeeded") return null;
  return (
    <>
      <Retry {...props} />
      {status.reason === "Outdated" && (
        <Ask
          verb="Cancel"
          question={`Cancel ${metadata.name}?`}
          onConfirm={() => props.operations.cancel(metadata.name)}
        >
          <p>It has not started, and then no longer needs a person.</p>
        </Ask>
      )}
    </>
  );
}

export function Controls({ operation }: { operation: Operation }): ReactNode {
  const { client, me } = useSession();
  const {
    metadata: { namespace, name },
    spec,
    status,
  } = operation;
  const { phase, reason } = status;
  const { operations } = client.inNamespace(namespace);
  if (!mayRun(me, spec, namespace)) return null;
  const isAdmin = hasRole(me, "admin", namespace);
  const props = { operation, operations, nameToType: operation.status.isDestructive ? spec.cluster : undefined };
  if (isFinal(phase)) return <AfterTheEnd {...props} />;
  return (
    <>
      {reason === "AwaitingApproval" && (
        <VerdictButtons
          collection={operations}
          name={name}
          digest={status.digest}
          mayApprove={isSomeoneElse(me, status.submittedBy)}
          nameToType={props.nameToType}
        />
      )}
      {isAdmin && reason === "OutsideMaintenanceWindow" && <OverrideButton collection={operations} name={name} />}
      {isAdmin && reason === "Restored" && (
        <Ask
          verb="Resume"
          question={`Let ${name} run?`}
          nameToType={props.nameToType}
          onConfirm={() => operations.resume(name)}
        >
          <p>It may have run since the backup was made.</p>
        </Ask>
      )}
      {isAdmin && phase === "Lost" && <Resolve {...props} />}
      {phase !== "Stopping" && (
        <Ask verb="Cancel" look="danger" question={`Cancel ${name}?`} onConfirm={() => operations.cancel(name)}>
          <p>{phase === "Queued" ? "It has not started." : "It stops where it is, and nothing is undone."}</p>
        </Ask>
      )}
    </>
  );
}
