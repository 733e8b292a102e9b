import type { ReactNode } from "react";
import { stringify } from "yaml";
import type { ClusterChange, Operation } from "../../client/index.ts";
import type { ResourceId } from "../../model/envelope.ts";
import { Nodes } from "../clusters/nodes.tsx";
import { useLive, useOne } from "../data/use-live.ts";
import { Progress } from "../operations/diagnosis.tsx";
import { titleOf } from "../operations/operations-page.tsx";
import { Signoff } from "../operations/verdicts.tsx";
import { Ask } from "../parts/ask.tsx";
import { Badge, toneOf } from "../parts/badge.tsx";
import { Code } from "../parts/code.tsx";
import { FullLink, Link } from "../parts/link.tsx";
import { Meter } from "../parts/meter.tsx";
import { Notice } from "../parts/notice.tsx";
import { Facts, Loaded, Page, Section } from "../parts/page.tsx";
import { Table } from "../parts/table.tsx";
import { Duration, Time } from "../parts/time.tsx";
import { mayChange } from "../session/rights.ts";
import { useSession } from "../session/session.ts";
import { FindingNotice } from "../submit/go-ahead.tsx";
import { ChangeControls } from "./controls.tsx";
import { StageProgress } from "./stages.tsx";
import { awaitsApproval, busyHostsOf, countStages, goalOf, hasEnded, PROVISIONAL } from "./state.ts";

interface Props {
  change: ClusterChange;
}

/** The operation that the change waits for, or that halted it. */
function LatestOperation({ id }: { id: ResourceId }): ReactNode {
  const { value } = useOne("operations", useSession().client.inNamespace(id.namespace).operations, id);
  return (
    <div className="stack tight" aria-live="off">
      <p>
        Operation <Link to="operations" {...id} /> {value && <Badge word={value.status.phase} />}
      </p>
      {value?.status.phase === "Running" && <Progress id={id} shown={value.status} />}
    </div>
  );
}

function describeProgress({ done = "nothing", notDone = "nothing" }): string {
  return `\nDone: ${done}.\nNot done: ${notDone}.`;
}

function Diagnosis({ change: { metadata, status } }: Props): ReactNode {
  const { phase, reason, message, progress, operation, editsNeeded } = status;
  const needsCare = awaitsApproval(status) || reason === "EditNeeded" || reason === "OperationLost";
  const index = status.stages.findIndex((each) => each.phase === "Running");
  const stage = status.stages[index];
  const said = reason === "EditNeeded" && editsNeeded ? undefined : message;
  return (
    <section aria-label="Diagnosis" aria-live="polite">
      <Notice tone={needsCare ? "warn" : toneOf(phase)}>
        <h2>
          {phase}
          {reason && `: ${reason}`}
        </h2>
        <p className="message">
          {said ?? (phase === "Succeeded" && "Every stage is done.")}
          {progress && describeProgress(progress)}
        </p>
        {stage && phase !== "Halted" && (
          <p>
            Stage {index + 1}: <strong>{stage.type}</strong>. {stage.reason}
          </p>
        )}
        {status.isProvisional && !hasEnded(status) && <p>{PROVISIONAL}</p>}
        {operation && <LatestOperation id={{ namespace: metadata.namespace, name: operation }} />}
      </Notice>
    </section>
  );
}

/** What the change leaves for a person to do. */
function LooseEnds({ change: { status } }: Props): ReactNode {
  const { cordoned, editsNeeded } = status;
  return (
    <>
      {cordoned && (
        <Notice tone="warn">
          <h2>May be cordoned</h2>
          <p>{cordoned.join(", ")}</p>
          <p>
            A cordoned node gets no new pods. If no change is to finish its stage, run <code>kubectl uncordon</code> on
            it.
          </p>
        </Notice>
      )}
      {editsNeeded && (
        <Notice tone="warn">
          <h2>Edit the definition</h2>
          {editsNeeded.map((edit) => (
            <p key={edit}>{edit}</p>
          ))}
        </Notice>
      )}
    </>
  );
}

/** The operations that the change's reservation holds back. */
function Waiting({ change: { metadata, spec } }: Props): ReactNode {
  const { client, me } = useSession();
  const { namespace, name } = metadata;
  const { operations, changes } = client.inNamespace(namespace);
  const fieldSelector = `spec.cluster=${spec.cluster},phase=Queued,reason=WaitingForChange`;
  const { value } = useLive(["waiting", metadata.uid], (signal) => operations.list({ fieldSelector, signal }), 2000);
  if (!value?.items.length) return null;
  const letThrough = ({ metadata: { name: operation } }: Operation): ReactNode => (
    <Ask
      verb="Let through"
      question={`Let ${operation} run during ${name}?`}
      onConfirm={() => changes.allow(name, { operation })}
    >
      <p>It runs between the change's operations, on a cluster that may be half-way.</p>
    </Ask>
  );
  return (
    <Section title="Waiting for this change" aside={<span className="muted">{value.totalItems}</span>}>
      <Table
        label="Waiting operations"
        rows={value.items}
        keyOf={(operation) => operation.metadata.uid}
        columns={[
          {
            title: "Operation",
            cell: (each) => <Link to="operations" namespace={namespace} name={each.metadata.name} />,
          },
          { title: "Action", isMinor: true, cell: (each) => <code className="clip">{titleOf(each)}</code> },
          { title: "Queued", isMinor: true, cell: ({ status }) => <Time at={status.queueTime} /> },
          ...(mayChange(me, spec, namespace) ? [{ title: "Exception", cell: letThrough }] : []),
        ]}
      />
    </Section>
  );
}

function verdictLabelOf({ approval, digest }: ClusterChange["status"]): string {
  return approval?.digest === digest ? approval.outcome : "An earlier plan approved";
}

function Details({ change }: Props): ReactNode {
  const { metadata, spec, status } = change;
  const { namespace, name, creationTimestamp } = metadata;
  const automation = metadata.labels?.["clusterops.io/automation"];
  const { approval, digest, stages } = status;
  return (
    <>
      <Diagnosis change={change} />
      <LooseEnds change={change} />
      <Facts
        facts={{
          Cluster: <FullLink to="clusters" namespace={namespace} name={spec.cluster} />,
          Goal: goalOf(spec),
          "Ends at": status.kubeVersion,
          Submitted: <Signoff by={status.submittedBy} time={creationTimestamp} />,
          "Roll-out": status.rollout && <Link to="rollouts" namespace={namespace} name={status.rollout} />,
          Automation: automation && <Link to="automations" namespace={namespace} name={automation} />,
          Took: status.endTime && stages.length > 0 && (
            <Duration startTime={creationTimestamp} endTime={status.endTime} />
          ),
          [verdictLabelOf(status)]: approval && <Signoff {...approval} />,
          "Windows overridden": status.windowOverride && <Signoff {...status.windowOverride} />,
          Digest: digest && <code title={digest}>{digest.slice(0, 12)}</code>,
        }}
      />
      {status.findings.length > 0 && (
        <Section title="Findings">
          {status.findings.map((finding) => (
            <FindingNotice key={finding.code + finding.message} finding={finding} />
          ))}
        </Section>
      )}
      {!hasEnded(status) && <Waiting change={change} />}
      {!hasEnded(status) && (
        <Nodes cluster={{ namespace, name: spec.cluster }} goal={status.kubeVersion} busyHosts={busyHostsOf(status)} />
      )}
      {stages.length > 0 && (
        <Section title="Stages" actions={<Meter {...countStages(status)} />}>
          <StageProgress namespace={namespace} change={name} stages={stages} />
        </Section>
      )}
      <details className="card" open={awaitsApproval(status)}>
        <summary>Spec</summary>
        <Code label="Spec" text={stringify(spec)} />
      </details>
    </>
  );
}

export function ChangePage({ id }: { id: ResourceId }): ReactNode {
  const live = useOne("changes", useSession().client.inNamespace(id.namespace).changes, id);
  const { value } = live;
  return (
    <Page
      title={id.name}
      aside={value && <Badge word={value.status.phase} />}
      actions={value && <ChangeControls change={value} />}
    >
      <Loaded live={live}>{(change) => <Details change={change} />}</Loaded>
    </Page>
  );
}
