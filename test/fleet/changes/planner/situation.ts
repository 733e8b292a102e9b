import type {
  Definition,
  Member,
  ObservedCluster,
  Offer,
  PlanRequest,
} from "../../../../src/fleet/changes/planner/model.ts";

const patches = (minor: string, last: number) => Array.from({ length: last + 1 }, (_, patch) => `${minor}.${patch}`);

export const OWN: Offer = {
  release: "2.30.0",
  kubeVersions: [...patches("1.32", 11), ...patches("1.33", 7), ...patches("1.34", 3)],
  defaultKubeVersion: "1.34.3",
  versionPrefix: "",
};

export const OLDER: Offer[] = [
  {
    image: "ks:2.28",
    release: "2.28.0",
    kubeVersions: [...patches("1.31", 9), ...patches("1.32", 5)],
    versionPrefix: "",
  },
  {
    image: "ks:2.27",
    release: "2.27.0",
    kubeVersions: [...patches("1.30", 8), ...patches("1.31", 4)],
    versionPrefix: "v",
  },
];

/**
 * A host's letter gives its roles: c is a control plane with etcd, p is one without, e is only a member of etcd, and w
 * is a worker.
 */
export interface Situation extends PlanRequest {
  /** The cluster's hosts. Absent if there is no cluster. */
  is?: string;
  /** The inventory's hosts. By default, the same. */
  wants?: string;
  /** The version that the nodes run. */
  at?: string;
  /** The definition's kube_version. */
  to?: string;
  hosts?: Record<string, Partial<Member>>;
  cluster?: Partial<ObservedCluster>;
  groups?: Record<string, string[]>;
  nodeNames?: Record<string, string>;
  offers?: Offer[];
}

export const DEAD = { isAlive: false };
export const OUTDATED = { variables: "older" };

export const peerUrlOf = (host: string) => `https://${host}:2380`;

const having = (letters: string, hosts: string[]) => hosts.filter((host) => letters.includes(host.charAt(0)));

export function inputsOf(situation: Situation) {
  const {
    is,
    wants = is ?? "",
    at = "1.32.3",
    to,
    hosts,
    cluster: more,
    groups,
    nodeNames,
    offers = [OWN],
    ...request
  } = situation;
  const [present = [], wanted = []] = [is, wants].map((names) => names?.split(" "));
  const definition: Definition = {
    nodes: having("cpw", wanted),
    controlPlanes: having("cp", wanted),
    etcd: having("ce", wanted),
    groups: new Map(Object.entries(groups ?? {})),
    nodeNames: new Map(Object.entries(nodeNames ?? {})),
    variables: new Map(wanted.map((host) => [host, "current"])),
    kubeVersion: to,
  };
  const memberOf = (host: string): Member => ({
    host,
    ...(/^[cpw]/.test(host) && { node: nodeNames?.[host] ?? host, version: at }),
    ...(/^[ce]/.test(host) && { peerUrl: peerUrlOf(host) }),
    isControlPlane: /^[cp]/.test(host),
    isEtcd: /^[ce]/.test(host),
    isAlive: true,
    variables: "current",
    ...hosts?.[host],
  });
  const cluster: ObservedCluster = {
    members: present.map(memberOf),
    strangers: [],
    unknownEtcdMembers: 0,
    first: { controlPlane: having("cp", present)[0], etcd: having("ce", present)[0] },
    isStale: false,
    ...more,
  };
  return { cluster: is === undefined ? undefined : cluster, definition, offers, request: request as PlanRequest };
}

export type Inputs = ReturnType<typeof inputsOf>;
