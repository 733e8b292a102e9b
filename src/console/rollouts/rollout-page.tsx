import type { ReactNode } from "react";
import { stringify } from "yaml";
import type { Rollout, RolloutCluster } from "../../client/index.ts";
import type { ResourceId } from "../../model/envelope.ts";
import { lengthOf } from "../../model/time.ts";
import { goalOf } from "../changes/state.ts";
import { hrefTo } from "../data/route.ts";
import { useOne } from "../data/use-live.ts";
import { Signoff } from "../operations/verdicts.tsx";
import { Badge, MARKS, toneOf } from "../parts/badge.tsx";
import { Code } from "../parts/code.tsx";
import { Meter } from "../parts/meter.tsx";
import { Notice } from "../parts/notice.tsx";
import { Facts, Loaded, Page, Section } from "../parts/page.tsx";
import { Time } from "../parts/time.tsx";
import { useSession } from "../session/session.ts";
import { RolloutControls } from "./controls.tsx";

function hrefOfTile(namespace: string, { name, operation, change }: RolloutCluster): string {
  if (change) return hrefTo("changes", { namespace, name: change });
  return operation ? hrefTo("operations", { namespace, name: operation }) : hrefTo("clusters", { namespace, name });
}

function Tiles({ namespace, clusters }: { namespace: string; clusters: RolloutCluster[] }): ReactNode {
  return (
    <ul className="tiles">
      {clusters.map((cluster) => (
        <li key={cluster.name}>
          <a className={`tile ${toneOf(cluster.phase)}`} title={cluster.message} href={hrefOfTile(namespace, cluster)}>
            <strong>
              <span aria-hidden="true">{MARKS[toneOf(cluster.phase)]}</span> {cluster.name}
            </strong>
            <span>{cluster.reason ?? cluster.phase}</span>
            {cluster.summary && <span>{cluster.summary}</span>}
          </a>
        </li>
      ))}
    </ul>
  );
}

function Details({ rollout: { metadata, spec, status } }: { rollout: Rollout }): ReactNode {
  const { phase, reason, message, clusters, estimatedSecondsLeft } = status;
  const { namespace } = metadata;
  const skipped = clusters.filter(({ wave }) => wave === undefined);
  return (
    <>
      <section aria-label="Diagnosis" aria-live="polite">
        <Notice tone={toneOf(phase)}>
          <h2>
            {phase}
            {reason && `: ${reason}`}
          </h2>
          {message && <p className="message">{message}</p>}
          {status.failures.map((failure) => (
            <p key={failure.clusters[0]} className="message">
              <strong>
                {failure.reason} on {failure.clusters.slice(0, 10).join(", ")}
                {failure.clusters.length > 10 && ` and ${failure.clusters.length - 10} more`}:
              </strong>{" "}
              {failure.message}
            </p>
          ))}
        </Notice>
      </section>
      <Facts
        facts={{
          Clusters: <code>{spec.clusterSelector}</code>,
          Goal: spec.change && goalOf(spec.change),
          Progress: <Meter {...status.counts} />,
          "Time left":
            phase === "Running" && estimatedSecondsLeft !== undefined && `about ${lengthOf(estimatedSecondsLeft)}`,
          "Next wave": status.soakEndTime && <Time at={status.soakEndTime} />,
          Submitted: <Signoff by={status.submittedBy} time={metadata.creationTimestamp} />,
          [status.approval?.outcome ?? "Approved"]: status.approval && <Signoff {...status.approval} />,
          "Windows overridden": status.windowOverride && <Signoff {...status.windowOverride} />,
        }}
      />
      {status.waves.map(
        (counts, index) =>
          counts.total > 0 && (
            <Section key={index} title={`Wave ${index + 1}`} actions={<Meter {...counts} />}>
              <Tiles namespace={namespace} clusters={clusters.filter(({ wave }) => wave === index + 1)} />
            </Section>
          ),
      )}
      {skipped.length > 0 && (
        <Section title="Skipped">
          <Tiles namespace={namespace} clusters={skipped} />
        </Section>
      )}
      <details className="card" open={reason === "AwaitingApproval"}>
        <summary>Spec</summary>
        <Code label="Spec" text={stringify(spec.change ? { ...spec, operation: undefined } : spec)} />
      </details>
    </>
  );
}

export function RolloutPage({ id }: { id: ResourceId }): ReactNode {
  const live = useOne("rollouts", useSession().client.inNamespace(id.namespace).rollouts, id);
  const { value } = live;
  return (
    <Page
      title={id.name}
      aside={value && <Badge word={value.status.phase} />}
      actions={value && <RolloutControls rollout={value} />}
    >
      <Loaded live={live}>{(rollout) => <Details rollout={rollout} />}</Loaded>
    </Page>
  );
}
