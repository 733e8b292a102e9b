import type { ReactNode } from "react";
import type { Cluster, Release } from "../../client/index.ts";
import { hrefOf, hrefTo, useUrlQuery } from "../data/route.ts";
import { useLive } from "../data/use-live.ts";
import { Badge } from "../parts/badge.tsx";
import { Empty } from "../parts/notice.tsx";
import { Facts, Loaded, Section } from "../parts/page.tsx";
import { Table } from "../parts/table.tsx";
import { Time } from "../parts/time.tsx";
import { mayRun } from "../session/rights.ts";
import { useSession } from "../session/session.ts";

function ReleaseDetails({ cluster: { metadata }, release }: { cluster: Cluster; release: Release }): ReactNode {
  const { me } = useSession();
  const { name, namespace, workloads, drift } = release;
  const rollback = (revision: number): ReactNode =>
    mayRun(me, { actionType: "helm" }, metadata.namespace) &&
    revision !== release.revision && (
      <a
        href={hrefOf("new", {
          cluster: `${metadata.namespace}/${metadata.name}`,
          actionType: "helm",
          action: "rollback",
          release: name,
          namespace,
          revision,
        })}
      >
        Roll back to {revision}
      </a>
    );
  return (
    <>
      <Facts
        facts={{
          Services: release.services
            .map((service) => `${service.name} (${service.type}, ${service.ports.map(({ port }) => port).join(" ")})`)
            .join(", "),
          Ingresses: release.ingresses.flatMap(({ hosts }) => hosts).join(", "),
          "Volume claims": release.volumeClaims
            .map((claim) => `${claim.name} (${claim.phase}, ${claim.size})`)
            .join(", "),
          Drift: release.hasDrifted === false && "None",
        }}
      />
      {workloads.length > 0 && (
        <Table
          label="Workloads"
          rows={workloads}
          columns={[
            {
              title: "Workload",
              cell: (workload) => (
                <>
                  <span className="muted">{workload.kind}</span> {workload.name}
                </>
              ),
            },
            {
              title: "Ready",
              cell: ({ ready, desired, isReady }) => (
                <Badge word={`${ready} of ${desired}`} tone={isReady ? "good" : "bad"} />
              ),
            },
            {
              title: "Pods",
              isMinor: true,
              cell: ({ pods }) =>
                pods.map((pod) => (
                  <p key={pod.name}>
                    {pod.name}{" "}
                    <span className="muted">
                      {pod.phase}
                      {pod.restarts > 0 && `, ${pod.restarts} restarts`}
                    </span>
                  </p>
                )),
            },
            { title: "Problem", cell: ({ problem }) => problem },
          ]}
        />
      )}
      {drift.length > 0 && (
        <Table
          label="Drift"
          rows={drift}
          columns={[
            {
              title: "Drifted object",
              cell: (object) => (
                <>
                  <span className="muted">{object.kind}</span> {object.name}
                </>
              ),
            },
            { title: "State", cell: ({ state }) => <Badge word={state} /> },
            { title: "Fields", cell: ({ paths, message }) => message ?? <code>{paths.join(", ")}</code> },
          ]}
        />
      )}
      <Table
        label="Revisions"
        rows={release.revisions.toReversed()}
        columns={[
          { title: "Revision", cell: ({ revision }) => revision },
          { title: "Status", cell: ({ status }) => <Badge word={status} /> },
          { title: "Version", cell: ({ version }) => version },
          { title: "Made", isMinor: true, cell: ({ updateTime }) => <Time at={updateTime} /> },
          { title: "Description", isMinor: true, cell: ({ description }) => description },
          { title: "Action", cell: ({ revision, status }) => status !== "failed" && rollback(revision) },
        ]}
      />
    </>
  );
}

function OneRelease({ cluster, id }: { cluster: Cluster; id: string }): ReactNode {
  const { clusters } = useSession().client.inNamespace(cluster.metadata.namespace);
  const [namespace = "", name = ""] = id.split("/");
  const load = (signal: AbortSignal): Promise<Release> =>
    clusters.release(cluster.metadata.name, { namespace, name }, { signal });
  const live = useLive(["release", cluster.metadata.uid, id], load, 10_000);
  return (
    <Section title={id} aside={live.value?.hasDrifted && <Badge word="Drifted" />}>
      <Loaded live={live}>{(release) => <ReleaseDetails cluster={cluster} release={release} />}</Loaded>
    </Section>
  );
}

function ReleaseList({ cluster: { metadata } }: { cluster: Cluster }): ReactNode {
  const { clusters } = useSession().client.inNamespace(metadata.namespace);
  const live = useLive(["releases", metadata.uid], (signal) => clusters.releases(metadata.name, { signal }), 15_000);
  return (
    <Loaded live={live}>
      {(releases) =>
        releases.length === 0 ? (
          <Empty>It has no Helm release. Install one with a new operation of the type helm.</Empty>
        ) : (
          <Table
            label="Releases"
            rows={releases}
            keyOf={({ namespace, name }) => `${namespace}/${name}`}
            columns={[
              {
                title: "Release",
                cell: ({ namespace, name }) => (
                  <a href={hrefTo("clusters", metadata, { tab: "Releases", release: `${namespace}/${name}` })}>
                    {namespace}/{name}
                  </a>
                ),
              },
              { title: "Status", cell: ({ status }) => <Badge word={status} /> },
              { title: "Chart", cell: ({ chart, version }) => chart && `${chart} ${version}` },
              { title: "Revision", isMinor: true, cell: ({ revision }) => revision },
              { title: "Updated", isMinor: true, cell: ({ updateTime }) => <Time at={updateTime} /> },
            ]}
          />
        )
      }
    </Loaded>
  );
}

export function Releases({ cluster }: { cluster: Cluster }): ReactNode {
  const chosen = useUrlQuery().get("release");
  const hasKubeconfig = cluster.spec.kubeconfRef ?? cluster.status.kubeconfig;
  return (
    <>
      <Section title="Releases">
        {hasKubeconfig ? (
          <ReleaseList cluster={cluster} />
        ) : (
          <Empty>
            Releases need a kubeconfig. Run <code>kubeconfig.yml</code> on the cluster, or give it one under
            Credentials.
          </Empty>
        )}
      </Section>
      {chosen && <OneRelease cluster={cluster} id={chosen} />}
    </>
  );
}
