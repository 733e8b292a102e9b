import type { ClusterVersion, ClusterVersions } from "../../client/index.ts";
import { appendTo } from "../../model/json.ts";
import { describeVersions, nextMinor } from "../../platform/kubespray/versions.ts";
import { oneCluster } from "../cluster-name.ts";
import type { Context } from "../context.ts";
import { printData } from "../output/data.ts";
import { printTable } from "../output/fields.ts";
import { printLine } from "../output/terminal.ts";
import type { RowFlags } from "./releases.ts";

export async function getVersions({ client, format }: Context, flags: RowFlags, names: string[]): Promise<void> {
  const cluster = oneCluster(flags, ...names);
  const versions = await client.clusters.versions(cluster);
  const reachable = versions.items.flatMap(({ version, isReachable }) => (isReachable ? version : []));
  if (format) return printData(format, versions, reachable);
  for (const note of notesOn(cluster, versions)) printLine(note, process.stderr);
  return printTable(flags, ["VERSION", "REACHABLE", "WAY"], rowsOf(versions), "No installer lists its versions.");
}

function notesOn(cluster: string, { running, installers: [own] }: ClusterVersions): string[] {
  const state =
    running.length > 0
      ? `${cluster} runs ${running.join(" and ")}.`
      : `${cluster} is not known to run Kubernetes, so these are the versions that can be installed.`;
  const unknown = `The versions of its own installer, ${own?.name}, are not known.`;
  return own?.name && !own.kubeVersions ? [state, unknown] : [state];
}

/** The versions of one minor version that share their way, or their obstacle, share a row. */
function rowsOf({ items, installers: [own] }: ClusterVersions): string[][] {
  const wayOf = ({ hops, message }: ClusterVersion): string => {
    const steps = hops.map(({ version, image = own?.name }, index) =>
      index === hops.length - 1 ? `with ${image}` : `${version} with ${image}`,
    );
    return message ?? (steps.join(", then ") || "It is there.");
  };
  const groups = new Map<string, ClusterVersion[]>();
  // Older versions are of no use, and -o json has them.
  for (const item of items.filter(({ reason }) => reason !== "VersionDowngraded")) {
    appendTo(groups, `${nextMinor(item.version)} ${wayOf(item)}`, item);
  }
  return [...groups.values()].flatMap((group) => {
    const [first] = group;
    const versions = describeVersions(group.map(({ version }) => version));
    return first ? [[versions, String(first.isReachable), wayOf(first)]] : [];
  });
}
