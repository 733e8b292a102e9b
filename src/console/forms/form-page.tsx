import type { ComponentType, ReactNode } from "react";
import type { Metadata, Role } from "../../client/index.ts";
import { useClusters } from "../data/use-clusters.ts";
import { NoClusters } from "../fleet/cluster-table.tsx";
import { Loaded, Page } from "../parts/page.tsx";

interface FormPageProps {
  title: string;
  needs: Role;
  Editor: ComponentType<{ clusters: Metadata[] }>;
}

/** A page whose form chooses among the clusters in which the user has the role that it needs. */
export function FormPage({ title, needs, Editor }: FormPageProps): ReactNode {
  return (
    <Page title={title}>
      <Loaded live={useClusters(needs)}>
        {(clusters) => (clusters.length > 0 ? <Editor clusters={clusters} /> : <NoClusters />)}
      </Loaded>
    </Page>
  );
}
