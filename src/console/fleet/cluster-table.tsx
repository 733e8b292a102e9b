import type { ReactNode } from "react";
import type { AttentionItem, Cluster } from "../../client/index.ts";
import { appendTo } from "../../model/json.ts";
import { referenceText } from "../../model/reference-text.ts";
import { changeQuery, hrefTo, useUrlQuery } from "../data/route.ts";
import { distinct, labelPairsOf } from "../data/use-clusters.ts";
import { Badge } from "../parts/badge.tsx";
import { Filter } from "../parts/field.tsx";
import { FullLink, Link } from "../parts/link.tsx";
import { Empty } from "../parts/notice.tsx";
import { Facts, PAGE_SIZE, Pager, pageIn, Section } from "../parts/page.tsx";
import { type Column, Table } from "../parts/table.tsx";
import { Time } from "../parts/time.tsx";
import { wordOf } from "./attention.tsx";

export function NoClusters(): ReactNode {
  return <Empty>There is no cluster here yet. An admin adds one on the Fleet page.</Empty>;
}

const NEEDS_A_PERSON = "Needs a person";

/** A cluster, with the words that the table shows for it. */
export interface Row {
  cluster: Cluster;
  version: string;
  health: string;
  convergence: string;
  needs: AttentionItem[];
}

function conditionOf({ status }: Cluster, type: string): Cluster["status"]["conditions"][number] | undefined {
  return status.conditions.find((each) => each.type === type);
}

export function rowsOf(clusters: Cluster[], attention: AttentionItem[]): Row[] {
  const needs = new Map<string, AttentionItem[]>();
  for (const item of attention) appendTo(needs, `${item.namespace}/${item.cluster ?? ""}`, item);
  return clusters.map((cluster) => {
    const { version, reachable } = cluster.status;
    const [healthy = "Unknown", converged = "Unknown"] = ["Healthy", "Converged"].map(
      (type) => conditionOf(cluster, type)?.status,
    );
    return {
      cluster,
      version: version?.replace(/^v/, "") ?? "No version",
      health:
        reachable === false ? "Unreachable" : { True: "Healthy", False: "Unhealthy", Unknown: "Unknown" }[healthy],
      convergence: { True: "Converged", False: "Differs", Unknown: "Not compared" }[converged],
      needs: needs.get(referenceText(cluster.metadata)) ?? [],
    };
  });
}

const { compare } = new Intl.Collator("en", { numeric: true });

/** Counts the clusters by version, health and convergence. Each count filters the table. */
export function Glance({ rows }: { rows: Row[] }): ReactNode {
  const countsOf = (field: "version" | "health" | "convergence"): ReactNode => (
    <div className="row">
      {distinct(rows.map((row) => row[field]))
        .sort(compare)
        .map((word) => (
          <button
            key={word}
            type="button"
            className="link"
            onClick={() => {
              changeQuery({ find: word, page: undefined });
              document.querySelector('[aria-label="Clusters"]')?.scrollIntoView();
            }}
          >
            <Badge word={word} /> {rows.filter((row) => row[field] === word).length}
          </button>
        ))}
    </div>
  );
  return (
    <section className="card" aria-label="At a glance">
      <Facts
        facts={{ Versions: countsOf("version"), Health: countsOf("health"), Definitions: countsOf("convergence") }}
      />
    </section>
  );
}

const COLUMNS: Column<Row>[] = [
  {
    title: "Cluster",
    cell: ({ cluster: { metadata } }) => <FullLink to="clusters" namespace={metadata.namespace} name={metadata.name} />,
  },
  { title: "Version", cell: ({ cluster }) => cluster.status.version },
  {
    title: "Health",
    cell: ({ cluster, health, needs }) => (
      <span title={conditionOf(cluster, "Healthy")?.message}>
        <Badge word={health} />{" "}
        {needs.length > 0 && (
          <Badge word={NEEDS_A_PERSON} tone={needs.some(({ severity }) => severity === "danger") ? "bad" : "warn"} />
        )}
      </span>
    ),
  },
  {
    title: "Definition",
    cell: ({ cluster, convergence }) => (
      <span title={conditionOf(cluster, "Converged")?.message}>
        <Badge word={convergence} /> {cluster.spec.follow && <span className="muted">follows</span>}
      </span>
    ),
  },
  {
    title: "State",
    cell: ({ cluster: { metadata, status } }) => (
      <>
        <Badge word={status.phase} />{" "}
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
    cell: ({ cluster: { status } }) => status.latestOperation && <Badge word={status.latestOperation.phase} />,
  },
  {
    title: "Latest operation",
    isMinor: true,
    cell: ({ cluster: { metadata, status } }) => (
      <span className="clip narrow">
        <Link to="operations" namespace={metadata.namespace} name={status.latestOperation?.name} />
      </span>
    ),
  },
  {
    title: "Certificates expire",
    isMinor: true,
    cell: ({ cluster }) => <Time at={cluster.status.certificateExpiry} />,
  },
  {
    title: "Labels",
    isMinor: true,
    cell: ({ cluster }) => <span className="muted">{labelPairsOf(cluster.metadata).join(" ")}</span>,
  },
];

/** All that the row says of its cluster, but its name. */
function termsOf({ cluster: { metadata, spec, status }, version, health, convergence, needs }: Row): string[] {
  return [
    version,
    health,
    convergence,
    status.phase,
    status.latestOperation?.phase,
    status.change && "Change",
    status.queued > 0 && "Queued",
    spec.follow && "Follows",
    needs.length > 0 && NEEDS_A_PERSON,
    ...needs.map(({ reason }) => wordOf(reason)),
    ...labelPairsOf(metadata),
  ].filter((term) => typeof term === "string");
}

/** Lower case, with a blank before each word, including those within a code such as HostUnreachable. */
const spaced = (text: string): string => ` ${text.replace(/(?<=[a-z])(?=[A-Z])|[\s=]+/g, " ").toLowerCase()}`;

/** A word may be any part of a name, but only the start of another word, so that "healthy" does not find the unhealthy. */
function rowsMatching(rows: Row[], typed: string): Row[] {
  const phrase = typed.trim().toLowerCase();
  const hasPhrase = (row: Row): boolean => termsOf(row).some((term) => term.toLowerCase() === phrase);
  if (/[\s.=]/.test(phrase) && rows.some(hasPhrase)) return rows.filter(hasPhrase);
  const words = phrase.split(/\s+/).map((word) => word.replace(/^v(?=\d+\.)/, ""));
  return rows.filter((row) => {
    const { metadata, status } = row.cluster;
    const said = [
      ...termsOf(row),
      status.latestOperation?.reason ?? "",
      ...row.needs.map(({ message }) => message),
    ].join(" ");
    const [name, text] = [referenceText(metadata), `${spaced(said)} ${said.toLowerCase()}`];
    return words.every((word) => name.includes(word) || text.includes(` ${word}`));
  });
}

export function ClusterTable({ rows }: { rows: Row[] }): ReactNode {
  const query = useUrlQuery();
  const page = pageIn(query);
  const found = rowsMatching(rows, query.get("find") ?? "").sort((a, b) =>
    compare(a.cluster.metadata.name, b.cluster.metadata.name),
  );
  return (
    <Section title="Clusters" aside={<span className="muted">{found.length}</span>}>
      <search className="filters">
        <Filter
          name="find"
          label="Find a cluster"
          placeholder="Name, label or state"
          suggestions={distinct(rows.flatMap(termsOf))}
        />
      </search>
      {found.length === 0 ? (
        <Empty>No cluster matches. Try fewer words.</Empty>
      ) : (
        <Table
          label="Clusters"
          rows={found.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE)}
          columns={COLUMNS}
          keyOf={({ cluster }) => cluster.metadata.uid}
        />
      )}
      <Pager page={page} total={found.length} />
    </Section>
  );
}
