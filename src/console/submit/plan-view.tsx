import type { ReactNode } from "react";
import type { DryRun, FindingCode } from "../../client/index.ts";
import { describeInput } from "../../model/artifacts.ts";
import { changesSinceSuccess } from "../../model/changes.ts";
import { describePod } from "../../model/pod-summary.ts";
import { describeKubespray } from "../../platform/kubespray/versions.ts";
import { Diff, FileDiffs } from "../parts/code.tsx";
import { Notice } from "../parts/notice.tsx";
import { Section } from "../parts/page.tsx";
import { GoAhead } from "./go-ahead.tsx";

const MOST_HOSTS = 30;

function describeHosts(hosts: string[]): string {
  const more = hosts.length > MOST_HOSTS ? `, and ${hosts.length - MOST_HOSTS} more` : "";
  return `${hosts.length === 1 ? "1 host" : `${hosts.length} hosts`}: ${hosts.slice(0, MOST_HOSTS).join(", ")}${more}`;
}

function Changes(plan: DryRun): ReactNode {
  if (!plan.lastSuccess) return null;
  return (
    <>
      <h3>{changesSinceSuccess(plan)}</h3>
      <FileDiffs diff={plan.diff} />
    </>
  );
}

export function PlanView({
  plan,
  onRun,
}: {
  plan: DryRun;
  onRun: (acknowledge: FindingCode[]) => Promise<unknown>;
}): ReactNode {
  return (
    <Section title={`Plan for ${plan.cluster}`}>
      {plan.outcome === "unchanged" && (
        <Notice tone="plain">
          <p>Nothing has changed since {plan.name}.</p>
        </Notice>
      )}
      <GoAhead plan={plan} verb={plan.outcome === "unchanged" ? "Run anyway" : "Run"} onRun={onRun}>
        {describePod(plan.pod) && <p>Pod: {describePod(plan.pod)}</p>}
        {plan.artifacts && (
          <div className="stack tight">
            <h3>Inputs</h3>
            <pre className="wrapped">{plan.artifacts.map(describeInput).join("\n")}</pre>
          </div>
        )}
        {plan.steps.map(({ stage, command, hosts, installer, impact, release }, index) => (
          <div key={index} className="stack tight">
            <h3>
              {index + 1}. {stage} {hosts && <span className="muted">on {describeHosts(hosts)}</span>}
            </h3>
            <pre className="wrapped">{command}</pre>
            {installer?.kubespray && <p className="muted">{describeKubespray(installer.kubespray)}</p>}
            {impact && <p className="message">{impact}</p>}
            {release?.diff && <Diff label={`Changes to ${release.name}`} patch={release.diff} />}
          </div>
        ))}
        <Changes {...plan} />
      </GoAhead>
    </Section>
  );
}
