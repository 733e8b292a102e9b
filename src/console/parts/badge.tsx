import type { ReactNode } from "react";

export type Tone = "good" | "bad" | "warn" | "busy" | "plain";

const WORDS: Record<Exclude<Tone, "plain">, string> = {
  good: "Succeeded Ready deployed done ok Bound Approved Healthy Converged Ended",
  bad: "Failed Lost Halted Unreachable LoginFailed SudoFailed HostKeyChanged Refused failed refused unreachable danger Degraded Failing Expired Missing Unhealthy",
  warn: "Stopping Paused Restored Stale Unfinished PartlyDone Deleting warning changed Changed Drifted Differs Blocked Stopped pending-install pending-upgrade pending-rollback",
  busy: "Starting Running Busy Changing",
};

/** Each tone has a symbol, so that meaning never depends on colour alone. */
export const MARKS: Record<Tone, string> = { good: "✓", bad: "✕", warn: "!", busy: "●", plain: "○" };

export function toneOf(word: string): Tone {
  return (
    (Object.keys(WORDS) as (keyof typeof WORDS)[]).find((tone) => WORDS[tone].split(" ").includes(word)) ?? "plain"
  );
}

export function Badge({ word, tone = toneOf(word) }: { word: string; tone?: Tone }): ReactNode {
  return (
    <span className={`badge ${tone}`}>
      <span aria-hidden="true">{MARKS[tone]}</span> {word}
    </span>
  );
}
