import type { ReactNode } from "react";
import type { Operation } from "../../client/index.ts";
import { Badge } from "../parts/badge.tsx";
import { FullLink, Link } from "../parts/link.tsx";
import { type Column, Table } from "../parts/table.tsx";
import { Duration, Time } from "../parts/time.tsx";

export function titleOf({ spec, status }: Operation): string {
  return status.steps.find(({ stage }) => stage === "main")?.action ?? spec.actionType;
}

const COLUMNS: Column<Operation>[] = [
  {
    title: "Operation",
    cell: ({ metadata }) => <FullLink to="operations" namespace={metadata.namespace} name={metadata.name} />,
  },
  {
    title: "Cluster",
    isMinor: true,
    cell: ({ metadata, spec }) => <Link to="clusters" namespace={metadata.namespace} name={spec.cluster} />,
  },
  { title: "Action", isMinor: true, cell: (operation) => <code className="clip">{titleOf(operation)}</code> },
  { title: "Phase", cell: ({ status }) => <Badge word={status.phase} /> },
  {
    title: "Detail",
    isMinor: true,
    cell: ({ status }) => (
      <span className="clip">{status.reason ?? (status.phase === "Running" && status.progress?.task)}</span>
    ),
  },
  {
    title: "Took",
    isMinor: true,
    cell: ({ status }) => <Duration startTime={status.startTime} endTime={status.endTime} />,
  },
  { title: "Submitted", cell: ({ metadata }) => <Time at={metadata.creationTimestamp} /> },
];

export function OperationTable({ label, rows }: { label: string; rows: Operation[] }): ReactNode {
  return <Table label={label} rows={rows} columns={COLUMNS} keyOf={({ metadata }) => metadata.uid} />;
}
