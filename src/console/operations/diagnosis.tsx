import type { ReactNode } from "react";
import type { AttemptStatus, Operation } from "../../client/index.ts";
import { nameChanges } from "../../model/changes.ts";
import type { ResourceId } from "../../model/envelope.ts";
import { useLive } from "../data/use-live.ts";
import { plainText } from "../log/lines.ts";
import { toneOf } from "../parts/badge.tsx";
import { FileDiffs } from "../parts/code.tsx";
import { Notice, Problem } from "../parts/notice.tsx";
import { Section } from "../parts/page.tsx";
import { Time } from "../parts/time.tsx";
import { useSession } from "../session/session.ts";

const LAST_WORDS = 6;

const ADVICE: Record<string, string> = {
  AwaitingApproval: "Review its spec below. Other operations may pass it meanwhile.",
  WaitingForChange: "The change's page can let it through. Its cluster's page links to that.",
  PostHookFailed: "The main action succeeded. A retry from the failed step runs only the hook.",
  OutOfMemory: "Submit it again with more memory in spec.resources.",
  HostUnreachable: "Check the cluster's hosts, then retry on those that did not finish.",
  RootImage: "Use an image that does not run as root, or set the user in the cluster's pod settings.",
  ImagePullFailed: "Check the image's name, and that the nodes may pull it.",
};

/** Shows the failed step's last output, for a step that reports no cause of its own. */
function LastWords({ id, attempt }: { id: ResourceId; attempt: number }): ReactNode {
  const { operations } = useSession().client.inNamespace(id.namespace);
  const { value = "" } = useLive(`${attempt}`, {
    load: (signal) => operations.log(id.name, { attempt, tail: 200, follow: true, signal }),
  });
  const lines = value.split("\n").map(plainText);
  const end = lines.findIndex((line) => /^\[clusterops\] .* exited with code [1-9]/.test(line));
  const start = lines.findLastIndex((line, index) => index < end && line.startsWith("[clusterops] "));
  const words = lines
    .slice(start + 1, Math.max(0, end))
    .filter((line) => line.trim())
    .slice(-LAST_WORDS);
  return words.length > 0 && <pre className="wrapped">{words.join("\n")}</pre>;
}

export function Progress({ progress }: AttemptStatus): ReactNode {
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
        {[progress.tasks && `Task ${progress.tasks}`, ...counts].filter(Boolean).map((part) => `${part} · `)}Last output{" "}
        <Time at={progress.lastOutputTime} />
      </p>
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

export function Diagnosis({ operation, shown }: { operation: Operation; shown: AttemptStatus }): ReactNode {
  const { phase, reason, message, attempt, steps } = shown;
  const failed = steps.find((step) => step.phase === "Failed");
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
            <Progress {...shown} />
          </div>
        )}
        {phase === "Failed" && failed?.actionType === "shell" && (
          <LastWords id={operation.metadata} attempt={attempt} />
        )}
        {isLatest && <Outlook {...operation} />}
      </Notice>
    </section>
  );
}

/** For whoever is about to approve or retry an operation. */
export function ChangesSinceSubmission({ operation: { metadata } }: { operation: Operation }): ReactNode {
  const { operations } = useSession().client.inNamespace(metadata.namespace);
  const { value, error } = useLive(`changes ${metadata.uid} ${metadata.resourceVersion}`, {
    load: (signal) => operations.changes(metadata.name, { signal }),
    everyMs: 5000,
  });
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
