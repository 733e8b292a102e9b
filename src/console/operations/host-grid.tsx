import { type ReactNode, useState } from "react";
import type { AttemptStatus, HostResult, TaskResult } from "../../client/index.ts";
import type { ResourceId } from "../../model/envelope.ts";
import { LIMITS } from "../../model/limits.ts";
import { useLive } from "../data/use-live.ts";
import { Badge, MARKS, toneOf } from "../parts/badge.tsx";
import { Field } from "../parts/field.tsx";
import { Empty } from "../parts/notice.tsx";
import { Loaded, Section } from "../parts/page.tsx";
import { Table } from "../parts/table.tsx";
import { describeSeconds } from "../parts/time.tsx";
import { useSession } from "../session/session.ts";

function HostResults({
  id,
  shown: { attempt, phase },
  host,
}: {
  id: ResourceId;
  shown: AttemptStatus;
  host: string;
}): ReactNode {
  const { operations } = useSession().client.inNamespace(id.namespace);
  const query = { attempt, fieldSelector: `host=${host},status!=skipped`, limit: LIMITS.pageSize };
  const load = async (signal: AbortSignal): Promise<TaskResult[]> => {
    const all: TaskResult[] = [];
    for (let page = 1; ; page++) {
      const { items, totalItems } = await operations.results(id.name, { ...query, page, signal });
      if (all.push(...items) >= totalItems || items.length === 0) return all;
    }
  };
  const live = useLive(["results", id, attempt, phase, host], load, phase === "Running" && 3000);
  return (
    <Loaded live={live}>
      {(items) =>
        items.length === 0 ? (
          <Empty>No task has ended on {host}.</Empty>
        ) : (
          <>
            <h3>
              {host}: {items.length === 1 ? "1 task" : `${items.length} tasks`}, newest first
            </h3>
            <Table
              label={`Tasks on ${host}`}
              rows={items.toReversed()}
              columns={[
                { title: "Task", cell: ({ task }) => task },
                { title: "Result", cell: ({ status }) => <Badge word={status} /> },
                {
                  title: "Took",
                  isMinor: true,
                  cell: ({ seconds }) => seconds !== undefined && describeSeconds(seconds),
                },
                {
                  title: "Output",
                  cell: ({ message, stdout, stderr }) => (
                    <span className="output">{[message, stdout, stderr].filter(Boolean).join("\n")}</span>
                  ),
                },
              ]}
            />
          </>
        )
      }
    </Loaded>
  );
}

export function HostGrid({ id, shown }: { id: ResourceId; shown: AttemptStatus }): ReactNode {
  const { hosts: worst = [], hostCounts = {}, attempt } = shown;
  const { operations } = useSession().client.inNamespace(id.namespace);
  const [chosen, choose] = useState<string>();
  const [typed, setTyped] = useState("");
  const name = typed.trim();
  const search = async (signal: AbortSignal): Promise<HostResult[] | null> =>
    name ? (await operations.hosts(id.name, { attempt, name, signal })).items : null;
  const hosts = useLive(["found hosts", id, attempt, name], search, 3000).value ?? worst;
  if (worst.length === 0) return null;
  const total = Object.values(hostCounts).reduce((sum, count) => sum + count, 0);
  const summary = Object.entries(hostCounts)
    .map(([status, count]) => `${count} ${status}`)
    .join(", ");
  return (
    <Section
      title="Hosts"
      aside={
        <span className="muted">
          {summary}
          {shown.limits && ". Limited to the hosts that an earlier attempt did not finish"}
          {total > worst.length && !name && `. These are the ${worst.length} that fared worst`}
        </span>
      }
    >
      {total > worst.length && <Field label="Find a host" type="search" value={typed} onChange={setTyped} />}
      <ul className="tiles">
        {hosts.map(({ name, status, changed, task }) => (
          <li key={name}>
            <button
              type="button"
              className={`tile ${toneOf(status)}`}
              aria-pressed={name === chosen}
              onClick={() => choose(name === chosen ? undefined : name)}
            >
              <strong>
                <span aria-hidden="true">{MARKS[toneOf(status)]}</span> {name}
              </strong>
              <span>
                {status}
                {task ? ` at ${task}` : changed > 0 && `, ${changed} changed`}
              </span>
            </button>
          </li>
        ))}
      </ul>
      {chosen && <p className="message">{hosts.find(({ name }) => name === chosen)?.message}</p>}
      {chosen && <HostResults id={id} shown={shown} host={chosen} />}
    </Section>
  );
}
