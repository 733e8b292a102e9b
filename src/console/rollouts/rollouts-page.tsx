import type { ReactNode } from "react";
import type { Rollout } from "../../client/index.ts";
import { goalOf } from "../changes/state.ts";
import { hrefOf, useUrlQuery } from "../data/route.ts";
import { useLive } from "../data/use-live.ts";
import { Badge } from "../parts/badge.tsx";
import { FullLink } from "../parts/link.tsx";
import { Meter } from "../parts/meter.tsx";
import { Empty } from "../parts/notice.tsx";
import { Loaded, PAGE_SIZE, Page, Pager, pageIn } from "../parts/page.tsx";
import { type Column, Table } from "../parts/table.tsx";
import { Time } from "../parts/time.tsx";
import { hasRole } from "../session/rights.ts";
import { useSession } from "../session/session.ts";

const COLUMNS: Column<Rollout>[] = [
  {
    title: "Roll-out",
    cell: ({ metadata }) => <FullLink to="rollouts" namespace={metadata.namespace} name={metadata.name} />,
  },
  {
    title: "Action",
    isMinor: true,
    cell: ({ spec: { operation, change } }) =>
      operation ? <code className="clip">{operation.action ?? operation.actionType}</code> : goalOf(change ?? {}),
  },
  { title: "Phase", cell: ({ status }) => <Badge word={status.phase} /> },
  { title: "Detail", isMinor: true, cell: ({ status }) => status.reason },
  { title: "Progress", cell: ({ status }) => <Meter {...status.counts} /> },
  { title: "Submitted", isMinor: true, cell: ({ metadata }) => <Time at={metadata.creationTimestamp} /> },
];

export function RolloutTable({ rows }: { rows: Rollout[] }): ReactNode {
  return <Table label="Roll-outs" rows={rows} columns={COLUMNS} />;
}

export function RolloutsPage(): ReactNode {
  const {
    client: { rollouts },
    me,
  } = useSession();
  const page = pageIn(useUrlQuery());
  const live = useLive(["rollouts", page], (signal) => rollouts.list({ page, limit: PAGE_SIZE, signal }), 2000);
  return (
    <Page
      title="Roll-outs"
      actions={
        hasRole(me, "operator") && (
          <a className="button primary" href={hrefOf("rollouts/new")}>
            New roll-out
          </a>
        )
      }
    >
      <Loaded live={live}>
        {({ items, totalItems }) => (
          <div className="card stack">
            {items.length > 0 ? (
              <RolloutTable rows={items} />
            ) : (
              <Empty>A roll-out runs one operation or change on many clusters, in waves.</Empty>
            )}
            <Pager page={page} total={totalItems} />
          </div>
        )}
      </Loaded>
    </Page>
  );
}
