import type { ReactNode } from "react";
import type { Finding, FindingCode, RolloutPlan } from "../../client/index.ts";
import { appendTo } from "../../model/json.ts";
import { sentenceOf } from "../forms/faults.ts";
import { Notice } from "../parts/notice.tsx";
import { Section } from "../parts/page.tsx";
import { Table } from "../parts/table.tsx";
import { GoAhead } from "../submit/go-ahead.tsx";

type Planned = RolloutPlan["clusters"][number];

/** Says each thing once, with the clusters that it is said of. */
function gathered<Item>(clusters: Planned[], itemsOf: (cluster: Planned) => Item[]): [Item, string][] {
  const names = new Map<string, string[]>();
  for (const cluster of clusters)
    for (const item of itemsOf(cluster)) appendTo(names, JSON.stringify(item), cluster.name);
  return [...names].map(([item, each]) => [JSON.parse(item) as Item, each.join(", ")]);
}

export function RolloutPlanView({
  plan,
  onStart,
}: {
  plan: RolloutPlan;
  onStart: (codes: FindingCode[]) => Promise<unknown>;
}): ReactNode {
  const { clusters, waves, commands, isDestructive } = plan;
  const findings = gathered(clusters, (each) => each.findings).map(
    ([finding, names]): Finding => ({ ...finding, message: `${names}: ${finding.message}` }),
  );
  const warnings = gathered(clusters, (each) => each.warnings).map(([warning, names]) => `${names}: ${warning}`);
  const errors = gathered(clusters, (each) => each.errors.map((fault) => sentenceOf(fault)));
  const notes = gathered(clusters, ({ outcome, summary, needsApproval }) => [
    ...(outcome === "unchanged" ? ["Skipped, since nothing has changed"] : summary ? [summary] : []),
    ...(needsApproval ? ["Waits for another person's approval"] : []),
  ]);
  const count = waves.flatMap((wave) => wave.clusters).length;
  const subject = count === 1 ? "1 cluster" : `${count} clusters`;
  if (errors.length > 0) {
    return (
      <div role="alert">
        <Notice tone="bad">
          <p>No plan can be made.</p>
          {errors.map(([message, names]) => (
            <p key={message}>
              {names}: {message}
            </p>
          ))}
        </Notice>
      </div>
    );
  }
  return (
    <Section title={`Plan for ${subject}`}>
      <GoAhead plan={{ cluster: subject, findings, warnings, isDestructive }} verb="Start" onRun={onStart}>
        {commands.length > 0 && <pre className="wrapped">{commands.join("\n")}</pre>}
        {waves.length > 0 && (
          <Table
            label="Waves"
            rows={waves}
            columns={[
              { title: "Wave", cell: (wave) => waves.indexOf(wave) + 1 },
              { title: "Clusters", cell: (wave) => wave.clusters.join(", ") },
            ]}
          />
        )}
        {notes.map(([note, names]) => (
          <p key={note} className="message">
            <strong>{names}:</strong> {note}
          </p>
        ))}
      </GoAhead>
    </Section>
  );
}
