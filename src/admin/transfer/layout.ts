import type { ResourceId } from "../../model/envelope.ts";

/** The manifest is written last, so a folder that has one is a complete export. */
export const MANIFEST = "export.yaml";
export const OBJECTS_FOLDER = "namespaces";
export const INPUTS_FOLDER = "frozen-inputs";
export const ARTIFACTS_FOLDER = "artifact-sets";

type LogEnding = "log" | "results.jsonl";

export type Place =
  | { type: "object"; plural: string; id: ResourceId }
  | { type: "log"; plural: string; id: ResourceId; attempt: number; ending: LogEnding }
  | { type: "input"; hash: string }
  | { type: "artifacts"; id: ResourceId }
  | { type: "part"; id: ResourceId; number: number };

/** A name may be too long for a file name. It is then split into a folder and a file at `_/_`, as no name has `_`. */
const LONGEST_STEM = 200;

const OBJECT =
  /^namespaces\/([a-z0-9-]+)\/([a-z]+)\/([a-z0-9][a-z0-9.-]*?(?:_\/_[a-z0-9.-]+?)?)\.(?:yaml|attempt-(\d+)\.(log|results\.jsonl))$/;
const INPUT = /^frozen-inputs\/([\da-f]{64})\.sealed$/;
const ARTIFACT = /^artifact-sets\/([a-z0-9-]+)\/([a-z0-9][a-z0-9.-]*)\/(?:files\.yaml|part-(\d{1,6})\.sealed)$/;

export function pathOf(place: Place): string {
  if (place.type === "input") return `${INPUTS_FOLDER}/${place.hash}.sealed`;
  const { namespace, name } = place.id;
  if (place.type === "artifacts") return `${ARTIFACTS_FOLDER}/${namespace}/${name}/files.yaml`;
  if (place.type === "part") return `${ARTIFACTS_FOLDER}/${namespace}/${name}/part-${place.number}.sealed`;
  const stem = name.length > LONGEST_STEM ? `${name.slice(0, LONGEST_STEM)}_/_${name.slice(LONGEST_STEM)}` : name;
  const ending = place.type === "log" ? `attempt-${place.attempt}.${place.ending}` : "yaml";
  return `${OBJECTS_FOLDER}/${namespace}/${place.plural}/${stem}.${ending}`;
}

/** Returns undefined if the path is not one that an export writes. */
export function placeOf(path: string): Place | undefined {
  const hash = INPUT.exec(path)?.[1];
  if (hash) return { type: "input", hash };
  const [, namespace, plural, stem, attempt, ending] = OBJECT.exec(path) ?? [];
  if (!namespace || !plural || !stem) return artifactPlaceOf(path);
  const id = { namespace, name: stem.replace("_/_", "") };
  if (!attempt) return { type: "object", plural, id };
  return { type: "log", plural, id, attempt: Number(attempt), ending: ending as LogEnding };
}

function artifactPlaceOf(path: string): Place | undefined {
  const [, namespace, name, number] = ARTIFACT.exec(path) ?? [];
  if (!namespace || !name) return undefined;
  const id = { namespace, name };
  return number ? { type: "part", id, number: Number(number) } : { type: "artifacts", id };
}
