import { type ReactNode, useDeferredValue, useMemo, useState } from "react";
import { type AttemptStatus, ConnectionError } from "../../client/index.ts";
import type { ResourceId } from "../../model/envelope.ts";
import { saveBlob } from "../data/save.ts";
import { useAction } from "../data/use-action.ts";
import { Badge } from "../parts/badge.tsx";
import { Check } from "../parts/field.tsx";
import { Empty, Problem } from "../parts/notice.tsx";
import { Section } from "../parts/page.tsx";
import { useSession } from "../session/session.ts";
import { blamedAmong, lineOfFailure } from "./failure.ts";
import { Folding, type LogLines, plainText } from "./lines.ts";
import { LogWindow, marked } from "./log-window.tsx";
import type { Log } from "./use-log.ts";

/** A longer line is shown again below the log, wrapped. */
const LONG_LINE = 120;

/** Each line is searched once, however often the log grows. */
function searcher(log: LogLines, text: string): () => number[] {
  let [found, searched]: [number[], number] = [[], 0];
  return () => {
    if (text && searched < log.lines.length)
      [found, searched] = [found.concat(log.find(text, searched)), log.lines.length];
    return found;
  };
}

interface LogViewProps {
  id: ResourceId;
  log: Log;
  shown: AttemptStatus;
  /** The number of the operation's last attempt. */
  latest: number;
}

const NO_LINES = { loading: "Loading…", following: "No output yet.", ended: "It printed nothing." };

function Aside({
  count,
  attempt,
  latest,
  error,
}: {
  count: number;
  attempt: number;
  latest: number;
  error: unknown;
}): ReactNode {
  return (
    <>
      <span className="muted">{count.toLocaleString("en")} lines</span>
      {latest > 1 && <Badge word={`Attempt ${attempt} of ${latest}`} tone={attempt < latest ? "warn" : "plain"} />}
      {error instanceof ConnectionError && <Badge word="Reconnecting" tone="warn" />}
    </>
  );
}

export function LogView({ id, log: { lines: log, state, error }, shown, latest }: LogViewProps): ReactNode {
  const { client } = useSession();
  const { attempt, phase } = shown;
  const blamed = blamedAmong(shown.hosts);
  const [typed, setTyped] = useState("");
  const search = useDeferredValue(typed);
  const matches = useMemo(() => searcher(log, search), [log, search])();
  const [folded, setFolded] = useState<ReadonlySet<number>>(new Set());
  const [target, setTarget] = useState<{ line: number }>();
  const [isFollowing, setIsFollowing] = useState(true);
  const download = useAction();

  const jump = (line: number | undefined): void => {
    if (line === undefined) return;
    const step = log.steps.findLast(({ first }) => first <= line);
    setFolded(new Set([...folded].filter((first) => first !== step?.first)));
    setIsFollowing(false);
    setTarget({ line });
  };
  const here = target?.line ?? -1;
  const next = (): void => jump(matches.find((line) => line > here) ?? matches[0]);
  const previous = (): void => jump(matches.findLast((line) => line < here) ?? matches.at(-1));
  const toggle = (first: number): void => {
    setIsFollowing(false);
    setFolded(new Set(folded.has(first) ? [...folded].filter((other) => other !== first) : [...folded, first]));
  };
  const saveLog = async (): Promise<void> => {
    const text = await client.inNamespace(id.namespace).operations.log(id.name, { attempt });
    saveBlob(`${id.name}-${attempt}.log`, new Blob([text], { type: "text/plain" }));
  };
  const chosen = plainText(log.lines[here] ?? "");
  const place = matches.indexOf(here) + 1;

  return (
    <Section title="Log" aside={<Aside count={log.lines.length} attempt={attempt} latest={latest} error={error} />}>
      <div className="row">
        <input
          type="search"
          aria-label="Search the log"
          placeholder="Search"
          value={typed}
          onChange={({ target }) => setTyped(target.value)}
          onKeyDown={({ key, shiftKey }) => key === "Enter" && (shiftKey ? previous : next)()}
        />
        {search && (
          <output className="muted">{place > 0 ? `${place} of ${matches.length}` : `${matches.length} found`}</output>
        )}
        {matches.length > 0 && (
          <>
            <button type="button" onClick={previous}>
              Previous
            </button>
            <button type="button" onClick={next}>
              Next
            </button>
          </>
        )}
        <div className="row end">
          {!shown.endTime && <Check label="Follow" checked={isFollowing} onChange={setIsFollowing} />}
          {(phase === "Failed" || (blamed && phase !== "Succeeded")) && (
            <button type="button" onClick={() => jump(lineOfFailure(log, blamed))}>
              First failure
            </button>
          )}
          <button
            type="button"
            onClick={() => setFolded(new Set(folded.size > 0 ? [] : log.steps.map(({ first }) => first)))}
          >
            {folded.size > 0 ? "Unfold steps" : "Fold steps"}
          </button>
          <button type="button" disabled={download.isBusy} onClick={() => void download.run(saveLog)}>
            Download
          </button>
        </div>
      </div>
      <Problem error={error} note="The log cannot be read now. It is tried again." />
      <Problem error={download.error} />
      {log.lines.length === 0 ? (
        !error && <Empty>{NO_LINES[state]}</Empty>
      ) : (
        <LogWindow
          log={log}
          folding={new Folding(log, folded)}
          folded={folded}
          onToggle={toggle}
          search={search}
          target={target}
          isFollowing={isFollowing}
          onFollow={setIsFollowing}
        />
      )}
      {chosen.length > LONG_LINE && <pre className="wrapped">{marked(chosen, search)}</pre>}
    </Section>
  );
}
