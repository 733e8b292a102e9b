import type { ReactNode } from "react";
import type { ResourceId } from "../../model/envelope.ts";
import { nodeStateOf } from "../../model/nodes.ts";
import { useLive } from "../data/use-live.ts";
import { MARKS, type Tone } from "../parts/badge.tsx";
import { Problem } from "../parts/notice.tsx";
import { Section } from "../parts/page.tsx";
import { useSession } from "../session/session.ts";

const { compare } = new Intl.Collator("en", { numeric: true });

const MOST_TILES = 500;

interface NodesProps {
  cluster: ResourceId;
  /** The version that a change is taking them to, and the hosts that its present stage works on. */
  goal?: string;
  busyHosts?: string[];
}

const plain = (version: string): string => version.replace(/^v/, "");

/** Without a goal, a node is behind if another has a newer version. */
export function Nodes({ cluster: { namespace, name }, goal, busyHosts = [] }: NodesProps): ReactNode {
  const { clusters } = useSession().client.inNamespace(namespace);
  const { value: nodes = [], error } = useLive(
    ["nodes", namespace, name],
    (signal) => clusters.nodes(name, { signal }),
    2000,
  );
  if (nodes.length === 0) return null;
  const versions = [...new Set(nodes.map(({ version }) => plain(version)))].sort(compare);
  const wanted = plain(goal ?? versions.at(-1) ?? "");
  const tiles = nodes
    .toSorted((a, b) => compare(a.name, b.name))
    .map((node) => {
      const isBusy = busyHosts.includes(node.host ?? node.name);
      const isSound: Tone = node.cordoned ? "warn" : plain(node.version) === wanted ? "good" : "plain";
      return { ...node, isBusy, tone: isBusy ? "busy" : node.ready ? isSound : "bad" } as const;
    });
  const shown = tiles.length > MOST_TILES ? tiles.filter(({ tone }) => tone !== "good").slice(0, MOST_TILES) : tiles;
  const counts = versions.map((each) => `${nodes.filter(({ version }) => plain(version) === each).length} at ${each}`);
  return (
    <Section title="Nodes" aside={<span className="muted">{counts.join(", ")}</span>}>
      <Problem error={error} note="What is shown may be out of date." />
      {shown.length < tiles.length && (
        <p className="muted">
          These {shown.length} are unwell, or have yet to get to {wanted}.
        </p>
      )}
      <ul className="tiles">
        {shown.map((node) => (
          <li key={node.name} className={`tile ${node.tone}`}>
            <strong>
              <span aria-hidden="true">{MARKS[node.tone]}</span> {node.name}
            </strong>
            <span>
              {plain(node.version)}, {nodeStateOf(node)}
              {node.isBusy && ", under way"}
            </span>
          </li>
        ))}
      </ul>
    </Section>
  );
}
