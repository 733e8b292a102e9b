import type { Role } from "../../client/index.ts";
import type { Metadata } from "../../model/envelope.ts";
import { hasRole } from "../session/rights.ts";
import { useSession } from "../session/session.ts";
import { type Live, useLive } from "./use-live.ts";

/** The clusters in whose namespaces the user has the role, by name. They are the choices of forms and filters. */
export function useClusters(role: Role): Live<Metadata[]> {
  const { client, me } = useSession();
  const load = async (signal: AbortSignal): Promise<Metadata[]> => {
    const all = await client.clusters.listAll({ sortBy: "metadata.name", ascending: true, signal });
    return all.flatMap(({ metadata }) => (hasRole(me, role, metadata.namespace) ? metadata : []));
  };
  return useLive(["cluster choices", role], load, 60_000);
}

export function distinct(values: string[]): string[] {
  return [...new Set(values)].sort();
}

export function labelPairsOf({ labels = {} }: Metadata): string[] {
  return Object.entries(labels).map(([key, value]) => `${key}=${value}`);
}
