import { type ReactNode, useState } from "react";
import {
  type Artifact,
  type AttemptStatus,
  type Cluster,
  ConnectionError,
  type Operation,
} from "../../client/index.ts";
import { artifactName, describeKept, formatSize } from "../../model/artifacts.ts";
import { hrefTo, useUrlQuery } from "../data/route.ts";
import { saveStream } from "../data/save.ts";
import { useAction } from "../data/use-action.ts";
import { useLive } from "../data/use-live.ts";
import { Ask } from "../parts/ask.tsx";
import { Badge } from "../parts/badge.tsx";
import { Empty, Problem } from "../parts/notice.tsx";
import { Loaded, PAGE_SIZE, Pager, pageIn, Section } from "../parts/page.tsx";
import { type Column, Table } from "../parts/table.tsx";
import { Time } from "../parts/time.tsx";
import { hasRole } from "../session/rights.ts";
import { useSession } from "../session/session.ts";

const NOT_FOR_VIEWERS = "Listing and downloading artifacts needs the operator role.";

function Download({ namespace, artifact }: { namespace: string; artifact: Artifact }): ReactNode {
  const { operations } = useSession().client.inNamespace(namespace);
  const { operation, attempt, path, size, sha256 } = artifact;
  const { run, isBusy, error } = useAction();
  const [percent, setPercent] = useState(0);
  async function* counted(): AsyncGenerator<Uint8Array> {
    let received = 0;
    for await (const chunk of operations.streamArtifact(operation, path, { attempt, sha256 })) {
      received += chunk.length;
      setPercent(Math.floor((100 * received) / size));
      yield chunk;
    }
  }
  const download = (): void => {
    setPercent(0);
    void run(() => saveStream(path.slice(path.lastIndexOf("/") + 1), size, counted()));
  };
  return (
    <div className="stack tight">
      <div>
        <button type="button" aria-label={`Download ${path}`} disabled={isBusy} onClick={download}>
          {isBusy ? `${percent}%` : "Download"}
        </button>
      </div>
      <Problem error={error} note={error instanceof ConnectionError ? "The file was not saved." : undefined} />
    </div>
  );
}

function columnsIn(namespace: string): Column<Artifact>[] {
  return [
    {
      title: "Path",
      cell: ({ path, isComplete }) => (
        <>
          {path} {!isComplete && <Badge word="May be partial" tone="warn" />}
        </>
      ),
    },
    { title: "Size", cell: ({ size }) => formatSize(size) },
    { title: "SHA-256", isMinor: true, cell: ({ sha256 }) => <code title={sha256}>{sha256.slice(0, 12)}</code> },
    { title: "Kept", isMinor: true, cell: ({ time }) => <Time at={time} /> },
    { title: "File", cell: (artifact) => <Download namespace={namespace} artifact={artifact} /> },
  ];
}

function AttemptFiles({
  operation,
  shown,
  kept,
}: {
  operation: Operation;
  shown: AttemptStatus;
  kept: string;
}): ReactNode {
  const { client, me } = useSession();
  const { namespace, name, uid } = operation.metadata;
  const { operations } = client.inNamespace(namespace);
  const attempt = shown === operation.status ? undefined : shown.attempt;
  const live = useLive(
    ["artifacts", uid, shown.attempt, kept],
    (signal) => operations.artifacts(name, { attempt, signal }),
    60_000,
  );
  const deletion = hasRole(me, "admin", namespace) && Boolean(live.value?.length) && (
    <Ask
      verb="Delete"
      look="danger"
      question={`Delete the artifacts of every attempt of ${name}?`}
      nameToType={name}
      onConfirm={() => operations.deleteArtifacts(name)}
    />
  );
  return (
    <Section title="Artifacts" aside={<span className="muted">{kept}</span>} actions={deletion}>
      <Loaded live={live}>
        {(items) =>
          items.length > 0 ? (
            <Table label="Artifacts" rows={items} keyOf={artifactName} columns={columnsIn(namespace)} />
          ) : (
            <Empty>They have expired, or were deleted.</Empty>
          )
        }
      </Loaded>
    </Section>
  );
}

export function OperationArtifacts({ operation, shown }: { operation: Operation; shown: AttemptStatus }): ReactNode {
  const { me } = useSession();
  const { metadata, status } = operation;
  // The service adds the files of carried steps only for the latest attempt.
  const kept = describeKept(shown, shown === status ? status.attempts : []);
  if (!kept) return null;
  if (hasRole(me, "operator", metadata.namespace))
    return <AttemptFiles operation={operation} shown={shown} kept={kept} />;
  return (
    <Section title="Artifacts" aside={<span className="muted">{kept}</span>}>
      <Empty>{NOT_FOR_VIEWERS}</Empty>
    </Section>
  );
}

function ClusterFiles({ cluster: { metadata } }: { cluster: Cluster }): ReactNode {
  const { namespace, name, uid } = metadata;
  const { clusters } = useSession().client.inNamespace(namespace);
  const page = pageIn(useUrlQuery());
  const live = useLive(
    ["cluster's artifacts", uid, page],
    (signal) => clusters.artifacts(name, { page, limit: PAGE_SIZE, signal }),
    15_000,
  );
  const origin: Column<Artifact> = {
    title: "Operation",
    cell: ({ operation, attempt }) => (
      <a href={hrefTo("operations", { namespace, name: operation }, { attempt })}>
        {operation}
        {attempt > 1 && `, attempt ${attempt}`}
      </a>
    ),
  };
  return (
    <Loaded live={live}>
      {({ items, totalItems }) => (
        <>
          {items.length > 0 ? (
            <Table label="Artifacts" rows={items} keyOf={artifactName} columns={[origin, ...columnsIn(namespace)]} />
          ) : (
            <Empty>There are none that you may read. A step keeps a file by writing it to $ARTIFACTS_DIR.</Empty>
          )}
          <Pager page={page} total={totalItems} />
        </>
      )}
    </Loaded>
  );
}

export function ClusterArtifacts({ cluster }: { cluster: Cluster }): ReactNode {
  const mayList = hasRole(useSession().me, "operator", cluster.metadata.namespace);
  return (
    <Section title="Artifacts">
      {mayList ? <ClusterFiles cluster={cluster} /> : <Empty>{NOT_FOR_VIEWERS}</Empty>}
    </Section>
  );
}
