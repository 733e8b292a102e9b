// Every command about one cluster takes it as --cluster. One that needs no other name takes it as an argument too.
import { Option } from "commander";
import { bareName, CLUSTER } from "./kinds.ts";

export interface ClusterFlags {
  cluster?: string;
}

export const CLUSTER_ARGUMENT = ["[cluster]", "the cluster, unless --cluster names it"] as const;

export function clusterOption(description = "the cluster"): Option {
  return new Option("-c, --cluster <name>", description).argParser((word) => bareName(word, CLUSTER));
}

/** For a command whose arguments name things within the cluster. */
export function clusterIn({ cluster }: ClusterFlags, what: string): string {
  if (cluster === undefined) throw new Error(`${what} belong to a cluster. Name it with --cluster.`);
  return cluster;
}

export function oneCluster({ cluster }: ClusterFlags, ...words: (string | undefined)[]): string {
  const names = [...words, cluster].flatMap((word) => (word === undefined ? [] : bareName(word, CLUSTER)));
  const [name, other] = new Set(names);
  if (name === undefined) throw new Error("Name the cluster, as an argument or with --cluster.");
  if (other !== undefined) throw new Error(`Name one cluster, not both "${name}" and "${other}".`);
  return name;
}
