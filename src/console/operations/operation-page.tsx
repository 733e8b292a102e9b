import type { ReactNode } from "react";
import { stringify } from "yaml";
import type { AttemptStatus, Operation } from "../../client/index.ts";
import type { ResourceId } from "../../model/envelope.ts";
import { OperationArtifacts } from "../artifacts/artifacts.tsx";
import { changeOf } from "../changes/state.ts";
import { hrefTo, useRoute } from "../data/route.ts";
import { useOne } from "../data/use-live.ts";
import { LogView } from "../log/log-view.tsx";
import { Badge } from "../parts/badge.tsx";
import { Code } from "../parts/code.tsx";
import { FullLink, Link } from "../parts/link.tsx";
import { Facts, Loaded, Page, Section } from "../parts/page.tsx";
import { Table } from "../parts/table.tsx";
import { Duration, describeSeconds, Time } from "../parts/time.tsx";
import { mayRun } from "../session/rights.ts";
import { useSession } from "../session/session.ts";
import { Controls } from "./controls.tsx";
import { ChangesSinceSubmission, Diagnosis } from "./diagnosis.tsx";
import { HostGrid } from "./host-grid.tsx";
import { Timeline } from "./timeline.tsx";
import { Said } from "./verdicts.tsx";

function Summary({ operation, shown }: { operation: Operation; shown: AttemptStatus }): ReactNode {
  const { metadata, spec, status } = operation;
  const { namespace, labels = {} } = metadata;
  const change = changeOf(operation);
  const rollout = labels["clusterops.io/rollout"];
  return (
    <Facts
      facts={{
        Cluster: <FullLink to="clusters" namespace={namespace} name={spec.cluster} />,
        Submitted: <Said by={status.submittedBy} time={metadata.creationTimestamp} />,
        Change: change && <Link to="changes" namespace={namespace} name={change} />,
        "Roll-out": rollout && <Link to="rollouts" namespace={namespace} name={rollout} />,
        Automation: labels["clusterops.io/automation"],
        Took: shown.startTime && <Duration startTime={shown.startTime} endTime={shown.endTime} />,
        "Window opens": status.windowOpensAt && <Time at={status.windowOpensAt} />,
        [status.approval?.outcome ?? "Approved"]: status.approval && <Said {...status.approval} />,
        "Window overridden": shown.windowOverride && <Said {...shown.windowOverride} />,
        Image: shown.image,
        Job: shown.jobRef && `${shown.jobRef.namespace}/${shown.jobRef.name}`,
        Digest: <code title={shown.digest}>{shown.digest.slice(0, 12)}</code>,
      }}
    />
  );
}

function Attempts({ id, attempts }: { id: ResourceId; attempts: AttemptStatus[] }): ReactNode {
  return (
    <Section title="Attempts">
      <Table
        label="Attempts"
        rows={attempts.toReversed()}
        columns={[
          {
            title: "Attempt",
            cell: ({ attempt }) => <a href={hrefTo("operations", id, { attempt })}>Attempt {attempt}</a>,
          },
          { title: "Phase", cell: ({ phase }) => <Badge word={phase} /> },
          { title: "Queued", isMinor: true, cell: ({ queueTime }) => <Time at={queueTime} /> },
          {
            title: "Took",
            isMinor: true,
            cell: ({ startTime, endTime }) => <Duration startTime={startTime} endTime={endTime} />,
          },
          { title: "Message", cell: ({ message }) => message },
        ]}
      />
    </Section>
  );
}

function Details({ id, operation }: { id: ResourceId; operation: Operation }): ReactNode {
  const { spec, status } = operation;
  const { me } = useSession();
  const needsReview = status.reason === "AwaitingApproval" || status.reason === "Outdated";
  const wanted = Number(useRoute().query.get("attempt"));
  const shown = status.attempts.find(({ attempt }) => attempt === wanted) ?? status;
  return (
    <>
      <Diagnosis operation={operation} shown={shown} />
      {needsReview && mayRun(me, spec, id.namespace) && <ChangesSinceSubmission operation={operation} />}
      <Summary operation={operation} shown={shown} />
      <Timeline {...shown} />
      <HostGrid id={id} shown={shown} />
      <OperationArtifacts operation={operation} shown={shown} />
      {shown.startTime && (
        <LogView key={`${operation.metadata.uid} ${shown.attempt}`} id={id} attempt={shown.attempt} />
      )}
      {status.attempts.length > 0 && <Attempts id={id} attempts={[...status.attempts, status]} />}
      {shown.slowestTasks?.length ? (
        <details className="card">
          <summary>Slowest tasks</summary>
          <Table
            label="Slowest tasks"
            rows={shown.slowestTasks}
            columns={[
              { title: "Task", cell: ({ task }) => task },
              { title: "Took", cell: ({ seconds }) => describeSeconds(seconds) },
            ]}
          />
        </details>
      ) : null}
      <details className="card" open={status.reason === "AwaitingApproval"}>
        <summary>Spec</summary>
        <Code label="Spec" text={stringify(spec)} />
      </details>
    </>
  );
}

export function OperationPage({ id }: { id: ResourceId }): ReactNode {
  const live = useOne(useSession().client.inNamespace(id.namespace).operations, id);
  const { value } = live;
  return (
    <Page
      title={id.name}
      aside={value && <Badge word={value.status.phase} />}
      actions={value && <Controls operation={value} />}
    >
      <Loaded live={live}>{(operation) => <Details id={id} operation={operation} />}</Loaded>
    </Page>
  );
}
