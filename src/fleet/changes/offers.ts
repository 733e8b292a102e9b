import { type Installer, installerInFolder } from "../../actions/ansible/installers/installer.ts";
import { installerInImage } from "../../actions/ansible/installers/known.ts";
import { withTag } from "../../clusters/image.ts";
import type { ClusterState } from "../../clusters/kind.ts";
import type { Engine } from "../../engine/engine.ts";
import type { Stored } from "../../store/kind.ts";
import type { Transaction } from "../../store/transaction.ts";
import type { Offer } from "./planner/model.ts";

/** The installers that a change of the cluster may use, its own first. */
export async function offersFor(
  { store, settings }: Engine,
  _tx: Transaction,
  cluster: Stored<ClusterState>,
): Promise<Offer[]> {
  if (settings.runner === "local") return [offerOf(await installerInFolder(settings.installerDir))];
  const named = cluster.state.image ?? settings.defaultImage;
  if (!named) return [{ versionPrefix: "" }];
  return [offerOf(await installerInImage(store, cluster.metadata.namespace, withTag(named, settings.defaultImageTag)))];
}

function offerOf({ facts }: Installer): Offer {
  return { versionPrefix: "", ...facts?.kubespray, isUnread: facts === undefined };
}
