import type { ReactNode } from "react";
import { ConnectionError, type Fault } from "../../client/index.ts";
import { messageOf } from "../../model/problem.ts";
import { type Advice, faultsIn, sentenceOf } from "../forms/faults.ts";
import type { Tone } from "./badge.tsx";

export function Notice({ tone, children }: { tone: Tone; children: ReactNode }): ReactNode {
  return <div className={`notice ${tone}`}>{children}</div>;
}

export function Empty({ children }: { children: ReactNode }): ReactNode {
  return <p className="empty">{children}</p>;
}

/** `faults` are those that no field of a form shows. */
export function Problem({
  error,
  note,
  advice,
  faults = faultsIn(error),
}: {
  error: unknown;
  note?: string;
  advice?: Advice;
  faults?: Fault[];
}): ReactNode {
  if (!error) return null;
  const lines =
    faultsIn(error).length > 0
      ? faults.map((fault) => sentenceOf(fault, advice))
      : [error instanceof ConnectionError ? "The service does not answer." : messageOf(error)];
  return (
    <div className="notice bad" role="alert">
      {lines.length === 0 && <p>Fix the marked fields.</p>}
      {[...new Set(lines)].map((line) => (
        <p key={line}>{line}</p>
      ))}
      {note && <p>{note}</p>}
    </div>
  );
}
