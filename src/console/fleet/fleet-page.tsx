import { type ReactNode, useState } from "react";
import { ChangeTable } from "../changes/changes-page.tsx";
import { useLive } from "../data/use-live.ts";
import { NewOperationLink, OperationTable } from "../operations/operations-page.tsx";
import { Badge } from "../parts/badge.tsx";
import { FullLink, Link } from "../parts/link.tsx";
import { Empty } from "../parts/notice.tsx";
import { Loaded, Page, Section } from "../parts/page.tsx";
import { Time } from "../parts/time.tsx";
import { RolloutTable } from "../rollouts/rollouts-page.tsx";
import { useSession } from "../session/session.ts";
import { ClusterTable, NoClusters } from "./cluster-table.tsx";
import { OutcomeChart } from "./outcome-chart.tsx";
import { type Fleet, loadFleet, type Need, whatNeedsAPerson } from "./survey.ts";

const FIRST_NEEDS = 8;

function Needs({ needs }: { needs: Need[] }): ReactNode {
  const [showsAll, setShowsAll] = useState(false);
  return (
    <Section title="Needs a person" aside={<span className="muted">{needs.length}</span>}>
      {needs.length === 0 && <Empty>Nothing has failed, and nothing waits for anyone.</Empty>}
      <ul className="needs">
        {needs
          .slice(0, showsAll ? undefined : FIRST_NEEDS)
          .map(({ word, tone, plural, id, cluster, message, time }) => (
            <li key={`${word} ${plural} ${id.namespace}/${id.name}`}>
              <div>
                <Badge word={word} tone={tone} />
              </div>
              <div>
                {plural === "automations" && "The automation "}
                {plural === "changes" && "The change "}
                <FullLink to={plural} namespace={id.namespace} name={id.name} />
                {cluster && (
                  <>
                    {" "}
                    on <Link to="clusters" namespace={id.namespace} name={cluster} />
                  </>
                )}
                <p className="muted message">{message}</p>
              </div>
              <span className="muted">
                <Time at={time} />
              </span>
            </li>
          ))}
      </ul>
      {!showsAll && needs.length > FIRST_NEEDS && (
        <div>
          <button type="button" onClick={() => setShowsAll(true)}>
            Show all {needs.length}
          </button>
        </div>
      )}
    </Section>
  );
}

function Overview({ fleet }: { fleet: Fleet }): ReactNode {
  const { clusters, running, recent } = fleet;
  const rollouts = fleet.rollouts.filter(({ status }) => status.phase !== "Halted");
  const changes = fleet.changes.filter(({ status }) => status.phase !== "Halted");
  const needs = whatNeedsAPerson(fleet);
  if (clusters.length === 0 && needs.length === 0)
    return (
      <div className="card">
        <NoClusters />
      </div>
    );
  return (
    <>
      <Needs needs={needs} />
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
      <ClusterTable clusters={clusters} />
    </>
  );
}

export function FleetPage(): ReactNode {
  const { client } = useSession();
  const live = useLive("fleet", {
    load: (signal) => loadFleet(client, signal),
    watch: (signal, { resourceVersion }) => client.operations.watch({ resourceVersion, signal }),
    everyMs: 10_000,
  });
  return (
    <Page title="Fleet" actions={<NewOperationLink />}>
      <Loaded live={live}>{(fleet) => <Overview fleet={fleet} />}</Loaded>
    </Page>
  );
}
