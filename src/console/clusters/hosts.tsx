import { type ReactNode, useState } from "react";
import { type Cluster, type Host, isFinal, type List, type Operation } from "../../client/index.ts";
import type { ResourceId } from "../../model/envelope.ts";
import { formatBytes } from "../../model/limits.ts";
import { nodeStateOf } from "../../model/nodes.ts";
import { hrefTo, useUrlQuery } from "../data/route.ts";
import { type Action, useAction } from "../data/use-action.ts";
import { useLive } from "../data/use-live.ts";
import { Badge, toneOf } from "../parts/badge.tsx";
import { Filter } from "../parts/field.tsx";
import { Link } from "../parts/link.tsx";
import { Empty, Notice, Problem } from "../parts/notice.tsx";
import { Loaded, PAGE_SIZE, Pager, pageIn, Section } from "../parts/page.tsx";
import { type Column, Table } from "../parts/table.tsx";
import { Time } from "../parts/time.tsx";
import { hasRole } from "../session/rights.ts";
import { useSession } from "../session/session.ts";

function sizeOf({ check }: Host): string {
  const { cpus, memoryBytes, diskFreeBytes } = check?.facts ?? {};
  const parts = [
    cpus && `${cpus} CPUs`,
    memoryBytes && formatBytes(memoryBytes),
    diskFreeBytes && `${formatBytes(diskFreeBytes)} free`,
  ];
  return parts.filter(Boolean).join(", ");
}

const COLUMNS: Column<Host>[] = [
  { title: "Host", cell: ({ name }) => <strong>{name}</strong> },
  {
    title: "Status",
    cell: ({ status, check }) => (
      <>
        <Badge word={status} />
        <p className="muted message">{[check?.message ?? [], check?.warnings ?? []].flat().join(" ")}</p>
      </>
    ),
  },
  { title: "Node", cell: ({ node }) => node && `${node.version}, ${nodeStateOf(node)}` },
  {
    title: "Login",
    isMinor: true,
    cell: ({ user, address, port }) => (
      <code>
        {user && `${user}@`}
        {address}
        {port && port !== 22 && `:${port}`}
      </code>
    ),
  },
  { title: "Groups", isMinor: true, cell: ({ groups }) => groups.map(({ name }) => name).join(", ") },
  {
    title: "System",
    isMinor: true,
    cell: (host) => (
      <>
        {[host.os, host.arch].filter(Boolean).join(", ")}
        <p className="muted">{sizeOf(host)}</p>
      </>
    ),
  },
  { title: "Checked", isMinor: true, cell: ({ checkTime }) => <Time at={checkTime} /> },
];

interface HostCheck extends Omit<Action, "run"> {
  /** The check that was started here, once it has ended. */
  checked?: Operation;
  check: () => void;
}

function useHostCheck({ namespace, name: cluster }: ResourceId): HostCheck {
  const { operations } = useSession().client.inNamespace(namespace);
  const [started, setStarted] = useState<string>();
  const load = async (signal: AbortSignal): Promise<Operation | null> =>
    started ? operations.get(started, { signal }) : null;
  const { value, error: unread } = useLive(["host check", namespace, started], load);
  const checked = value && isFinal(value.status.phase) ? value : undefined;
  const { run, isBusy, error } = useAction();
  const start = async (): Promise<void> =>
    setStarted((await operations.create({ spec: { cluster, actionType: "hostCheck" } })).metadata.name);
  const isWaiting = started !== undefined && !checked && !unread;
  return { checked, check: () => void run(start), isBusy: isBusy || isWaiting, error: error ?? unread };
}

export function Hosts({ cluster: { metadata, status } }: { cluster: Cluster }): ReactNode {
  const { client, me } = useSession();
  const { clusters } = client.inNamespace(metadata.namespace);
  const query = useUrlQuery();
  const selection = { page: pageIn(query), limit: PAGE_SIZE, name: query.get("host") ?? undefined };
  const load = (signal: AbortSignal): Promise<List<Host>> => clusters.hosts(metadata.name, { ...selection, signal });
  const { checked, check, isBusy, error } = useHostCheck(metadata);
  const everyMs = status.running.length > 0 ? 2000 : 15_000;
  const live = useLive(["hosts", metadata.uid, selection, checked?.metadata.uid], load, everyMs);
  const mayCheck = hasRole(me, "operator", metadata.namespace) && (live.value?.totalItems ?? 0) > 0;
  const none = selection.name ? (
    "No host has that in its name."
  ) : (
    <>
      It has no hosts. Add them in <a href={hrefTo("clusters", metadata, { tab: "Inventory" })}>its inventory</a>.
    </>
  );
  return (
    <Section
      title="Hosts"
      aside={<span className="muted">{live.value?.totalItems}</span>}
      actions={
        mayCheck && (
          <button type="button" disabled={isBusy} onClick={check}>
            {isBusy ? "Checking…" : "Check now"}
          </button>
        )
      }
    >
      <Problem error={error} />
      <output>
        {checked && (
          <Notice tone={toneOf(checked.status.phase)}>
            <p>
              {checked.status.message ?? "Every host passed."} See{" "}
              <Link to="operations" namespace={metadata.namespace} name={checked.metadata.name} />.
            </p>
          </Notice>
        )}
      </output>
      <search className="filters">
        <Filter name="host" label="Find a host" />
      </search>
      <Loaded live={live}>
        {({ items, totalItems }) => (
          <>
            {items.length > 0 ? (
              <Table label="Hosts" rows={items} columns={COLUMNS} keyOf={({ name }) => name} />
            ) : (
              <Empty>{none}</Empty>
            )}
            <Pager page={selection.page} total={totalItems} />
          </>
        )}
      </Loaded>
    </Section>
  );
}
