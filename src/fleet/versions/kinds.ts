import { TAG } from "../../clusters/image.ts";
import { API_VERSION } from "../../model/envelope.ts";
import { plainVersion } from "../../platform/kubespray/versions.ts";
import { dataMasking, entryMasking, fieldMasking, listMasking, wholeMasking } from "../../platform/secrets/masks.ts";
import type { Definition } from "../../sources/definition.ts";
import { kubeAmong, kubeVersionsIn, SPRAY_COMMIT, SPRAY_RELEASE, sprayTagOf } from "./kubean.ts";
import {
  artifactSetRequestSchema,
  type LocalArtifactSet,
  type LocalArtifactSetRequest,
  type Manifest,
  type ManifestRequest,
  manifestRequestSchema,
  namesImage,
} from "./schema.ts";

export type ManifestBody = Pick<Manifest, "spec" | "status">;
export type ArtifactSetBody = Pick<LocalArtifactSet, "spec">;

/** What a plan needs of a Manifest, so that it reads no body. */
export interface ManifestState {
  image?: string;
  kubeanVersion?: string;
  kubeVersions: string[];
  defaultKubeVersion?: string;
  /** Its versions are written with a "v". */
  hasPrefix: boolean;
  /** The versions that kubean recorded as held offline, if it recorded any component. */
  held?: string[];
}

export interface ArtifactSetState {
  kubeVersions: string[];
}

type LocalService = NonNullable<Manifest["spec"]["localService"]>;
type RepoAuth = NonNullable<LocalService["imageRepoAuth"]>[number];

/** A repository's URL may hold a login too. */
const localServiceMasking = fieldMasking<LocalService>({
  imageRepoAuth: listMasking(fieldMasking<RepoAuth>({ passwordBase64: wholeMasking })),
  imageRepo: entryMasking(() => dataMasking),
  filesRepo: dataMasking,
  yumRepos: entryMasking(() => listMasking(dataMasking)),
});

const manifestMasking = fieldMasking<ManifestBody>({
  spec: fieldMasking<Manifest["spec"]>({ localService: localServiceMasking }),
});

const IS_TAG = new RegExp(`^${TAG}$`);

export const manifests: Definition<ManifestRequest, ManifestState, ManifestBody> = {
  kind: "Manifest",
  plural: "manifests",
  apiVersion: API_VERSION,
  requestSchema: manifestRequestSchema,
  masking: manifestMasking,
  asRequest: (stored) => ({ ...stored }),
  bodyOf({ metadata, spec, status }, stored, restoring) {
    const { faults } = restoring;
    if (spec.kubeanVersion && !IS_TAG.test(spec.kubeanVersion)) {
      faults.push({ path: "spec.kubeanVersion", message: "must be an image's tag, such as v0.37.0." });
    }
    const tag = sprayTagOf(metadata, undefined);
    if (tag && !IS_TAG.test(tag)) {
      const message = `${SPRAY_RELEASE} and ${SPRAY_COMMIT} must make an image's tag, such as 2.31-1863bfd.`;
      faults.push({ path: "metadata.annotations", message });
    }
    return manifestMasking.restore({ spec, status }, stored, "", restoring);
  },
  summarize({ spec: { components, kubeanVersion }, status }) {
    const { kubesprayImage = "", components: available } = status?.localAvailable ?? {};
    const [kube] = kubeAmong(components);
    return {
      image: namesImage(kubesprayImage) ? kubesprayImage : undefined,
      kubeanVersion: kubeanVersion || undefined,
      kubeVersions: kubeVersionsIn(components),
      defaultKubeVersion: plainVersion(kube?.defaultVersion),
      hasPrefix: kube?.versionRange?.some((version) => version.startsWith("v")) ?? false,
      held: available?.length ? kubeVersionsIn(available) : undefined,
    };
  },
};

export const artifactSets: Definition<LocalArtifactSetRequest, ArtifactSetState, ArtifactSetBody> = {
  kind: "LocalArtifactSet",
  plural: "localartifactsets",
  apiVersion: API_VERSION,
  requestSchema: artifactSetRequestSchema,
  masking: fieldMasking({}),
  asRequest: (stored) => ({ ...stored }),
  bodyOf: ({ spec }) => ({ spec }),
  summarize: ({ spec }) => ({ kubeVersions: kubeVersionsIn(spec.items) }),
};
