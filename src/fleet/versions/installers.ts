// Which installers a cluster may use, and what each offers. It reads no store.

import { repositoryOf, withTag } from "../../clusters/image.ts";
import { compareVersions, type KubesprayFacts, minorsAhead, plainVersion } from "../../platform/kubespray/versions.ts";
import type { Head } from "../../store/kind.ts";
import type { Offer } from "../changes/planner/model.ts";
import { newestOf } from "../changes/planner/versions.ts";
import type { ArtifactSetState, ManifestState } from "./kinds.ts";
import { sprayReleaseOf, sprayTagOf } from "./kubean.ts";

const KUBEAN_REPOSITORY = "ghcr.io/kubean-io/spray-job";
/** The first release of Kubespray that spells versions without a "v". */
const FIRST_UNPREFIXED = "2.28";

/** What a namespace knows of installers. */
export interface Catalogue {
  manifests: Head<ManifestState>[];
  artifactSets: Head<ArtifactSetState>[];
  /** By image, the facts of those that have run. An image with no Kubespray has an entry with none. */
  images: ReadonlyMap<string, KubesprayFacts | undefined>;
}

/** The cluster's own installer: an image with its tag, the local runner's folder, or none. */
export interface OwnInstaller {
  image?: string;
  folder?: { name?: string; facts?: KubesprayFacts };
}

export interface ClusterInstaller {
  name?: string;
  manifest?: string;
  /** Its versions, whether or not the site holds them. */
  listed: readonly string[];
  isOffline: boolean;
  offer: Offer;
}

interface Described {
  name?: string;
  manifest?: Head<ManifestState>;
  facts?: KubesprayFacts;
  isUnread?: boolean;
}

/** The cluster's own comes first. The order does not depend on what ran last, so that a plan stays the same. */
export function installersAmong(
  catalogue: Catalogue,
  { image: own, folder }: OwnInstaller,
  defaultTag: string,
): ClusterInstaller[] {
  if (folder) return [installerOf(catalogue, folder, true)];
  const { images } = catalogue;
  const manifests = catalogue.manifests.toSorted((a, b) => a.metadata.name.localeCompare(b.metadata.name, "en"));
  const named = manifests.flatMap((manifest) => {
    const image = imageOf(manifest, own);
    return image ? { manifest, image: withTag(image, defaultTag) } : [];
  });
  const describe = (name: string): Described => {
    const tagged = name.replace(/(?<=:[^/:]+)@.*/, "");
    // kubean also publishes the image of a release's Manifest under its own version.
    const { manifest } =
      named.find(({ image }) => image === name || image === tagged) ??
      named.find(({ image, manifest: { state } }) => `${repositoryOf(image)}:${state.kubeanVersion}` === tagged) ??
      {};
    const facts = images.get(name) ?? (manifest && factsOf(manifest));
    return { name, manifest, facts, isUnread: !facts && !images.has(name) };
  };
  const beside = [...images.keys()].filter((image) => own && repositoryOf(image) === repositoryOf(own)).sort();
  const others = [...new Set([...named.map(({ image }) => image), ...beside])].filter((image) => image !== own);
  return [
    installerOf(catalogue, own ? describe(own) : {}, true),
    // The preflight reads only the cluster's own image, so another must already be known.
    ...others.map(describe).flatMap((each) => (each.facts ? installerOf(catalogue, each, false) : [])),
  ];
}

/** A site that mirrors the cluster's own image is taken to keep the other tags in the same repository. */
function imageOf({ metadata, state }: Head<ManifestState>, own: string | undefined): string | undefined {
  const mirror = own && repositoryOf(own);
  if (state.image) {
    const repository = repositoryOf(state.image);
    const isMirrored = mirror && lastPartOf(mirror) === lastPartOf(repository);
    return isMirrored ? mirror + state.image.slice(repository.length) : state.image;
  }
  const tag = sprayTagOf(metadata, state.kubeanVersion);
  // Kubespray's own images have none of kubean's tags.
  return tag && `${mirror && lastPartOf(mirror) !== "kubespray" ? mirror : KUBEAN_REPOSITORY}:${tag}`;
}

function lastPartOf(repository: string): string {
  return repository.slice(repository.lastIndexOf("/") + 1);
}

function factsOf({ metadata, state }: Head<ManifestState>): KubesprayFacts | undefined {
  const { kubeVersions, defaultKubeVersion } = state;
  if (kubeVersions.length === 0) return undefined;
  const release = plainVersion(sprayReleaseOf(metadata));
  const hasPrefix = release ? minorsAhead(release, FIRST_UNPREFIXED) < 0 : state.hasPrefix;
  return { release, kubeVersions, defaultKubeVersion, versionPrefix: hasPrefix ? "v" : "" };
}

function installerOf(catalogue: Catalogue, described: Described, isOwn: boolean): ClusterInstaller {
  const { name, manifest, facts, isUnread } = described;
  const held = heldFor(catalogue, described, isOwn);
  const listed = facts?.kubeVersions.toSorted(compareVersions).reverse();
  const kubeVersions = held ? listed?.filter((version) => held.includes(version)) : listed;
  // An install that names no version must get one that is there.
  const defaultKubeVersion = kubeVersions?.find((each) => each === facts?.defaultKubeVersion);
  return {
    name,
    manifest: manifest?.metadata.name,
    listed: listed ?? [],
    isOffline: held !== undefined,
    offer: {
      image: isOwn ? undefined : name,
      release: facts?.release,
      kubeVersions,
      defaultKubeVersion: held ? (defaultKubeVersion ?? newestOf(kubeVersions ?? [])) : facts?.defaultKubeVersion,
      versionPrefix: facts?.versionPrefix ?? "",
      isUnread,
    },
  };
}

/** Returns the versions that an offline site holds for an installer, or undefined if nothing limits it. */
function heldFor({ artifactSets }: Catalogue, { manifest, facts }: Described, isOwn: boolean): string[] | undefined {
  const sets = artifactSets.filter(({ metadata }) => {
    const release = sprayReleaseOf(metadata);
    const number = plainVersion(release);
    const isSameMinor = number && facts?.release && minorsAhead(number, facts.release) === 0;
    return isSameMinor || (manifest && release === sprayReleaseOf(manifest.metadata));
  });
  if (sets.length > 0) return sets.flatMap(({ state }) => state.kubeVersions);
  // At a site that is offline, a release with no package has no files. The cluster's own is known to work there.
  return manifest?.state.held ?? (artifactSets.length > 0 && !isOwn ? [] : undefined);
}
