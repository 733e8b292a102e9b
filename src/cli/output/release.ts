import type { Release } from "../../client/index.ts";
import { formatFields, moment, table } from "./fields.ts";

function workloadRows({ workloads }: Release): string[][] {
  return workloads.flatMap(({ kind, name, ready, desired, problem = "", pods }) => [
    [kind, name, `${ready}/${desired}`, problem],
    ...pods.map((pod) => ["- Pod", pod.name, pod.isReady ? "yes" : "no", pod.problem ?? ""]),
  ]);
}

function serviceRow({ name, type, clusterIP = "-", externalAddresses, ports }: Release["services"][number]): string[] {
  const listed = ports.map(({ port, nodePort, protocol }) => `${port}${nodePort ? `:${nodePort}` : ""}/${protocol}`);
  return [name, type, clusterIP, externalAddresses.join(",") || "-", listed.join(",")];
}

export function describeRelease(release: Release): string {
  const { revisions, ingresses, volumeClaims, drift, hasDrifted } = release;
  return formatFields({
    Name: release.name,
    Namespace: release.namespace,
    Status: release.status,
    Chart: release.chart && `${release.chart} ${release.version}`,
    Updated: moment(release.updateTime),
    Ready: release.isReady ? "yes" : "no",
    Drifted: hasDrifted === undefined ? "unknown" : hasDrifted ? "yes" : "no",
    Revisions: table(
      ["REVISION", "STATUS", "VERSION", "DESCRIPTION"],
      revisions.map(({ revision, status, version = "-", description = "" }) => [
        `${revision}`,
        status,
        version,
        description,
      ]),
    ),
    Workloads: table(["KIND", "NAME", "READY", "PROBLEM"], workloadRows(release)),
    Services: table(["NAME", "TYPE", "CLUSTER-IP", "EXTERNAL", "PORTS"], release.services.map(serviceRow)),
    Ingresses: table(
      ["NAME", "HOSTS", "ADDRESSES"],
      ingresses.map(({ name, hosts, addresses }) => [name, hosts.join(","), addresses.join(",")]),
    ),
    "Volume claims": table(
      ["NAME", "PHASE", "SIZE", "CLASS"],
      volumeClaims.map(({ name, phase, size = "-", storageClass = "-" }) => [name, phase, size, storageClass]),
    ),
    Drift: table(
      ["KIND", "NAME", "STATE", "FIELDS"],
      drift.map(({ kind, name, state, paths, message }) => [kind, name, state, message ?? paths.join(", ")]),
    ),
  });
}
