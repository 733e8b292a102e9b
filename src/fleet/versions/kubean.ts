// How kubean writes releases, images and versions in a Manifest and a LocalArtifactSet.

import type { Metadata } from "../../model/envelope.ts";
import { plainVersion } from "../../platform/kubespray/versions.ts";
import type { Component } from "./schema.ts";

export const SPRAY_RELEASE = "kubean.io/sprayRelease";
export const SPRAY_COMMIT = "kubean.io/sprayCommit";

type Labelled = Pick<Metadata, "labels" | "annotations">;

/** Such as "2.31" or "master". It joins a LocalArtifactSet to its Manifests. */
export function sprayReleaseOf({ labels, annotations }: Labelled): string {
  return labels?.[SPRAY_RELEASE] || annotations?.[SPRAY_RELEASE] || "master";
}

/** The tag of a Manifest's image. */
export function sprayTagOf({ annotations = {} }: Labelled, kubeanVersion: string | undefined): string | undefined {
  const { [SPRAY_RELEASE]: release, [SPRAY_COMMIT]: commit } = annotations;
  return release && commit ? `${release}-${commit}` : kubeanVersion || undefined;
}

export function kubeAmong(components: readonly Component[] = []): Component[] {
  return components.filter(({ name }) => name === "kube");
}

/** Without their "v". Words such as "default" are left out, and so is a version with no patch number. */
export function kubeVersionsIn(components: readonly Component[] | undefined): string[] {
  const written = kubeAmong(components).flatMap(({ versionRange = [] }) => versionRange);
  const whole = written.filter((text) => /^v?\d+\.\d+\.\d+$/.test(text));
  return [...new Set(whole.flatMap((text) => plainVersion(text) ?? []))];
}
