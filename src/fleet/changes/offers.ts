import { installerInFolder } from "../../actions/ansible/installers/installer.ts";
import { listInstallers } from "../../actions/ansible/installers/known.ts";
import { withTag } from "../../clusters/image.ts";
import type { ClusterState } from "../../clusters/kind.ts";
import type { Engine } from "../../engine/engine.ts";
import { type Kind, NAMESPACE_FIELD, type Stored, terms } from "../../store/kind.ts";
import { oncePerTransaction } from "../../store/once.ts";
import type { Store } from "../../store/store.ts";
import type { Transaction } from "../../store/transaction.ts";
import { type Catalogue, type ClusterInstaller, installersAmong } from "../versions/installers.ts";
import { artifactSets, manifests } from "../versions/kinds.ts";
import type { Offer } from "./planner/model.ts";

/** The installers that a change of the cluster may use, its own first. */
export async function offersFor(engine: Engine, tx: Transaction, cluster: Stored<ClusterState>): Promise<Offer[]> {
  return (await installersFor(engine, tx, cluster)).map(({ offer }) => offer);
}

/** Only the cluster's namespace counts, since the admin of another must not choose its images. */
export async function installersFor(
  { store, settings }: Engine,
  tx: Transaction,
  { metadata, state }: Stored<ClusterState>,
): Promise<ClusterInstaller[]> {
  const named = state.image ?? settings.defaultImage;
  const found = settings.runner === "local" ? await installerInFolder(settings.installerDir) : undefined;
  const own = found
    ? { folder: { name: found.name || undefined, facts: found.facts.kubespray } }
    : { image: named && withTag(named, settings.defaultImageTag) };
  return installersAmong(await catalogueOf(store, tx, metadata.namespace), own, settings.defaultImageTag);
}

/** A roll-out plans many clusters in one transaction, and they share this. */
const readOnce = oncePerTransaction<Catalogue>();

function catalogueOf(store: Store, tx: Transaction, namespace: string): Promise<Catalogue> {
  return readOnce(tx, namespace, () => readCatalogue(store, tx, namespace));
}

async function readCatalogue(store: Store, tx: Transaction, namespace: string): Promise<Catalogue> {
  // One apply may bring a Manifest together with the change that needs it.
  const readAll = async <State>(kind: Kind<State>): Promise<Stored<State>[]> => {
    const indexed = await store.indexed(kind, terms.field(NAMESPACE_FIELD, namespace));
    const ids = [...indexed, ...tx.written(kind).map(({ metadata }) => metadata)];
    const names = new Set(ids.filter((id) => id.namespace === namespace).map(({ name }) => name));
    const heads = await Promise.all([...names].map((name) => tx.read(kind, { namespace, name })));
    return heads.filter((head) => head !== undefined);
  };
  const [described, sets, used] = await Promise.all([readAll(manifests), readAll(artifactSets), listInstallers(store)]);
  const images = used.filter((each) => each.source === "image" && each.namespace === namespace);
  return {
    manifests: described,
    artifactSets: sets,
    images: new Map(images.map(({ name, kubespray }) => [name, kubespray])),
  };
}
