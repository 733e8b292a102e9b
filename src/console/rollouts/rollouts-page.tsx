import type { ReactNode } from "react";
import type { Rollout } from "../../client/index.ts";
import { goalOf } from "../changes/state.ts";
import { useRoute } from "../data/route.ts";
import { useLive } from "../data/use-live.ts";
import { Badge } from "../parts/badge.tsx";
import { FullLink } from "../parts/link.tsx";
import { Meter } from "../parts/meter.tsx";
import { Empty } from "../parts/notice.tsx";
import { Loaded, PAGE_SIZE, Page, Pager, pageIn } from "../parts/page.tsx";
import { type Column, Table } from "../parts/table.tsx";
import { Time } from "../parts/time.tsx";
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
  const { rollouts } = useSession().client;
  const page = pageIn(useRoute().query);
  const live = useLive(`${page}`, {
    load: (signal) => rollouts.list({ page, limit: PAGE_SIZE, signal }),
    watch: (signal, { resourceVersion }) => rollouts.watch({ resourceVersion, signal }),
  });
  return (
    <Page title="Roll-outs">
      <Loaded live={live}>
        {({ items, totalItems }) => (
          <div className="card stack">
            {items.length > 0 ? (
              <RolloutTable rows={items} />
            ) : (
              <Empty>
                A roll-out runs one operation or change on many clusters, in waves. Start one with{" "}
                <code>clusterops rollout start -l tier=edge --playbook ping.yml</code>.
              </Empty>
            )}
            <Pager page={page} total={totalItems} />
          </div>
        )}
      </Loaded>
    </Page>
  );
}
