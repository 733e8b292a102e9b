import type { ReactNode } from "react";
import type {
  AttentionItem,
  Client,
  Cluster,
  ClusterChange,
  Operation,
  Resource,
  Rollout,
} from "../../client/index.ts";
import { ChangeTable } from "../changes/changes-page.tsx";
import { hrefOf } from "../data/route.ts";
import { useLive } from "../data/use-live.ts";
import { NewOperationLink, OperationTable } from "../operations/operations-page.tsx";
import { Empty } from "../parts/notice.tsx";
import { Loaded, Page, Section } from "../parts/page.tsx";
import { RolloutTable } from "../rollouts/rollouts-page.tsx";
import { hasRole } from "../session/rights.ts";
import { useSession } from "../session/session.ts";
import { AttentionList } from "./attention.tsx";
import { ClusterTable, Glance, NoClusters, rowsOf } from "./cluster-table.tsx";
import { OutcomeChart } from "./outcome-chart.tsx";

interface Fleet {
  attention: AttentionItem[];
  clusters: Cluster[];
  running: Operation[];
  recent: Operation[];
  changes: ClusterChange[];
  rollouts: Rollout[];
}

async function loadFleet(client: Client, signal: AbortSignal): Promise<Fleet> {
  // Each phase has an index of its own. What changes phase between two calls comes in both.
  const inPhases = async <Item extends Resource>(
    collection: { listAll: (options: object) => Promise<Item[]> },
    ...phases: string[]
  ): Promise<Item[]> => {
    const found = await Promise.all(
      phases.map((phase) => collection.listAll({ fieldSelector: `phase=${phase}`, signal })),
    );
    return [...new Map(found.flat().map((item) => [item.metadata.uid, item])).values()];
  };
  const [attention, clusters, running, { items: recent }, changes, rollouts] = await Promise.all([
    client.attention.list({ signal }),
    client.clusters.listAll({ signal }),
    inPhases(client.operations, "Running", "Starting", "Stopping"),
    client.operations.list({ signal }),
    inPhases(client.changes, "Running", "Paused"),
    inPhases(client.rollouts, "Running", "Paused"),
  ]);
  return { attention, clusters, running, recent, changes, rollouts };
}

function Overview({ attention, clusters, running, recent, changes, rollouts }: Fleet): ReactNode {
  if (clusters.length === 0 && attention.length === 0)
    return (
      <div className="card">
        <NoClusters />
      </div>
    );
  const rows = rowsOf(clusters, attention);
  return (
    <>
      <Glance rows={rows} />
      <AttentionList items={attention} />
      <Section
        title="Running"
        aside={<span className="muted">{rollouts.length + changes.length + running.length}</span>}
      >
        {rollouts.length > 0 && <RolloutTable rows={rollouts} />}
        {changes.length > 0 && <ChangeTable rows={changes} />}
        {running.length > 0 ? (
          <OperationTable label="Running operations" rows={running} />
        ) : (
          <Empty>No operation runs right now.</Empty>
        )}
      </Section>
      <OutcomeChart operations={recent} />
      <ClusterTable rows={rows} />
    </>
  );
}

export function FleetPage(): ReactNode {
  const { client, me } = useSession();
  const live = useLive(["fleet"], (signal) => loadFleet(client, signal), 2000);
  const actions = (
    <>
      {hasRole(me, "admin") && (
        <a className="button" href={hrefOf("clusters/new")}>
          Add a cluster
        </a>
      )}
      <NewOperationLink />
    </>
  );
  return (
    <Page title="Fleet" actions={actions}>
      <Loaded live={live}>{(fleet) => <Overview {...fleet} />}</Loaded>
    </Page>
  );
}
