import type { ReactNode } from "react";
import type { Override, OverrideList, Setting } from "../../client/index.ts";
import { Notice, Problem } from "../parts/notice.tsx";
import { Table } from "../parts/table.tsx";
import { INVENTORY, VARIABLES } from "./definition.ts";

interface Found {
  items: Override[];
  isUnused: boolean;
}

/** Picks what concerns one text of a definition. `path` is given for a file. */
export function overridesIn(all: OverrideList | undefined, id: string, path: string | undefined): Found {
  const source = path ? "file" : { [INVENTORY]: "inventory", [VARIABLES]: "vars" }[id];
  return {
    items: all?.items.filter(({ loser }) => loser.source === source && loser.path === path) ?? [],
    isUnused: all?.unusedFiles.includes(path ?? "") ?? false,
  };
}

function placeOf({ source, path, group, host }: Setting): string {
  if (source === "inventory")
    return `Hosts and groups, under ${group === undefined ? `the host ${host}` : `the group ${group}`}`;
  return path ?? (source === "vars" ? "Variables" : "A Secret, by varsFrom in Settings");
}

function Value(setting: Setting): ReactNode {
  return (
    <>
      <code className="clip">{setting.source === "varsFrom" ? "********" : JSON.stringify(setting.value)}</code>
      <p className="muted">{placeOf(setting)}</p>
    </>
  );
}

/** Shows, for each variable of a text that has no effect somewhere, the value that wins and where that is set. */
export function Overrides({ items, isUnused, error }: Found & { error: unknown }): ReactNode {
  if (error) return <Problem error={error} note="So it is not known which variables are overridden." />;
  if (isUnused) {
    return (
      <Notice tone="warn">
        <p>This file has no effect. No host has or is in its name, or another spelling of that name hides it.</p>
      </Notice>
    );
  }
  return (
    items.length > 0 && (
      <section aria-label="Overridden" className="stack tight">
        <h3>Overridden</h3>
        <Table
          label="Overridden variables"
          rows={items}
          columns={[
            { title: "Variable", cell: ({ name }) => <code>{name}</code> },
            { title: "Set here", cell: ({ loser }) => <Value {...loser} /> },
            { title: "What wins", cell: ({ winner }) => <Value {...winner} /> },
            {
              title: "On",
              cell: ({ hosts, hostCount }) =>
                hosts.join(", ") + (hostCount > hosts.length ? ` and ${hostCount - hosts.length} more` : ""),
            },
          ]}
        />
      </section>
    )
  );
}
