import Anser from "anser";
import { type ReactNode, useLayoutEffect, useRef, useState } from "react";
import { type Folding, isFailure, type LogLines, plainText } from "./lines.ts";

/** Must match the row height in log.css. */
const ROW_PX = 24;
const MOST_ROWS_IN_SIGHT = 40;
const SPARE_ROWS = 20;
/** Browsers cap an element's height, so past this the scroll bar moves more than a row for each row's height. */
const TALLEST_PX = 15_000_000;

interface WindowProps {
  log: LogLines;
  folding: Folding;
  folded: ReadonlySet<number>;
  onToggle: (first: number) => void;
  search: string;
  /** The view scrolls to this line whenever the object's identity changes. */
  target?: { line: number };
  isFollowing: boolean;
  onFollow: (isFollowing: boolean) => void;
}

/** Only the rows in sight exist, and all have one height, so a long log costs no more to draw than a short one. */
export function LogWindow({
  log,
  folding,
  folded,
  onToggle,
  search,
  target,
  isFollowing,
  onFollow,
}: WindowProps): ReactNode {
  const view = useRef<HTMLDivElement>(null);
  const lastTarget = useRef(target);
  const [scroll, setScroll] = useState({ top: 0, height: 0 });
  const fullPx = folding.rowCount * ROW_PX;
  const heightPx = Math.min(fullPx, TALLEST_PX);
  const scale = fullPx > TALLEST_PX ? (fullPx - scroll.height) / (heightPx - scroll.height) : 1;

  useLayoutEffect(() => {
    const element = view.current;
    if (!element) return;
    if (target && target !== lastTarget.current) {
      element.scrollTo({ top: (folding.rowOf(target.line) * ROW_PX - element.clientHeight / 3) / scale, left: 0 });
    } else if (isFollowing) {
      element.scrollTop = element.scrollHeight;
    }
    lastTarget.current = target;
  }, [target, folding, isFollowing, scale]);

  // A row exists only once the view has scrolled to it, so its match is brought into sight afterwards.
  const revealed = useRef(target);
  useLayoutEffect(() => {
    const [element, row] = [view.current, view.current?.querySelector("[aria-current]")];
    if (!element || !row || revealed.current === target) return;
    revealed.current = target;
    const mark = row.querySelector("mark")?.getBoundingClientRect();
    const { left, width } = element.getBoundingClientRect();
    if (mark && mark.right > left + width * 0.9) element.scrollLeft += mark.left - left - width / 2;
  });

  const onScroll = ({
    currentTarget: { scrollTop, clientHeight, scrollHeight },
  }: {
    currentTarget: HTMLElement;
  }): void => {
    const isAtEnd = scrollHeight - scrollTop - clientHeight < ROW_PX;
    // A log that has just grown is not at its end either, so only a move upwards stops the following.
    if (!isAtEnd && scrollTop < scroll.top) onFollow(false);
    setScroll({ top: scrollTop, height: clientHeight });
  };
  const firstRow = Math.max(0, Math.min(Math.floor((scroll.top * scale) / ROW_PX), folding.rowCount - 1) - SPARE_ROWS);
  const count = Math.min(folding.rowCount - firstRow, MOST_ROWS_IN_SIGHT + 2 * SPARE_ROWS);
  const offsetPx = firstRow * ROW_PX - scroll.top * (scale - 1);
  const rows = Array.from({ length: count }, (_, index) => {
    const line = folding.lineAt(firstRow + index);
    const step = log.steps.find(({ first }) => first === line);
    const text = <LineText line={log.lines[line] ?? ""} search={search} />;
    return (
      <div key={line} className="line" aria-current={line === target?.line || undefined}>
        <span className="number">{line + 1}</span>
        {step ? (
          <button type="button" aria-expanded={!folded.has(line)} onClick={() => onToggle(line)}>
            {text}
          </button>
        ) : (
          <span>{text}</span>
        )}
      </div>
    );
  });
  return (
    // oxlint-disable-next-line jsx-a11y/no-noninteractive-tabindex, jsx-a11y/prefer-tag-over-role
    <div ref={view} className="log" role="group" aria-label="Log lines" tabIndex={0} onScroll={onScroll}>
      <div className="lines" style={{ height: heightPx, minWidth: `${log.width + 12}ch` }}>
        <div style={{ transform: `translateY(${offsetPx}px)` }}>{rows}</div>
      </div>
    </div>
  );
}

/** Ansible prints no colour without a terminal, so its lines get the colours that they would have had. */
const USUAL_COLOURS: [RegExp, string][] = [
  [/^\[clusterops\] /, "ansi-blue"],
  [/^(TASK|PLAY|RUNNING HANDLER) /, "ansi-bold"],
  [/^ok: /, "ansi-green"],
  [/^(changed: |\[WARNING\])/, "ansi-yellow"],
  [/^(skipping|included): /, "ansi-cyan"],
];

function piecesOf(line: string): { text: string; classes?: string }[] {
  if (!line.includes("\x1b[")) {
    const text = plainText(line);
    return [{ text, classes: isFailure(text) ? "ansi-red" : USUAL_COLOURS.find(([start]) => start.test(text))?.[1] }];
  }
  return Anser.ansiToJson(line, { use_classes: true, remove_empty: true }).map(({ content, fg, decorations }) => ({
    text: plainText(content),
    classes: [fg?.replace("bright-", ""), decorations.includes("bold") && "ansi-bold"].filter(Boolean).join(" "),
  }));
}

export function marked(text: string, search: string): ReactNode {
  if (!search) return text;
  const pattern = new RegExp(`(${search.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "i");
  return text.split(pattern).map((part, index) => (index % 2 === 1 ? <mark key={index}>{part}</mark> : part));
}

function LineText({ line, search }: { line: string; search: string }): ReactNode {
  return piecesOf(line).map(({ text, classes }, index) => (
    <span key={index} className={classes}>
      {marked(text, search)}
    </span>
  ));
}
