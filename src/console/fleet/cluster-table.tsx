import type { ReactNode } from "react";
import type { Cluster } from "../../client/index.ts";
import { hrefTo, useRoute } from "../data/route.ts";
import { Badge } from "../parts/badge.tsx";
import { Filter } from "../parts/field.tsx";
import { FullLink, Link } from "../parts/link.tsx";
import { Empty } from "../parts/notice.tsx";
import { PAGE_SIZE, Pager, pageIn, Section } from "../parts/page.tsx";
import { type Column, Table } from "../parts/table.tsx";
import { Time } from "../parts/time.tsx";

export function NoClusters(): ReactNode {
  return (
    <Empty>
      There is no cluster here yet. An admin adds one with <code>clusterops import inventory/ --name edge-1</code>, or
      tries <code>clusterops apply -f examples/demo</code>.
    </Empty>
  );
}

export function labelsOf({ metadata: { labels = {} } }: Cluster): string {
  return Object.entries(labels)
    .map(([key, value]) => `${key}=${value}`)
    .join(" ");
}

const CONDITION_WORDS = {
  Healthy: { True: "Healthy", False: "Unhealthy" },
  Converged: { True: "Converged", False: "Differs" },
};

type ConditionType = keyof typeof CONDITION_WORDS;

function conditionOf({ status }: Cluster, type: ConditionType): { word: string; message?: string } {
  const { status: holds = "Unknown", message } = status.conditions.find((each) => each.type === type) ?? {};
  return { word: holds === "Unknown" ? holds : CONDITION_WORDS[type][holds], message };
}

function Condition({ word, message }: ReturnType<typeof conditionOf>): ReactNode {
  return (
    <span title={message}>
      <Badge word={word} />
    </span>
  );
}

const COLUMNS: Column<Cluster>[] = [
  {
    title: "Cluster",
    cell: ({ metadata }) => <FullLink to="clusters" namespace={metadata.namespace} name={metadata.name} />,
  },
  { title: "Version", cell: ({ status }) => status.version },
  { title: "Health", cell: (cluster) => <Condition {...conditionOf(cluster, "Healthy")} /> },
  {
    title: "Definition",
    cell: (cluster) => (
      <>
        <Condition {...conditionOf(cluster, "Converged")} />{" "}
        {cluster.spec.follow && <span className="muted">follows</span>}
      </>
    ),
  },
  {
    title: "State",
    cell: ({ metadata, status }) => (
      <>
        <Badge word={status.phase} /> {status.reachable === false && <Badge word="Unreachable" />}{" "}
        {status.change && (
          <a href={hrefTo("changes", { namespace: metadata.namespace, name: status.change })}>
            <Badge word="Change" tone="busy" />
          </a>
        )}{" "}
        {status.queued > 0 && <Badge word={`${status.queued} queued`} />}
      </>
    ),
  },
  {
    title: "Latest outcome",
    cell: ({ status: { latestOperation } }) => latestOperation && <Badge word={latestOperation.phase} />,
  },
  {
    title: "Latest operation",
    isMinor: true,
    cell: ({ metadata, status }) => (
      <span className="clip narrow">
        <Link to="operations" namespace={metadata.namespace} name={status.latestOperation?.name} />
      </span>
    ),
  },
  { title: "Certificates expire", isMinor: true, cell: ({ status }) => <Time at={status.certificateExpiry} /> },
  { title: "Labels", isMinor: true, cell: (cluster) => <span className="muted">{labelsOf(cluster)}</span> },
];

const { compare } = new Intl.Collator("en", { numeric: true });

export function ClusterTable({ clusters }: { clusters: Cluster[] }): ReactNode {
  const { query } = useRoute();
  const [page, words] = [pageIn(query), (query.get("find") ?? "").toLowerCase().split(/\s+/)];
  const found = clusters
    .filter((cluster) => {
      const { metadata, status } = cluster;
      const text = [
        metadata.namespace,
        metadata.name,
        labelsOf(cluster),
        status.phase,
        status.version,
        conditionOf(cluster, "Healthy").word,
        conditionOf(cluster, "Converged").word,
        status.latestOperation?.phase,
      ].join(" ");
      return words.every((word) => text.toLowerCase().includes(word));
    })
    .sort((a, b) => compare(a.metadata.name, b.metadata.name));
  return (
    <Section title="Clusters" aside={<span className="muted">{found.length}</span>}>
      <search className="filters">
        <Filter name="find" label="Find a cluster" placeholder="Name, label or state" />
      </search>
      {found.length === 0 ? (
        <Empty>No cluster matches. Try fewer words.</Empty>
      ) : (
        <Table
          label="Clusters"
          rows={found.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE)}
          columns={COLUMNS}
          keyOf={({ metadata }) => metadata.uid}
        />
      )}
      <Pager page={page} total={found.length} />
    </Section>
  );
}
