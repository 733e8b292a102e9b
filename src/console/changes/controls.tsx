import { type ReactNode, useState } from "react";
import type { Changes, ClusterChange, FindingCode } from "../../client/index.ts";
import { CancelButton, OverrideButton, VerdictButtons } from "../operations/verdicts.tsx";
import { Ask } from "../parts/ask.tsx";
import { hasRole, isSomeoneElse, mayChange } from "../session/rights.ts";
import { useSession } from "../session/session.ts";
import { Acknowledge } from "../submit/go-ahead.tsx";
import { awaitsApproval, blockingCodes, hasEnded } from "./state.ts";

interface ControlProps {
  change: ClusterChange;
  changes: Changes;
  nameToType?: string;
}

function Retry({ change: { metadata, spec, status }, changes, nameToType }: ControlProps): ReactNode {
  const [acknowledge, setAcknowledge] = useState<FindingCode[]>([]);
  const codes = blockingCodes(status);
  return (
    <Ask
      verb="Retry"
      look="primary"
      question={`Retry ${metadata.name}?`}
      nameToType={acknowledge.length > 0 ? spec.cluster : nameToType}
      onConfirm={() => changes.retry(metadata.name, { acknowledge })}
    >
      <p>
        {status.reason === "GateFailed"
          ? "The gate runs again, and then the change goes on."
          : "A preflight looks at the cluster again, and what is left is planned anew."}
      </p>
      {codes.length > 0 && <p>What is neither fixed nor acknowledged halts it again.</p>}
      {codes.map((code) => (
        <Acknowledge key={code} code={code} codes={acknowledge} onChange={setAcknowledge} />
      ))}
    </Ask>
  );
}

/** Offers the one of pause, resume and retry that fits. A new plan or a new cause closes the dialog. */
function StopOrGo(props: ControlProps): ReactNode {
  const { me } = useSession();
  const { change, changes, nameToType } = props;
  const { namespace, name } = change.metadata;
  const { phase, reason, digest } = change.status;
  if (phase === "Running")
    return (
      <Ask key="pause" verb="Pause" question={`Pause ${name}?`} onConfirm={() => changes.pause(name)}>
        <p>A stage that has begun goes on to its end. No other starts.</p>
      </Ask>
    );
  if (phase === "Halted" && reason !== "PlanChanged")
    return <Retry key={[digest, ...blockingCodes(change.status)].join()} {...props} />;
  if (reason === "Restored" && !hasRole(me, "admin", namespace)) return null;
  return (
    <Ask
      key={digest}
      verb="Resume"
      look="primary"
      question={`Resume ${name}?`}
      nameToType={nameToType}
      onConfirm={() => changes.resume(name)}
    >
      <p>It goes on with the stages that this page shows.</p>
    </Ask>
  );
}

export function ChangeControls({ change }: { change: ClusterChange }): ReactNode {
  const { client, me } = useSession();
  const { metadata, spec, status } = change;
  const { namespace, name } = metadata;
  const { changes } = client.inNamespace(namespace);
  if (!mayChange(me, spec, namespace)) return null;
  // A cancelled change lets its last operation finish, unless it is cancelled again to stop that.
  if (hasEnded(status))
    return (
      status.operation && (
        <Ask
          verb="Stop now"
          look="danger"
          question={`Stop ${status.operation}?`}
          onConfirm={() => changes.cancel(name, { stopRunning: true })}
        >
          <p>It stops where it is, and nothing is undone.</p>
        </Ask>
      )
    );
  // Nobody asked for an automatic change, so its owner may approve it, unless the cluster is protected.
  const isAutomatic = Boolean(status.submittedBy.through ?? status.rollout);
  const nameToType = status.isDestructive ? spec.cluster : undefined;
  return (
    <>
      {awaitsApproval(status) && (
        <VerdictButtons
          collection={changes}
          name={name}
          digest={status.digest}
          mayApprove={isSomeoneElse(me, status.submittedBy) || isAutomatic}
          nameToType={nameToType}
        />
      )}
      {status.reason === "OutsideMaintenanceWindow" && hasRole(me, "admin", namespace) && (
        <OverrideButton collection={changes} name={name} />
      )}
      <StopOrGo change={change} changes={changes} nameToType={nameToType} />
      <CancelButton collection={changes} name={name} />
    </>
  );
}
