import type {
  Automation,
  Client,
  Cluster,
  ClusterChange,
  Collection,
  ConfigMap,
  LocalArtifactSet,
  Manifest,
  Notifier,
  Operation,
  Rollout,
  Secret,
  Token,
} from "../client/index.ts";
import { didYouMean } from "../model/suggest.ts";

export type AnyResource =
  | Operation
  | Rollout
  | ClusterChange
  | Cluster
  | ConfigMap
  | Secret
  | Token
  | Notifier
  | Automation
  | Manifest
  | LocalArtifactSet;

export interface Kind {
  kind: AnyResource["kind"];
  singular: string;
  aliases: string[];
  collection(client: Client): Pick<Collection<AnyResource, never>, Reading | "patch" | "delete">;
}

type Reading = "get" | "list" | "listAll" | "watch" | "watchOne";

export const OPERATION: Kind = {
  kind: "ClusterOperation",
  singular: "operation",
  aliases: ["op", "ops", "clusteroperation", "clusteroperations"],
  collection: (client) => client.operations,
};

export const NOTIFIER: Kind = {
  kind: "Notifier",
  singular: "notifier",
  aliases: [],
  collection: (client) => client.notifiers,
};

export const ROLLOUT: Kind = {
  kind: "Rollout",
  singular: "rollout",
  aliases: [],
  collection: (client) => client.rollouts,
};

export const CHANGE: Kind = {
  kind: "ClusterChange",
  singular: "change",
  aliases: ["clusterchange", "clusterchanges"],
  collection: (client) => client.changes,
};

export const AUTOMATION: Kind = {
  kind: "Automation",
  singular: "automation",
  aliases: [],
  collection: (client) => client.automations,
};

export const CLUSTER: Kind = {
  kind: "Cluster",
  singular: "cluster",
  aliases: [],
  collection: (client) => client.clusters,
};

const KINDS: Kind[] = [
  OPERATION,
  CHANGE,
  ROLLOUT,
  AUTOMATION,
  CLUSTER,
  { kind: "ConfigMap", singular: "configmap", aliases: ["cm"], collection: (client) => client.configMaps },
  { kind: "Secret", singular: "secret", aliases: [], collection: (client) => client.secrets },
  NOTIFIER,
  { kind: "Manifest", singular: "manifest", aliases: [], collection: (client) => client.manifests },
  {
    kind: "LocalArtifactSet",
    singular: "localartifactset",
    aliases: [],
    collection: (client) => client.localArtifactSets,
  },
  { kind: "Token", singular: "token", aliases: [], collection: (client) => client.tokens },
];

export const KIND_HELP =
  "operations (op), changes, rollouts, clusters, automations, notifiers, manifests, localartifactsets, configmaps (cm), secrets or tokens";

function findKind(word: string): Kind | undefined {
  return KINDS.find(({ singular, aliases }) => [singular, `${singular}s`, ...aliases].includes(word.toLowerCase()));
}

function kindNamed(word: string): Kind {
  const kind = findKind(word);
  if (kind) return kind;
  const plurals = KINDS.map(({ singular }) => `${singular}s`);
  throw new Error(`"${word}" is not a kind: use ${KIND_HELP}.${didYouMean(word, plurals)}`);
}

/** Returns `KIND/NAME`, which `-o name` prints and every command accepts. */
export function qualifiedName(kind: string, name: string): string {
  return `${findKind(kind)?.singular ?? kind.toLowerCase()}/${name}`;
}

/** Reads `KIND NAME...` or `KIND/NAME...`. */
export function readTargets(first: string, rest: string[]): { kind: Kind; names: string[] } {
  const kind = kindNamed(first.split("/")[0] ?? "");
  return { kind, names: (first.includes("/") ? [first, ...rest] : rest).map((word) => bareName(word, kind)) };
}

/** Whether it is written `KIND/NAME`, with that kind. */
export function isOfKind(word: string, kind: Kind): boolean {
  return word.includes("/") && findKind(word.slice(0, word.indexOf("/"))) === kind;
}

/** Reads `NAME` or `KIND/NAME`. */
export function bareName(word: string, kind: Kind = OPERATION): string {
  const slash = word.indexOf("/");
  if (slash === -1) return word;
  if (isOfKind(word, kind)) return word.slice(slash + 1);
  const owner = [ROLLOUT, CHANGE].find((other) => kind === OPERATION && isOfKind(word, other));
  if (owner) {
    throw new Error(
      `"${word}" has commands of its own: clusterops ${owner.singular} status|retry|cancel ${word.slice(slash + 1)}`,
    );
  }
  throw new Error(`"${word}" names no ${kind.singular}. Give NAME or ${kind.singular}/NAME, and a namespace with -n.`);
}
