// An object in Kubernetes, and the calls that read and write it.

import { formatObject, type ObjectId } from "../access/objects.ts";
import { DEFAULT_NAMESPACE, LAST_APPLIED, type ResourceId } from "../model/envelope.ts";
import { isObject, type JsonObject, parseJson } from "../model/json.ts";
import { type KubernetesApi, PATCH_TYPES } from "../platform/kubernetes/api.ts";
import { hasStatus, unlessNotFound } from "../platform/kubernetes/errors.ts";
import type { CustomKind } from "./kinds.ts";
import type { Structural } from "./structural.ts";

export interface KubeObject {
  metadata: {
    name: string;
    namespace?: string;
    uid: string;
    resourceVersion: string;
    generation: number;
    creationTimestamp: string;
    deletionTimestamp?: string;
    labels?: Record<string, string>;
    annotations?: Record<string, string>;
  };
  spec?: JsonObject;
  status?: JsonObject;
  /** The status in the manifest that kubectl applied. Kubernetes itself drops that. */
  appliedStatus?: JsonObject;
}

/** These are for the controller, so none of them is stored with the resource. */
export const ANNOTATIONS = {
  spec: "clusterops.io/spec",
  adopt: "clusterops.io/adopt",
  cancel: "clusterops.io/cancel",
  retry: "clusterops.io/retry",
  retryOptions: "clusterops.io/retry-options",
  taken: "clusterops.io/taken",
  status: "clusterops.io/status",
} as const;

export const FIELD_MANAGER = { fieldManager: "clusterops" };

/** Changes when the object is replaced, or its spec is edited. */
export const versionOf = (object?: KubeObject): string => `${object?.metadata.uid} ${object?.metadata.generation}`;

export function annotationOf({ metadata }: KubeObject, name: keyof typeof ANNOTATIONS): string | undefined {
  return metadata.annotations?.[ANNOTATIONS[name]]?.trim() || undefined;
}

export function collectionPathOf({ group, version, path }: CustomKind, namespace: string | undefined): string {
  return `/apis/${group}/${version}${namespace ? `/namespaces/${namespace}` : ""}/${path}`;
}

/** Drops the two copies of an object that it carries within itself. */
export function trim(object: KubeObject): void {
  const { annotations = {} } = object.metadata;
  const applied = parseJson(annotations[LAST_APPLIED] ?? "null");
  if (isObject(applied) && isObject(applied.status)) object.appliedStatus = applied.status;
  Reflect.deleteProperty(annotations, LAST_APPLIED);
  Reflect.deleteProperty(object.metadata, "managedFields");
}

/** The object was edited or deleted while it was being worked on, so the work starts over. */
export class ObjectChanged extends Error {}

/** Whether an error only means that someone else was quicker. */
export function isRace(error: unknown): boolean {
  return error instanceof ObjectChanged || hasStatus(error, 404, 409);
}

/** One name in Kubernetes, with the object that last had it. */
export class Tracked {
  readonly kind: CustomKind;
  readonly objectId: ObjectId;
  /** The resource in the service that it stands for. */
  readonly id: ResourceId;
  readonly key: string;
  /** Undefined once it is deleted. */
  object: KubeObject | undefined;
  readonly #api: KubernetesApi;

  constructor(api: KubernetesApi, kind: CustomKind, { namespace, name }: { namespace?: string; name: string }) {
    this.#api = api;
    this.kind = kind;
    this.objectId = { resource: kind.resource, kind: kind.kind, namespace, name };
    this.id = { namespace: namespace ?? DEFAULT_NAMESPACE, name };
    this.key = formatObject(this.objectId);
  }

  get current(): KubeObject {
    if (!this.object) throw new ObjectChanged();
    return this.object;
  }

  get #path(): string {
    return `${collectionPathOf(this.kind, this.objectId.namespace)}/${this.id.name}`;
  }

  /** Asks Kubernetes, since a watch may lag. */
  async fetch(): Promise<KubeObject | undefined> {
    const found = await this.#api.request<KubeObject>({ path: this.#path }).catch(unlessNotFound);
    if (found) trim(found);
    return found;
  }

  /** Call it after reading the link in a transaction. No worker can then store an older object over a newer one. */
  async requireCurrent({ metadata }: KubeObject): Promise<void> {
    if ((await this.fetch())?.metadata.resourceVersion !== metadata.resourceVersion) throw new ObjectChanged();
  }

  /** Fails with a 409 if the object has changed since `seen`. A null removes a field. */
  merge(seen: KubeObject, patch: { metadata?: object; spec?: object }): Promise<KubeObject> {
    const body = { ...patch, metadata: { ...patch.metadata, resourceVersion: seen.metadata.resourceVersion } };
    return this.#patch(this.#path, PATCH_TYPES.merge, body);
  }

  /** Fails with a 409 if the object has changed since `seen`. */
  writeStatus(seen: KubeObject, status: unknown): Promise<KubeObject> {
    return this.#patch(`${this.#path}/status`, PATCH_TYPES.json, [
      { op: "replace", path: "/metadata/resourceVersion", value: seen.metadata.resourceVersion },
      { op: "add", path: "/status", value: status },
    ]);
  }

  async #patch(path: string, contentType: string, body: object): Promise<KubeObject> {
    const written = await this.#api.request<KubeObject>({
      method: "PATCH",
      path,
      query: FIELD_MANAGER,
      contentType,
      body,
    });
    trim(written);
    // The watch may have shown a later edit, or the deletion, before this answer came.
    const { uid, resourceVersion } = this.object?.metadata ?? {};
    if (uid === written.metadata.uid && Number(resourceVersion) < Number(written.metadata.resourceVersion))
      this.object = written;
    return written;
  }
}

interface Definition {
  spec: { versions: { name: string; schema?: { openAPIV3Schema?: Structural } }[] };
}

/** Returns the status fields that the installed definition allows, or undefined if there is no definition. */
export async function readStatusSchema(api: KubernetesApi, kind: CustomKind): Promise<Structural | undefined> {
  const path = `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${kind.resource}`;
  const definition = await api.request<Definition>({ path }).catch(unlessNotFound);
  const version = definition?.spec.versions.find(({ name }) => name === kind.version);
  return version && (version.schema?.openAPIV3Schema?.properties?.status ?? {});
}
