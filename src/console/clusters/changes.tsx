import type { ReactNode } from "react";
import type { Cluster } from "../../client/index.ts";
import { ChangeList } from "../changes/changes-page.tsx";
import { NewChange } from "../changes/new-change.tsx";
import { awaitsApproval, busyHostsOf, countStages, goalOf } from "../changes/state.ts";
import { useOne } from "../data/use-live.ts";
import { Ask } from "../parts/ask.tsx";
import { Badge, toneOf } from "../parts/badge.tsx";
import { Link } from "../parts/link.tsx";
import { Meter } from "../parts/meter.tsx";
import { Notice } from "../parts/notice.tsx";
import { Section } from "../parts/page.tsx";
import { hasRole, mayChange } from "../session/rights.ts";
import { useSession } from "../session/session.ts";
import { Nodes } from "./nodes.tsx";

/** Also shows the nodes, since the change says which of them it is working on. */
export function UnfinishedChange({ cluster, name }: { cluster: Cluster; name: string }): ReactNode {
  const { namespace } = cluster.metadata;
  const { value: change } = useOne("changes", useSession().client.inNamespace(namespace).changes, { namespace, name });
  if (!change) return null;
  const { spec, status } = change;
  return (
    <>
      <section aria-label="Unfinished change">
        <Notice tone={awaitsApproval(status) ? "warn" : toneOf(status.phase)}>
          <div className="heading">
            <h2>
              Change <Link to="changes" namespace={namespace} name={change.metadata.name} />
            </h2>
            <Badge word={status.phase} /> {goalOf(spec)}
            <div className="row end">
              <Meter {...countStages(status)} />
            </div>
          </div>
          <p className="message">{status.message}</p>
        </Notice>
      </section>
      <Nodes cluster={cluster.metadata} goal={status.kubeVersion} busyHosts={busyHostsOf(status)} />
    </>
  );
}

/** Says why a cluster that follows its definition starts no change, if a person must act. */
export function FollowingHeld({ cluster: { metadata, status } }: { cluster: Cluster }): ReactNode {
  const { client, me } = useSession();
  const { namespace, name } = metadata;
  const { phase, reason, message, change } = status.follow ?? {};
  if (phase !== "Stopped" && phase !== "Blocked") return null;
  return (
    <Notice tone="warn">
      <h2>Not following its definition: {reason}</h2>
      <p className="message">{message}</p>
      <div className="row">
        {phase === "Stopped" && hasRole(me, "admin", namespace) && (
          <Ask
            verb="Resume"
            question={`Let ${name} follow its definition again?`}
            onConfirm={() => client.inNamespace(namespace).clusters.resume(name)}
          >
            <p>If it differs from its definition, a change starts.</p>
          </Ask>
        )}
        <Link to="changes" namespace={namespace} name={change} />
      </div>
    </Notice>
  );
}

export function ClusterChanges({ cluster }: { cluster: Cluster }): ReactNode {
  const { namespace, name } = cluster.metadata;
  return (
    <>
      {mayChange(useSession().me, {}, namespace) && <NewChange cluster={cluster} />}
      <Section title="Changes">
        <ChangeList typed={{ of: { namespace, name } }} empty="It has had no change yet." />
      </Section>
    </>
  );
}
