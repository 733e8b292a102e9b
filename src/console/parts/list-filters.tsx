import type { ReactNode } from "react";
import { distinct, useClusters } from "../data/use-clusters.ts";
import { Filter } from "./field.tsx";

/** The filters that `typedIn` reads, with the choices that there are. */
export function ListFilters({ phases }: { phases: readonly string[] }): ReactNode {
  const { value: clusters = [] } = useClusters("viewer");
  return (
    <>
      <Filter name="name" label="Name" />
      <Filter name="phase" label="Phase" choices={["", ...phases]} placeholder="Any" />
      <Filter name="cluster" label="Cluster" suggestions={distinct(clusters.map(({ name }) => name))} />
      <Filter name="namespace" label="Namespace" suggestions={distinct(clusters.map(({ namespace }) => namespace))} />
    </>
  );
}
