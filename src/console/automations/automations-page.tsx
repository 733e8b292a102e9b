import type { ReactNode } from "react";
import type { Automation, AutomationSpec, Firing } from "../../client/index.ts";
import type { ResourceId } from "../../model/envelope.ts";
import { goalOf } from "../changes/state.ts";
import { hrefOf, hrefTo, useUrlQuery } from "../data/route.ts";
import { useLive, useOne } from "../data/use-live.ts";
import { Badge } from "../parts/badge.tsx";
import { Link } from "../parts/link.tsx";
import { Empty, Notice } from "../parts/notice.tsx";
import { Loaded, PAGE_SIZE, Page, Pager, pageIn, Section } from "../parts/page.tsx";
import { Table } from "../parts/table.tsx";
import { Time } from "../parts/time.tsx";
import { hasRole } from "../session/rights.ts";
import { useSession } from "../session/session.ts";
import { AutomationControls, AutomationEditor } from "./controls.tsx";
import { degradationOf, holdOf, resultWordOf, stateOf } from "./state.ts";

const MOST_FIRINGS = 5;

function describeSource({ calendar, github, gitlab }: AutomationSpec["eventSources"][number]): string {
  if (calendar)
    return calendar.schedule ? `${calendar.schedule} (${calendar.timezone ?? "UTC"})` : `every ${calendar.interval}`;
  return github ? "GitHub" : gitlab ? "GitLab" : "a webhook";
}

function describeTemplate({ templates }: AutomationSpec, name: string): string {
  const { change, rollout } = templates.find((template) => template.name === name) ?? {};
  if (change) return `${name} (${change.cluster}: ${goalOf(change)})`;
  return rollout?.change ? `${name} (${rollout.clusterSelector}: ${goalOf(rollout.change)})` : name;
}

/** A firing that submitted something shows how that has gone. */
function Outcome({ outcome, result }: Firing): ReactNode {
  return <Badge word={result ? resultWordOf(result) : outcome} />;
}

function Notices({ automation }: { automation: Automation }): ReactNode {
  const [hold, degradation] = [holdOf(automation), degradationOf(automation)];
  return (
    <>
      {hold && (
        <Notice tone="warn">
          <p>{hold.message}</p>
        </Notice>
      )}
      {degradation && degradation.reason !== "IllegalEventSources" && (
        <Notice tone="bad">
          <p>{degradation.message}</p>
        </Notice>
      )}
      {automation.status.illegalEventSources.map((source) => (
        <Notice key={source.name} tone="bad">
          <p>
            <strong>{source.name} is stopped:</strong> {source.message}
          </p>
        </Notice>
      ))}
    </>
  );
}

function AutomationCard({ automation, isListed }: { automation: Automation; isListed?: boolean }): ReactNode {
  const {
    metadata: { namespace, name },
    spec,
    status,
  } = automation;
  const sourceNamed = (source: string): Automation["status"]["eventSources"][number] | undefined =>
    status.eventSources.find((each) => each.name === source);
  return (
    <Section
      title={namespace === "default" ? name : `${namespace}/${name}`}
      aside={<Badge word={stateOf(automation)} />}
      actions={
        <>
          <span className="muted">Runs as {status.owner.user}</span>
          {isListed && <a href={hrefTo("automations", automation.metadata)}>Open</a>}
          <AutomationControls automation={automation} />
        </>
      }
    >
      <Notices automation={automation} />
      <Table
        label={`Sources of ${name}`}
        rows={spec.eventSources}
        columns={[
          { title: "Source", cell: (source) => source.name },
          {
            title: "Fires on",
            cell: (source) => (
              <>
                {describeSource(source)} {!source.calendar && <code>{sourceNamed(source.name)?.path}</code>}
              </>
            ),
          },
          {
            title: "Starts",
            isMinor: true,
            cell: (source) =>
              spec.triggers
                .flatMap(({ eventSource, template }) =>
                  eventSource === source.name ? describeTemplate(spec, template) : [],
                )
                .join(", "),
          },
          { title: "Next firing", cell: (source) => <Time at={sourceNamed(source.name)?.nextFiring} /> },
        ]}
      />
      {status.recentFirings.length === 0 ? (
        <Empty>It has not fired yet.</Empty>
      ) : (
        <Table
          label={`Firings of ${name}`}
          rows={status.recentFirings.slice(0, isListed ? MOST_FIRINGS : undefined)}
          columns={[
            { title: "Fired", cell: ({ time }) => <Time at={time} /> },
            { title: "Template", isMinor: true, cell: ({ template }) => template },
            { title: "Outcome", cell: (firing) => <Outcome {...firing} /> },
            {
              title: "Result",
              cell: (firing) => (
                <>
                  <Link to="operations" namespace={namespace} name={firing.operation} />
                  <Link to="changes" namespace={namespace} name={firing.change} />
                  <Link to="rollouts" namespace={namespace} name={firing.rollout} />{" "}
                  <span className="muted">{firing.result?.message ?? firing.message}</span>
                </>
              ),
            },
          ]}
        />
      )}
    </Section>
  );
}

export function AutomationPage({ id }: { id: ResourceId }): ReactNode {
  const { client, me } = useSession();
  const live = useOne("automations", client.inNamespace(id.namespace).automations, id);
  return (
    <Page title="Automation">
      <Loaded live={live}>
        {(automation) => (
          <>
            <AutomationCard automation={automation} />
            {hasRole(me, "admin", id.namespace) && <AutomationEditor automation={automation} />}
          </>
        )}
      </Loaded>
    </Page>
  );
}

export function AutomationsPage(): ReactNode {
  const {
    client: { automations },
    me,
  } = useSession();
  const page = pageIn(useUrlQuery());
  const query = { page, limit: PAGE_SIZE, sortBy: "metadata.name", ascending: true };
  const live = useLive(["automations", page], (signal) => automations.list({ ...query, signal }), 2000);
  return (
    <Page
      title="Automations"
      actions={
        hasRole(me, "admin") && (
          <a className="button primary" href={hrefOf("automations/new")}>
            New automation
          </a>
        )
      }
    >
      <Loaded live={live}>
        {({ items, totalItems }) => (
          <>
            {items.length === 0 && (
              <div className="card">
                <Empty>An automation submits operations, changes or roll-outs on a schedule or a webhook.</Empty>
              </div>
            )}
            {items.map((automation) => (
              <AutomationCard key={automation.metadata.uid} automation={automation} isListed />
            ))}
            <Pager page={page} total={totalItems} />
          </>
        )}
      </Loaded>
    </Page>
  );
}
