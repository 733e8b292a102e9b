import type { ElementContent, RootContent } from "hast";
import { type ReactNode, useId, useMemo, useRef, useState } from "react";
import bash from "refractor/bash";
import { refractor } from "refractor/core";
import yaml from "refractor/yaml";

for (const grammar of [bash, yaml]) refractor.register(grammar);
// An inventory's line holds many variables, and the library's INI grammar knows only one.
refractor.languages.ini = {
  comment: /^\s*;.*|(?<!\S)#.*/,
  section: /^\s*\[[^\]]*\]/,
  key: /(?<!\S)[\w.-]+(?=\s*=)/,
  string: /"[^"]*"|'[^']*'/,
};

/** Must match the line height in editor.css. */
const LINE_PX = 20;
const MOST_LINES_IN_SIGHT = 120;
const LONGEST_HIGHLIGHTED = 2000;

export type Language = "bash" | "ini" | "yaml" | "plain";

export interface LineFault {
  line?: number;
  message: string;
}

interface CodeFieldProps {
  label: string;
  value: string;
  onChange: (value: string) => void;
  language: Language;
  rows: number;
  faults?: LineFault[];
  hint?: string;
  placeholder?: string;
  readOnly?: boolean;
}

function spansOf(nodes: (RootContent | ElementContent)[]): ReactNode {
  return nodes.map((node, index) =>
    node.type === "element" ? (
      <span key={index} className={[node.properties.className].flat().join(" ")}>
        {spansOf(node.children)}
      </span>
    ) : (
      node.type === "text" && node.value
    ),
  );
}

function highlighted(line: string, language: Language): ReactNode {
  const isPlain = language === "plain" || line.length > LONGEST_HIGHLIGHTED;
  return isPlain ? line : spansOf(refractor.highlight(line, language).children);
}

/**
 * A text area with its lines drawn behind it, numbered and highlighted. Only those in sight are drawn, so a large
 * inventory types as fast as a small one. Editors that inject styles or markup would break the Content-Security-Policy.
 */
export function CodeField({ label, onChange, language, faults = [], hint, ...given }: CodeFieldProps): ReactNode {
  const id = useId();
  const area = useRef<HTMLTextAreaElement>(null);
  const [scroll, setScroll] = useState({ top: 0, left: 0 });
  const lines = useMemo(() => given.value.split(/\r\n?|\n/), [given.value]);
  const first = Math.floor(scroll.top / LINE_PX);
  const faulty = new Set(faults.map(({ line }) => line));
  const goTo = (line: number): void => {
    const start = lines.slice(0, line - 1).reduce((sum, { length }) => sum + length + 1, 0);
    area.current?.focus();
    area.current?.setSelectionRange(start, start + (lines[line - 1]?.length ?? 0));
    area.current?.scrollTo({ top: (line - 3) * LINE_PX, left: 0 });
  };
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      <div className="editor">
        <div className="drawn" aria-hidden="true">
          <div style={{ transform: `translateY(${first * LINE_PX - scroll.top}px)` }}>
            {lines.slice(first, first + MOST_LINES_IN_SIGHT).map((line, index) => (
              <div key={first + index} className={faulty.has(first + index + 1) ? "faulty" : undefined}>
                <span className="gutter">{first + index + 1}</span>
                <span style={{ marginLeft: -scroll.left }}>{highlighted(line, language)}</span>
              </div>
            ))}
          </div>
        </div>
        <textarea
          {...given}
          id={id}
          ref={area}
          wrap="off"
          spellCheck={false}
          autoCapitalize="none"
          autoComplete="off"
          aria-invalid={faults.length > 0}
          aria-describedby={`${id}-notes`}
          onChange={({ target }) => onChange(target.value)}
          onScroll={({ currentTarget }) => setScroll({ top: currentTarget.scrollTop, left: currentTarget.scrollLeft })}
        />
      </div>
      <div id={`${id}-notes`}>
        {hint && <p className="muted">{hint}</p>}
        {faults.map(({ line, message }, index) => (
          <p key={index} className="fault">
            {line && (
              <button type="button" className="link" onClick={() => goTo(line)}>
                Line {line}
              </button>
            )}
            {line && ": "}
            {message}
          </p>
        ))}
      </div>
    </div>
  );
}
