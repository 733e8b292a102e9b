import type { ReactNode } from "react";
import type { AuditEntry } from "../../client/index.ts";
import { changeQuery, useUrlQuery } from "../data/route.ts";
import { distinct } from "../data/use-clusters.ts";
import { useLive } from "../data/use-live.ts";
import { Badge } from "../parts/badge.tsx";
import { Filter } from "../parts/field.tsx";
import { Empty } from "../parts/notice.tsx";
import { Loaded, PAGE_SIZE, Page, pageIn } from "../parts/page.tsx";
import { type Column, Table } from "../parts/table.tsx";
import { Time } from "../parts/time.tsx";
import { useSession } from "../session/session.ts";

const OUTCOMES = ["", "done", "failed", "refused"];

const COLUMNS: Column<AuditEntry>[] = [
  { title: "When", cell: ({ time }) => <Time at={time} /> },
  {
    title: "Who",
    cell: ({ actor, address }) => (
      <>
        {actor?.user ?? "Unknown"}
        <p className="muted">{actor?.through ?? address}</p>
      </>
    ),
  },
  {
    title: "What",
    cell: ({ action, namespace, resource }) => (
      <>
        {action}
        <p className="muted">
          {namespace && namespace !== "default" && `${namespace}: `}
          {resource}
        </p>
      </>
    ),
  },
  { title: "Outcome", cell: ({ outcome }) => <Badge word={outcome} /> },
  { title: "Detail", isMinor: true, cell: ({ detail }) => <span className="message">{detail}</span> },
];

/** A date is a day of the reader's own time zone. */
function timeOn(date: string | null, time: string): string | undefined {
  const moment = new Date(`${date}T${time}`);
  return Number.isNaN(moment.getTime()) ? undefined : moment.toISOString();
}

export function AuditPage(): ReactNode {
  const { client } = useSession();
  const query = useUrlQuery();
  const page = pageIn(query);
  const [user, action, resource, outcome] = ["user", "action", "resource", "outcome"].map(
    (name) => query.get(name) ?? undefined,
  );
  const [since, until] = [timeOn(query.get("from"), "00:00:00"), timeOn(query.get("to"), "23:59:59.999")];
  const search = {
    user,
    action,
    resource,
    outcome: outcome as AuditEntry["outcome"],
    since,
    until,
    limit: page * PAGE_SIZE,
  };
  const live = useLive(["audit", search], (signal) => client.audit({ ...search, match: "part", signal }), 10_000);
  const { value: actions } = useLive(["audit's actions"], (signal) => client.auditActions({ signal }), false);
  const seen = (read: (entry: AuditEntry) => string | undefined): string[] =>
    distinct(live.value?.flatMap((entry) => read(entry) ?? []) ?? []);
  return (
    <Page title="Audit trail">
      <div className="card stack">
        <search className="filters">
          <Filter name="user" label="User" suggestions={seen(({ actor }) => actor?.user)} />
          <Filter name="action" label="Action" placeholder="approve" suggestions={actions} />
          <Filter
            name="resource"
            label="Resource"
            placeholder="add-node4"
            suggestions={seen((entry) => entry.resource)}
          />
          <Filter name="outcome" label="Outcome" choices={OUTCOMES} placeholder="Any" />
          <Filter name="from" label="From" type="date" />
          <Filter name="to" label="To" type="date" />
        </search>
        <Loaded live={live}>
          {(entries) => (
            <>
              {entries.length > 0 ? (
                <Table label="Audit entries" rows={entries} columns={COLUMNS} keyOf={({ id }) => id} />
              ) : (
                <Empty>No entry matches. Every write and every refusal is recorded, so try fewer filters.</Empty>
              )}
              {entries.length === search.limit && (
                <div>
                  <button type="button" onClick={() => changeQuery({ page: page + 1 })}>
                    Show older ones too
                  </button>
                </div>
              )}
            </>
          )}
        </Loaded>
      </div>
    </Page>
  );
}
