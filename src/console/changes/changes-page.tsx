import type { ReactNode } from "react";
import type { ChangePhase, ClusterChange } from "../../client/index.ts";
import { useRoute } from "../data/route.ts";
import { selectorOf, useLive } from "../data/use-live.ts";
import { Badge } from "../parts/badge.tsx";
import { Filter } from "../parts/field.tsx";
import { FullLink, Link } from "../parts/link.tsx";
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

/** `fields` are filter values by field. Empty values are ignored. */
export function ChangeList({ fields, empty }: { fields: Record<string, string | null>; empty: string }): ReactNode {
  const { changes } = useSession().client;
  const page = pageIn(useRoute().query);
  const fieldSelector = selectorOf(fields);
  const live = useLive(`${fieldSelector} ${page}`, {
    load: (signal) => changes.list({ fieldSelector, page, limit: PAGE_SIZE, signal }),
    watch: (signal, { resourceVersion }) => changes.watch({ fieldSelector, resourceVersion, signal }),
  });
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

const PHASE_CHOICES: ("" | ChangePhase)[] = ["", "Running", "Paused", "Halted", "Succeeded", "Cancelled"];

export function ChangesPage(): ReactNode {
  const { query } = useRoute();
  const empty =
    query.size > 0
      ? "No change matches."
      : "A change takes a cluster from what it is to what its definition says. Plan one on the cluster's page.";
  return (
    <Page title="Changes">
      <div className="card stack">
        <search className="filters">
          <Filter name="phase" label="Phase" choices={PHASE_CHOICES} placeholder="Any" />
          <Filter name="cluster" label="Cluster" />
        </search>
        <ChangeList
          fields={{ "status.phase": query.get("phase"), "spec.cluster": query.get("cluster") }}
          empty={empty}
        />
      </div>
    </Page>
  );
}
