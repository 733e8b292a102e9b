import { type ReactNode, useState } from "react";
import { isFinal, type Operation } from "../../client/index.ts";
import { Ask } from "../parts/ask.tsx";
import { Field } from "../parts/field.tsx";
import { hasRole, isSomeoneElse, mayRun } from "../session/rights.ts";
import { useSession } from "../session/session.ts";
import { type ControlProps, Retry } from "./retry.tsx";
import { OverrideButton, VerdictButtons } from "./verdicts.tsx";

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
      <Retry key={status.attempt} {...props} />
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
