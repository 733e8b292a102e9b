import type { ReactNode } from "react";
import type { Operation } from "../../client/index.ts";
import { PHASES } from "../../model/phases.ts";
import { hrefOf, useRoute } from "../data/route.ts";
import { selectorOf, useLive } from "../data/use-live.ts";
import { Badge } from "../parts/badge.tsx";
import { Filter } from "../parts/field.tsx";
import { FullLink, Link } from "../parts/link.tsx";
import { Empty } from "../parts/notice.tsx";
import { Loaded, PAGE_SIZE, Page, Pager, pageIn } from "../parts/page.tsx";
import { type Column, Table } from "../parts/table.tsx";
import { Duration, Time } from "../parts/time.tsx";
import { hasRole } from "../session/rights.ts";
import { useSession } from "../session/session.ts";

export function titleOf({ spec, status }: Operation): string {
  return status.steps.find(({ stage }) => stage === "main")?.action ?? spec.actionType;
}

const COLUMNS: Column<Operation>[] = [
  {
    title: "Operation",
    cell: ({ metadata }) => <FullLink to="operations" namespace={metadata.namespace} name={metadata.name} />,
  },
  {
    title: "Cluster",
    isMinor: true,
    cell: ({ metadata, spec }) => <Link to="clusters" namespace={metadata.namespace} name={spec.cluster} />,
  },
  { title: "Action", isMinor: true, cell: (operation) => <code className="clip">{titleOf(operation)}</code> },
  { title: "Phase", cell: ({ status }) => <Badge word={status.phase} /> },
  {
    title: "Detail",
    isMinor: true,
    cell: ({ status }) => (
      <span className="clip">{status.reason ?? (status.phase === "Running" && status.progress?.task)}</span>
    ),
  },
  {
    title: "Took",
    isMinor: true,
    cell: ({ status }) => <Duration startTime={status.startTime} endTime={status.endTime} />,
  },
  { title: "Submitted", cell: ({ metadata }) => <Time at={metadata.creationTimestamp} /> },
];

export function OperationTable({ label, rows }: { label: string; rows: Operation[] }): ReactNode {
  return <Table label={label} rows={rows} columns={COLUMNS} keyOf={({ metadata }) => metadata.uid} />;
}

const PHASE_CHOICES = ["", ...PHASES];

export function NewOperationLink({ namespace, cluster }: { namespace?: string; cluster?: string }): ReactNode {
  const { me } = useSession();
  return (
    hasRole(me, "operator", namespace) && (
      <a className="button primary" href={hrefOf("new", { cluster: cluster && `${namespace}/${cluster}` })}>
        New operation
      </a>
    )
  );
}

interface ListProps {
  /** Filter values by field. Empty values are ignored. */
  fields: Record<string, string | null>;
  name?: string;
  labelSelector?: string;
  empty: ReactNode;
}

export function OperationList({ fields, empty, ...rest }: ListProps): ReactNode {
  const { operations } = useSession().client;
  const page = pageIn(useRoute().query);
  const selection = { ...rest, fieldSelector: selectorOf(fields) };
  const live = useLive(JSON.stringify([selection, page]), {
    load: (signal) => operations.list({ ...selection, page, limit: PAGE_SIZE, signal }),
    watch: (signal, { resourceVersion }) => operations.watch({ ...selection, resourceVersion, signal }),
  });
  return (
    <Loaded live={live}>
      {({ items, totalItems }) => (
        <>
          {items.length > 0 ? <OperationTable label="Operations" rows={items} /> : <Empty>{empty}</Empty>}
          <Pager page={page} total={totalItems} />
        </>
      )}
    </Loaded>
  );
}

export function OperationsPage(): ReactNode {
  const { query } = useRoute();
  const fields = {
    "status.phase": query.get("phase"),
    "spec.cluster": query.get("cluster"),
    "metadata.namespace": query.get("namespace"),
  };
  const empty =
    query.size > 0 ? (
      <>
        No operation matches. <a href={hrefOf("operations")}>Clear the filters</a>.
      </>
    ) : (
      <>
        Nothing has run yet. Start with New operation, or with <code>clusterops apply -f examples/demo</code>.
      </>
    );
  return (
    <Page title="Operations" actions={<NewOperationLink />}>
      <div className="card stack">
        <search className="filters">
          <Filter name="name" label="Name" />
          <Filter name="phase" label="Phase" choices={PHASE_CHOICES} placeholder="Any" />
          <Filter name="cluster" label="Cluster" />
          <Filter name="namespace" label="Namespace" />
          <Filter name="labels" label="Labels" placeholder="team=edge" />
        </search>
        <OperationList
          fields={fields}
          name={query.get("name") ?? undefined}
          labelSelector={query.get("labels") ?? undefined}
          empty={empty}
        />
      </div>
    </Page>
  );
}
