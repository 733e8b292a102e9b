import type { ReactNode } from "react";

interface Counts {
  total: number;
  succeeded: number;
  skipped?: number;
  failed: number;
  running: number;
}

export function Meter({ total, succeeded, skipped = 0, failed, running }: Counts): ReactNode {
  const parts = { good: succeeded + skipped, bad: failed, busy: running };
  return (
    <div className="meter">
      <div className="track">
        {Object.entries(parts).map(
          ([tone, count]) =>
            count > 0 && <div key={tone} className={`bar ${tone}`} style={{ width: `${(count * 100) / total}%` }} />,
        )}
      </div>
      <span className="muted">
        {parts.good} of {total}
        {failed > 0 && `, ${failed} failed`}
      </span>
    </div>
  );
}
