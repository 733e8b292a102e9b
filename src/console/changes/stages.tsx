import type { ReactNode } from "react";
import type { ChangeStage } from "../../client/index.ts";
import { hrefTo } from "../data/route.ts";
import { Badge } from "../parts/badge.tsx";
import { type Column, Table } from "../parts/table.tsx";
import { Duration } from "../parts/time.tsx";

const FIRST_HOSTS = 4;

function Hosts({ type, hosts }: ChangeStage): ReactNode {
  // Whoever starts or approves a removal must see every host that goes.
  if (hosts.length <= FIRST_HOSTS || type === "RemoveNodes") return hosts.join(", ");
  return (
    <details>
      <summary>{hosts.length} hosts</summary>
      {hosts.join(", ")}
    </details>
  );
}

const PLANNED: Column<ChangeStage & { number: number }>[] = [
  {
    title: "Stage",
    cell: ({ number, type, version }) => (
      <>
        <span className="muted">{number}.</span>&nbsp;<strong>{type}</strong> {version}
      </>
    ),
  },
  { title: "Hosts", cell: (stage) => <Hosts {...stage} /> },
  {
    title: "Why",
    cell: ({ reason, image, message }) => (
      <div className="message">
        {reason}
        {image && <p className="muted">With {image}</p>}
        {message && <p className="fault">{message}</p>}
      </div>
    ),
  },
];

const numbered = (stages: ChangeStage[]): (ChangeStage & { number: number })[] =>
  stages.map((stage, index) => ({ ...stage, number: index + 1 }));

export function PlannedStages({ stages }: { stages: ChangeStage[] }): ReactNode {
  return <Table label="Stages" rows={numbered(stages)} columns={PLANNED} />;
}

interface ProgressProps {
  namespace: string;
  change: string;
  stages: ChangeStage[];
}

export function StageProgress({ namespace, change, stages }: ProgressProps): ReactNode {
  const links = ({ operations }: ChangeStage): ReactNode => (
    <ul className="links">
      {operations.map((name) => (
        <li key={name}>
          <a href={hrefTo("operations", { namespace, name })} title={name}>
            {name.startsWith(`${change}-`) ? name.slice(change.length + 1) : name}
          </a>
        </li>
      ))}
    </ul>
  );
  return (
    <Table
      label="Stages"
      rows={numbered(stages)}
      columns={[
        ...PLANNED.map((column) => ({ ...column, isMinor: column.title === "Why" })),
        { title: "Phase", cell: ({ phase }) => <Badge word={phase} /> },
        { title: "Took", isMinor: true, cell: (stage) => stage.startTime && <Duration {...stage} /> },
        { title: "Operations", cell: links },
      ]}
    />
  );
}
