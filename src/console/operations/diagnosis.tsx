import type { ReactNode } from "react";
import type { AttemptStatus, Operation } from "../../client/index.ts";
import { nameChanges } from "../../model/changes.ts";
import type { ResourceId } from "../../model/envelope.ts";
import { useLive } from "../data/use-live.ts";
import { lastWordsOf } from "../log/failure.ts";
import type { LogLines } from "../log/lines.ts";
import { toneOf } from "../parts/badge.tsx";
import { FileDiffs } from "../parts/code.tsx";
import { Notice, Problem } from "../parts/notice.tsx";
import { Section } from "../parts/page.tsx";
import { Time } from "../parts/time.tsx";
import { useSession } from "../session/session.ts";
import { TimeLeft } from "./plays.tsx";

const ADVICE: Record<string, string> = {
  AwaitingApproval: "Review its spec below. Other operations may pass it meanwhile.",
  WaitingForChange: "The change's page can let it through. Its cluster's page links to that.",
  PostHookFailed: "The main action succeeded. A retry that skips the steps that passed runs only the hook.",
  OutOfMemory: "Start a new operation, and give it more under Memory.",
  HostUnreachable: "Check the cluster's hosts, then retry on those that did not finish.",
  RootImage: "Use an image that does not run as root, or set the pod's user in the cluster's Settings.",
  ImagePullFailed: "Check the image's name, and that the nodes may pull it.",
};

/** A script reports no cause of its own, so its last output stands for one. */
function LastWords({ shown: { steps }, log }: { shown: AttemptStatus; log: LogLines }): ReactNode {
  const failed = steps.find(({ phase, stage }) => phase === "Failed" && stage !== "failureHook");
  const words = failed?.actionType === "shell" ? lastWordsOf(log) : [];
  return words.length > 0 && <pre className="wrapped">{words.join("\n")}</pre>;
}

export function Progress({ id, shown: { progress, plays = [] } }: { id: ResourceId; shown: AttemptStatus }): ReactNode {
  const play = plays.findLastIndex(({ startTime }) => startTime) + 1;
  if (!progress) return null;
  const counts = Object.entries(progress.counts ?? {}).flatMap(([name, count]) =>
    count > 0 ? `${count} ${name}` : [],
  );
  return (
    <>
      {progress.task && (
        <p>
          {progress.play && `${progress.play}: `}
          <strong>{progress.task}</strong>
        </p>
      )}
      <p>
        {[plays.length > 1 && `Play ${play} of ${plays.length}`, progress.tasks && `Task ${progress.tasks}`, ...counts]
          .filter(Boolean)
          .map((part) => `${part} · `)}
        Last output <Time at={progress.lastOutputTime} />
      </p>
      <TimeLeft id={id} />
    </>
  );
}

/** Shows the queue position, advice and changes, which apply only to the latest attempt. */
function Outlook({ status: { phase, reason = "", queuePosition, changes } }: Operation): ReactNode {
  const advice =
    phase === "Lost" ? "It holds its cluster. Make sure that its work has stopped, then resolve it." : ADVICE[reason];
  return (
    <>
      {reason === "WaitingForLane" && queuePosition && <p>It is number {queuePosition} in its cluster's lane.</p>}
      {advice && <p>{advice}</p>}
      {changes.length > 0 && (
        <p>
          Changed since it was submitted: <strong>{nameChanges(changes).join(", ")}</strong>.
        </p>
      )}
    </>
  );
}

export function Diagnosis({
  operation,
  shown,
  log,
}: {
  operation: Operation;
  shown: AttemptStatus;
  log: LogLines;
}): ReactNode {
  const { phase, reason, message, attempt } = shown;
  const hasCaveat = phase === "Succeeded" && reason !== undefined;
  const isLatest = attempt === operation.status.attempt;
  return (
    <section aria-label="Diagnosis" aria-live="polite">
      <Notice tone={reason === "AwaitingApproval" || hasCaveat ? "warn" : toneOf(phase)}>
        <h2>
          {phase}
          {reason && reason !== phase && `: ${reason}`}
          {!isLatest && ` (attempt ${attempt} of ${operation.status.attempt})`}
        </h2>
        <p className="message">{message ?? (phase === "Succeeded" && "Every step passed.")}</p>
        {phase === "Running" && (
          <div aria-live="off">
            <Progress id={operation.metadata} shown={shown} />
          </div>
        )}
        {phase === "Failed" && <LastWords shown={shown} log={log} />}
        {isLatest && <Outlook {...operation} />}
      </Notice>
    </section>
  );
}

/** For whoever is about to approve or retry an operation. */
export function ChangesSinceSubmission({ operation: { metadata } }: { operation: Operation }): ReactNode {
  const { operations } = useSession().client.inNamespace(metadata.namespace);
  const { value, error } = useLive(
    ["changed", metadata.uid],
    (signal) => operations.changes(metadata.name, { signal }),
    5000,
  );
  if (!value) return <Problem error={error} />;
  const { changes, diff, supersededBy, findings } = value;
  if (!supersededBy && changes.length + findings.length === 0) return null;
  return (
    <Section title="Changed since it was submitted">
      {supersededBy && (
        <Notice tone="warn">
          <p>The later operation {supersededBy} has changed the cluster, so this one needs a retry to start.</p>
        </Notice>
      )}
      {findings.map(({ code, message }) => (
        <Notice key={code + message} tone="bad">
          <h3>{code}</h3>
          <p className="message">{message}</p>
        </Notice>
      ))}
      {changes.length > 0 && <p>Its {nameChanges(changes).join(" and ")} changed.</p>}
      <FileDiffs diff={diff} />
    </Section>
  );
}
