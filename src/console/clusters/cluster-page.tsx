import type { ReactNode } from "react";
import type { Cluster } from "../../client/index.ts";
import type { ResourceId } from "../../model/envelope.ts";
import { describeNodes } from "../../model/nodes.ts";
import { describePod } from "../../model/pod-summary.ts";
import { ClusterArtifacts } from "../artifacts/artifacts.tsx";
import { hrefOf, hrefTo, navigate, useUrlQuery } from "../data/route.ts";
import { labelPairsOf } from "../data/use-clusters.ts";
import { useLive, useOne } from "../data/use-live.ts";
import { AttentionList } from "../fleet/attention.tsx";
import { NewOperationLink, OperationList } from "../operations/operations-page.tsx";
import { Ask } from "../parts/ask.tsx";
import { Badge } from "../parts/badge.tsx";
import { Link } from "../parts/link.tsx";
import { Notice } from "../parts/notice.tsx";
import { Facts, Loaded, Page, Section } from "../parts/page.tsx";
import { Time } from "../parts/time.tsx";
import { hasRole, mayChange } from "../session/rights.ts";
import { useSession } from "../session/session.ts";
import { ClusterChanges, FollowingHeld, UnfinishedChange } from "./changes.tsx";
import { ClusterCredentials } from "./credentials.tsx";
import { DefinitionEditor } from "./definition-editor.tsx";
import { Hosts } from "./hosts.tsx";
import { Nodes } from "./nodes.tsx";
import { Releases } from "./releases.tsx";

function History({ cluster: { metadata } }: { cluster: Cluster }): ReactNode {
  return (
    <Section title="History">
      <OperationList
        typed={{ of: { namespace: metadata.namespace, name: metadata.name } }}
        empty="Nothing has run on it yet. A host check is a safe start."
      />
    </Section>
  );
}

const TABS = new Map([
  ["Hosts", Hosts],
  ["Inventory", DefinitionEditor],
  ["Credentials", ClusterCredentials],
  ["Changes", ClusterChanges],
  ["Releases", Releases],
  ["Artifacts", ClusterArtifacts],
  ["History", History],
]);

function firstTabOf({ inventory, hostsConfRef, inventoryGit, kubeconfRef }: Cluster["spec"]): string {
  return inventory || hostsConfRef || inventoryGit || !kubeconfRef ? "Hosts" : "Releases";
}

function Following({ follow }: Cluster["status"]): ReactNode {
  return (
    <span title={follow?.message}>
      <Badge word={follow?.phase ?? "Waiting"} />
    </span>
  );
}

function Needs({ namespace, name }: ResourceId): ReactNode {
  const { attention } = useSession().client.inNamespace(namespace);
  const live = useLive(["attention", namespace, name], (signal) => attention.list({ cluster: name, signal }), 2000);
  return <Loaded live={live}>{(items) => items.length > 0 && <AttentionList items={items} />}</Loaded>;
}

function Details({ cluster }: { cluster: Cluster }): ReactNode {
  const { metadata, spec, status } = cluster;
  const current = useUrlQuery().get("tab") ?? firstTabOf(spec);
  const Tab = TABS.get(current) ?? Hosts;
  const { latestOperation: latest } = status;
  return (
    <>
      <Facts
        facts={{
          Namespace: metadata.namespace,
          Kubernetes: status.version,
          API:
            status.reachable !== undefined &&
            (status.reachable ? (
              "Reachable"
            ) : (
              <>
                <Badge word="Unreachable" /> {status.probe?.message}
              </>
            )),
          Nodes: status.nodes && describeNodes(status.nodes),
          "Certificates expire": status.certificateExpiry && <Time at={status.certificateExpiry} />,
          Latest: latest && (
            <>
              <Link to="operations" namespace={metadata.namespace} name={latest.name} /> <Badge word={latest.phase} />
            </>
          ),
          "Follows its definition": spec.follow && <Following {...status} />,
          Queued: status.queued,
          "Window opens": status.windowOpensAt && <Time at={status.windowOpensAt} />,
          "Needs approval": spec.protection?.actions.join(", "),
          Pod: describePod(spec.pod) || undefined,
          Labels: labelPairsOf(metadata).join(" "),
        }}
      />
      <Needs {...metadata} />
      {status.change ? <UnfinishedChange cluster={cluster} name={status.change} /> : <Nodes cluster={metadata} />}
      <FollowingHeld cluster={cluster} />
      {status.conditions
        .filter((condition) => condition.status === "False")
        .map(({ type, reason, message }) => (
          <Notice key={type} tone={type === "Healthy" ? "bad" : "warn"}>
            <h2>
              Not {type.toLowerCase()}: {reason}
            </h2>
            <p className="message">{message}</p>
          </Notice>
        ))}
      <nav className="tabs" aria-label="Parts of the cluster">
        {[...TABS.keys()].map((tab) => (
          <a key={tab} href={hrefTo("clusters", metadata, { tab })} aria-current={tab === current ? "page" : undefined}>
            {tab}
          </a>
        ))}
      </nav>
      <Tab cluster={cluster} />
    </>
  );
}

function Deletion({ namespace, name }: ResourceId): ReactNode {
  const { clusters } = useSession().client.inNamespace(namespace);
  return (
    <Ask
      verb="Delete"
      question={`Delete ${name}?`}
      nameToType={name}
      onConfirm={() => clusters.delete(name).then(() => navigate(hrefOf("")))}
    >
      <p>
        Its operations, logs, artifacts, kept credentials and pinned host keys go with it, and so do its snapshots of
        etcd. Automations that name it stop working. Its machines are not touched.
      </p>
    </Ask>
  );
}

export function ClusterPage({ id }: { id: ResourceId }): ReactNode {
  const { client, me } = useSession();
  const live = useOne("clusters", client.inNamespace(id.namespace).clusters, id);
  return (
    <Page
      title={id.name}
      aside={live.value && <Badge word={live.value.status.phase} />}
      actions={
        <>
          {mayChange(me, {}, id.namespace) && (
            <a className="button" href={hrefTo("clusters", id, { tab: "Changes" })}>
              New change
            </a>
          )}
          <NewOperationLink namespace={id.namespace} cluster={id.name} />
          {live.value && hasRole(me, "admin", id.namespace) && <Deletion {...id} />}
        </>
      }
    >
      <Loaded live={live}>{(cluster) => <Details cluster={cluster} />}</Loaded>
    </Page>
  );
}
