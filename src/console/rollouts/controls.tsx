import { type ReactNode, useState } from "react";
import type { Rollout } from "../../client/index.ts";
import { awaitsApproval, hasEnded } from "../changes/state.ts";
import { CancelButton, OverrideButton, VerdictButtons } from "../operations/verdicts.tsx";
import { Ask } from "../parts/ask.tsx";
import { Check } from "../parts/field.tsx";
import { hasRole, isSomeoneElse, mayChange, mayRun } from "../session/rights.ts";
import { useSession } from "../session/session.ts";

function Retry({
  rollout: { metadata, spec, status },
  nameToType,
}: {
  rollout: Rollout;
  nameToType?: string;
}): ReactNode {
  const { rollouts } = useSession().client.inNamespace(metadata.namespace);
  const [skipsPassed, setSkipsPassed] = useState(false);
  const [allowSuperseded, setAllowSuperseded] = useState(false);
  const request = { from: skipsPassed ? ("failedStep" as const) : undefined, allowSuperseded };
  const canRetry = status.phase === "Halted" || (status.counts.failed > 0 && status.phase !== "Cancelled");
  return (
    canRetry && (
      <Ask
        verb="Retry"
        look="primary"
        question={`Retry ${metadata.name}?`}
        nameToType={nameToType}
        advice={{ Acknowledge: "A retry cannot acknowledge it. Fix the cause, or start a new roll-out." }}
        onConfirm={() => rollouts.retry(metadata.name, request)}
      >
        {spec.change ? (
          <p>Each cluster that failed gets the rest of its change. Then it goes on.</p>
        ) : (
          <>
            <p>The clusters that failed run again on all of their hosts, with today's inputs. Then it goes on.</p>
            <Check label="Skip the steps that passed" checked={skipsPassed} onChange={setSkipsPassed} />
            <Check
              label="Even where a later operation has changed a cluster"
              checked={allowSuperseded}
              onChange={setAllowSuperseded}
            />
          </>
        )}
      </Ask>
    )
  );
}

export function RolloutControls({ rollout }: { rollout: Rollout }): ReactNode {
  const { client, me } = useSession();
  const {
    metadata: { namespace, name },
    spec,
    status,
  } = rollout;
  const { phase, reason } = status;
  const { rollouts } = client.inNamespace(namespace);
  if (!(spec.operation ? mayRun(me, spec.operation, namespace) : mayChange(me, spec.change ?? {}, namespace)))
    return null;
  const nameToType = status.isDestructive ? name : undefined;
  const retry = <Retry rollout={rollout} nameToType={nameToType} />;
  if (hasEnded(status)) return retry;
  const acceptFailures = reason === "TooManyFailures";
  return (
    <>
      {awaitsApproval(status) && (
        <VerdictButtons
          collection={rollouts}
          name={name}
          digest={status.digest}
          mayApprove={isSomeoneElse(me, status.submittedBy)}
          nameToType={nameToType}
        />
      )}
      {reason === "OutsideMaintenanceWindow" && hasRole(me, "admin", namespace) && (
        <OverrideButton collection={rollouts} name={name} />
      )}
      {retry}
      {phase === "Running" ? (
        <Ask key="pause" verb="Pause" question={`Pause ${name}?`} onConfirm={() => rollouts.pause(name)}>
          <p>{spec.change ? "Stages" : "Operations"} that have begun go on. No other starts.</p>
        </Ask>
      ) : (
        <Ask
          key="resume"
          verb="Resume"
          question={`Resume ${name}?`}
          nameToType={nameToType}
          onConfirm={() => rollouts.resume(name, { acceptFailures })}
        >
          {acceptFailures && (
            <p>It goes on past the failures that it allows, and leaves the failed clusters as they are.</p>
          )}
        </Ask>
      )}
      <CancelButton collection={rollouts} name={name} />
    </>
  );
}
