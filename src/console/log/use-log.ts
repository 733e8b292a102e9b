import { useId, useState } from "react";
import { type AttemptStatus, isFinal } from "../../client/index.ts";
import type { ResourceId } from "../../model/envelope.ts";
import { useLive } from "../data/use-live.ts";
import { useSession } from "../session/session.ts";
import { LogLines } from "./lines.ts";

/** After the end, only lines that a worker read late can come. */
const EVERY_MS = { running: 500, ended: 10_000 };

export interface Log {
  lines: LogLines;
  state: "loading" | "following" | "ended";
  error?: unknown;
}

/** Reads one attempt's log, and then what is added to it. Give its component a key for each attempt. */
export function useLog({ namespace, name }: ResourceId, { attempt, phase, startTime }: AttemptStatus): Log {
  const { operations } = useSession().client.inNamespace(namespace);
  const [place] = useState(() => ({ lines: new LogLines(), offset: 0 }));
  const hasEnded = isFinal(phase);
  const readOn = async (signal: AbortSignal): Promise<number> => {
    let next = place.offset;
    const onOffset = (offset: number): void => {
      next = offset;
    };
    for await (const text of startTime ? operations.streamLog(name, { attempt, offset: next, signal, onOffset }) : []) {
      signal.throwIfAborted();
      place.lines.append(text);
      place.offset = next;
    }
    return place.offset;
  };
  const { value, error } = useLive(["log", useId(), hasEnded], readOn, EVERY_MS[hasEnded ? "ended" : "running"]);
  return { lines: place.lines, error, state: value === undefined ? "loading" : hasEnded ? "ended" : "following" };
}
