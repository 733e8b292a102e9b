import type { ReactNode } from "react";
import { Scroller } from "./table.tsx";

export function Code({ label, text }: { label: string; text: string }): ReactNode {
  return (
    <Scroller label={label}>
      <pre>{text}</pre>
    </Scroller>
  );
}

const SIGNS: Record<string, string> = { "+": "added", "-": "removed", "@": "muted" };

export function Diff({ label, patch }: { label: string; patch: string }): ReactNode {
  return (
    <Scroller label={label}>
      <pre className="diff">
        {patch
          .trimEnd()
          .split("\n")
          .map((line, index) => (
            <span key={index} className={SIGNS[line.charAt(0)]}>
              {line || " "}
            </span>
          ))}
      </pre>
    </Scroller>
  );
}
