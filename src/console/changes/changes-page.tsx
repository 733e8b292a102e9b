import type { ReactNode } from "react";
import type { ChangePhase, ClusterChange } from "../../client/index.ts";
import { NOTHING, selectionOf, type Typed, typedIn } from "../data/filters.ts";
import { useUrlQuery } from "../data/route.ts";
import { useLive } from "../data/use-live.ts";
import { Badge } from "../parts/badge.tsx";
import { FullLink, Link } from "../parts/link.tsx";
import { ListFilters } from "../parts/list-filters.tsx";
import { Meter } from "../parts/meter.tsx";
import { Empty } from "../parts/notice.tsx";
import { Loaded, PAGE_SIZE, Page, Pager, pageIn } from "../parts/page.tsx";
import { type Column, Table } from "../parts/table.tsx";
import { Time } from "../parts/time.tsx";
import { useSession } from "../session/session.ts";
import { countStages, goalOf } from "./state.ts";

const COLUMNS: Column<ClusterChange>[] = [
  {
    title: "Change",
    cell: ({ metadata }) => <FullLink to="changes" namespace={metadata.namespace} name={metadata.name} />,
  },
  {
    title: "Cluster",
    isMinor: true,
    cell: ({ metadata, spec }) => <Link to="clusters" namespace={metadata.namespace} name={spec.cluster} />,
  },
  { title: "Goal", isMinor: true, cell: ({ spec }) => <span className="clip">{goalOf(spec)}</span> },
  { title: "Phase", cell: ({ status }) => <Badge word={status.phase} /> },
  { title: "Detail", isMinor: true, cell: ({ status }) => status.reason },
  { title: "Stages", cell: ({ status }) => status.stages.length > 0 && <Meter {...countStages(status)} /> },
  { title: "Submitted", isMinor: true, cell: ({ metadata }) => <Time at={metadata.creationTimestamp} /> },
];

export function ChangeTable({ rows }: { rows: ClusterChange[] }): ReactNode {
  return <Table label="Changes" rows={rows} columns={COLUMNS} keyOf={({ metadata }) => metadata.uid} />;
}

const PHASES: ChangePhase[] = ["Running", "Paused", "Halted", "Succeeded", "Cancelled"];

export function ChangeList({ typed, empty }: { typed: Typed; empty: string }): ReactNode {
  const { client } = useSession();
  const page = pageIn(useUrlQuery());
  const live = useLive(
    ["changes", typed, page],
    async (signal) => {
      const selection = await selectionOf(client, typed, { phases: PHASES, signal });
      return selection ? client.changes.list({ ...selection, page, limit: PAGE_SIZE, signal }) : NOTHING;
    },
    2000,
  );
  return (
    <Loaded live={live}>
      {({ items, totalItems }) => (
        <>
          {items.length > 0 ? <ChangeTable rows={items} /> : <Empty>{empty}</Empty>}
          <Pager page={page} total={totalItems} />
        </>
      )}
    </Loaded>
  );
}

export function ChangesPage(): ReactNode {
  const query = useUrlQuery();
  const empty =
    query.size > 0
      ? "No change matches."
      : "A change takes a cluster from what it is to what its definition says. Plan one on the cluster's page.";
  return (
    <Page title="Changes">
      <div className="card stack">
        <search className="filters">
          <ListFilters phases={PHASES} />
        </search>
        <ChangeList typed={typedIn(query)} empty={empty} />
      </div>
    </Page>
  );
}
