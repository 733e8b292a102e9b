import type { ReactNode } from "react";
import type { List, Operation } from "../../client/index.ts";
import { PHASES } from "../../model/phases.ts";
import { labelSelectorOf, NOTHING, selectionOf, type Typed, typedIn } from "../data/filters.ts";
import { hrefOf, useUrlQuery } from "../data/route.ts";
import { distinct, labelPairsOf } from "../data/use-clusters.ts";
import { useLive } from "../data/use-live.ts";
import { faultsIn } from "../forms/faults.ts";
import { Badge } from "../parts/badge.tsx";
import { Filter } from "../parts/field.tsx";
import { FullLink, Link } from "../parts/link.tsx";
import { ListFilters } from "../parts/list-filters.tsx";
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

const NO_LABELS = "Write labels as team=edge, with commas between them.";

interface ListProps {
  typed: Typed;
  labels?: string;
  empty: ReactNode;
}

export function OperationList({ typed, labels = "", empty }: ListProps): ReactNode {
  const { client } = useSession();
  const page = pageIn(useUrlQuery());
  const load = async (signal: AbortSignal): Promise<Omit<List<Operation>, "resourceVersion">> => {
    const selection = await selectionOf(client, typed, { phases: PHASES, signal });
    const labelled = (labelSelector: string): ReturnType<typeof load> =>
      client.operations
        .list({ ...selection, labelSelector, page, limit: PAGE_SIZE, signal })
        .catch((error: unknown) => {
          throw faultsIn(error).some(({ path }) => path === "labelSelector")
            ? new Error(NO_LABELS, { cause: error })
            : error;
        });
    if (!selection) return NOTHING;
    // A label may have capitals, so it is first taken as it was typed.
    const selector = labelSelectorOf(labels);
    const found = await labelled(selector);
    return found.totalItems > 0 || selector === selector.toLowerCase() ? found : labelled(selector.toLowerCase());
  };
  const live = useLive(["operations", typed, labels, page], load, 2000);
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
  const query = useUrlQuery();
  const { operations } = useSession().client;
  const { value: recent } = useLive(["labels"], (signal) => operations.list({ signal }), false);
  const labels = distinct(recent?.items.flatMap(({ metadata }) => labelPairsOf(metadata)) ?? []);
  const empty =
    query.size > 0 ? (
      <>
        No operation matches. <a href={hrefOf("operations")}>Clear the filters</a>.
      </>
    ) : (
      "Nothing has run yet. Start with New operation."
    );
  return (
    <Page title="Operations" actions={<NewOperationLink />}>
      <div className="card stack">
        <search className="filters">
          <ListFilters phases={PHASES} />
          <Filter name="labels" label="Labels" placeholder="team=edge" suggestions={labels} />
        </search>
        <OperationList typed={typedIn(query)} labels={query.get("labels") ?? ""} empty={empty} />
      </div>
    </Page>
  );
}
