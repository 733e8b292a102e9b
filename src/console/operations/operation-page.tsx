import type { ReactNode } from "react";
import { stringify } from "yaml";
import type { AttemptStatus, Operation } from "../../client/index.ts";
import type { ResourceId } from "../../model/envelope.ts";
import { OperationArtifacts } from "../artifacts/artifacts.tsx";
import { changeOf } from "../changes/state.ts";
import { hrefTo, useUrlQuery } from "../data/route.ts";
import { useOne } from "../data/use-live.ts";
import { LogView } from "../log/log-view.tsx";
import { useLog } from "../log/use-log.ts";
import { Badge } from "../parts/badge.tsx";
import { Code } from "../parts/code.tsx";
import { FullLink, Link } from "../parts/link.tsx";
import { Notice } from "../parts/notice.tsx";
import { Facts, Loaded, Page, Section } from "../parts/page.tsx";
import { Table } from "../parts/table.tsx";
import { Duration, describeSeconds, Time } from "../parts/time.tsx";
import { mayRun } from "../session/rights.ts";
import { useSession } from "../session/session.ts";
import { Controls } from "./controls.tsx";
import { ChangesSinceSubmission, Diagnosis } from "./diagnosis.tsx";
import { HostGrid } from "./host-grid.tsx";
import { Plays } from "./plays.tsx";
import { Timeline } from "./timeline.tsx";
import { Signoff } from "./verdicts.tsx";

function Summary({ operation, shown }: { operation: Operation; shown: AttemptStatus }): ReactNode {
  const { metadata, spec, status } = operation;
  const { namespace, labels = {} } = metadata;
  const change = changeOf(operation);
  const [rollout, automation] = [labels["clusterops.io/rollout"], labels["clusterops.io/automation"]];
  return (
    <Facts
      facts={{
        Cluster: <FullLink to="clusters" namespace={namespace} name={spec.cluster} />,
        Submitted: <Signoff by={status.submittedBy} time={metadata.creationTimestamp} />,
        Change: change && <Link to="changes" namespace={namespace} name={change} />,
        "Roll-out": rollout && <Link to="rollouts" namespace={namespace} name={rollout} />,
        Automation: automation && <Link to="automations" namespace={namespace} name={automation} />,
        Took: shown.startTime && <Duration startTime={shown.startTime} endTime={shown.endTime} />,
        "Window opens": status.windowOpensAt && <Time at={status.windowOpensAt} />,
        [status.approval?.outcome ?? "Approved"]: status.approval && <Signoff {...status.approval} />,
        "Window overridden": shown.windowOverride && <Signoff {...shown.windowOverride} />,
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

function Details({ id, operation, shown }: { id: ResourceId; operation: Operation; shown: AttemptStatus }): ReactNode {
  const { spec, status } = operation;
  const { me } = useSession();
  const needsReview = status.reason === "AwaitingApproval" || status.reason === "Outdated";
  const log = useLog(id, shown);
  return (
    <>
      {shown !== status && (
        <Notice tone="warn">
          <p>
            This is attempt {shown.attempt}, an earlier one.{" "}
            <a href={hrefTo("operations", id)}>See attempt {status.attempt}</a>, which is {status.phase}.
          </p>
        </Notice>
      )}
      <Diagnosis operation={operation} shown={shown} log={log.lines} />
      {needsReview && mayRun(me, spec, id.namespace) && <ChangesSinceSubmission operation={operation} />}
      <Summary operation={operation} shown={shown} />
      <Timeline {...shown} />
      <Plays {...shown} />
      <HostGrid id={id} shown={shown} />
      <OperationArtifacts operation={operation} shown={shown} />
      {shown.startTime && <LogView id={id} log={log} shown={shown} latest={status.attempt} />}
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
  const live = useOne("operations", useSession().client.inNamespace(id.namespace).operations, id);
  const { value } = live;
  const wanted = Number(useUrlQuery().get("attempt"));
  return (
    <Page
      title={id.name}
      aside={value && <Badge word={value.status.phase} />}
      actions={value && <Controls operation={value} />}
    >
      <Loaded live={live}>
        {(operation) => {
          const shown = operation.status.attempts.find(({ attempt }) => attempt === wanted) ?? operation.status;
          return (
            <Details key={`${operation.metadata.uid} ${shown.attempt}`} id={id} operation={operation} shown={shown} />
          );
        }}
      </Loaded>
    </Page>
  );
}
