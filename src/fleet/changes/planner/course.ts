// The stages planned so far, and the cluster as they leave it.

import type { LifecycleOptions } from "../../../actions/lifecycle/schema.ts";
import type { Members } from "../../../clusters/inventory/members.ts";
import { danger, type Finding } from "../../../model/findings.ts";
import { listed } from "../../../model/text.ts";
import type { Definition, KubesprayRun, Member, ObservedCluster, Offer, PlannedStage } from "./model.ts";
import { installerFor, newestOf } from "./versions.ts";

/** The hosts that a stage runs with. The lists are in the order in which Kubespray gets them. */
export interface Roster {
  controlPlanes: string[];
  etcd: string[];
  /** Absent if the definition's inventory will do. */
  members?: Members;
}

interface RosterOptions {
  adding?: string[];
  removing?: Member[];
  /** These may be first though they are down, since the stage is to mend them. */
  mending?: Member[];
  /** The definition decides which hosts are first. Only cluster.yml on every host may change that. */
  reorders?: boolean;
}

export const isWorker = ({ isControlPlane, isEtcd }: Member): boolean => !isControlPlane && !isEtcd;
export const hostsOf = (members: Member[]): string[] => members.map(({ host }) => host);
export const nodesOf = (members: Member[]): string[] => members.flatMap(({ node }) => node ?? []);

const isSame = (one: string[], other: string[]): boolean => one.join() === other.join();

/** A plan has a stage for each worker, so what every stage calls must not go through all members. */
export class Course {
  readonly stages: PlannedStage[] = [];
  /** Set once a stage would leave etcd without a quorum for a while. */
  quorumRisk?: Finding;
  readonly definition: Definition;
  readonly offers: Offer[];
  readonly cluster: Omit<ObservedCluster, "members">;
  readonly #wanted: Set<string>;
  readonly #members: Map<string, Member>;
  /** The control planes and the members of etcd. */
  #core: Member[];
  /** The definition's hosts that are no members. */
  #absent: string[];
  /** The members that a gate may have to make allowances for. */
  readonly #irregular: Set<Member>;

  constructor({ members: observed, ...cluster }: ObservedCluster, definition: Definition, offers: Offer[]) {
    // Sorted, so that the order in which they were observed does not change the plan.
    const members = observed.map((member) => ({ ...member })).sort((a, b) => (a.host < b.host ? -1 : 1));
    this.cluster = cluster;
    this.definition = definition;
    this.offers = offers;
    this.#wanted = new Set([...definition.nodes, ...definition.etcd]);
    this.#members = new Map(members.map((member) => [member.host, member]));
    this.#core = members.filter((member) => !isWorker(member));
    this.#absent = [...this.#wanted].filter((host) => !this.#members.has(host));
    this.#irregular = new Set(members.filter((each) => each.isCordoned || each.interruptedAt || !each.isAlive));
  }

  get controlPlanes(): Member[] {
    return this.#core.filter(({ isControlPlane }) => isControlPlane);
  }

  get etcd(): Member[] {
    return this.#core.filter(({ isEtcd }) => isEtcd);
  }

  /** In the definition's order. */
  get staying(): Member[] {
    return [...this.#wanted].flatMap((host) => this.#members.get(host) ?? []);
  }

  get leaving(): Member[] {
    return [...this.#members.values()].filter((member) => this.#isLeaving(member));
  }

  /** The hosts that are not yet all that the definition makes them. etcd is installed before a host becomes a node. */
  get joining(): string[] {
    const nodes = new Set(this.definition.nodes);
    return [...this.#wanted].filter(
      (host) => !(nodes.has(host) ? this.#members.get(host)?.node : this.#members.has(host)),
    );
  }

  /** The members that Kubespray's runs reach. A worker that is leaving is not touched until it is removed. */
  get active(): Member[] {
    return [...this.staying, ...this.#core.filter((member) => member.isAlive && this.#isLeaving(member))];
  }

  get version(): string | undefined {
    return newestOf(this.active.map(({ version }) => version));
  }

  /** Whether the definition starts a group with another member than Kubespray last ran with. */
  get hasOtherFirst(): boolean {
    const [is, wanted] = [false, true].map((reorders) => this.roster({ reorders, mending: this.#core }));
    return is?.controlPlanes[0] !== wanted?.controlPlanes[0] || is?.etcd[0] !== wanted?.etcd[0];
  }

  #isLeaving({ host }: Member): boolean {
    return !this.#wanted.has(host);
  }

  roster(options: RosterOptions = {}): Roster {
    const { definition, cluster } = this;
    const [adding, removing] = [new Set(options.adding), options.removing ?? []];
    const controlPlanes = this.#lineUp(
      this.controlPlanes,
      definition.controlPlanes,
      cluster.first.controlPlane,
      options,
    );
    const etcd = this.#lineUp(this.etcd, definition.etcd, cluster.first.etcd, options);
    const without = adding.size > 0 ? this.#absent.filter((host) => !adding.has(host)) : this.#absent;
    const former = hostsOf([
      ...new Set([...this.#core.filter((each) => each.isAlive && this.#isLeaving(each)), ...removing]),
    ]);
    const isAsDefined =
      without.length + former.length === 0 &&
      isSame(controlPlanes, definition.controlPlanes) &&
      isSame(etcd, definition.etcd);
    return { controlPlanes, etcd, members: isAsDefined ? undefined : { without, former, controlPlanes, etcd } };
  }

  /** Kubespray does everything through a group's first host, so that is a live member. New hosts come last. */
  #lineUp(group: Member[], wanted: string[], first: string | undefined, options: RosterOptions): string[] {
    const { adding = [], removing = [], mending = [], reorders = false } = options;
    const placeOf = ({ host }: Member): number =>
      wanted.includes(host) ? wanted.indexOf(host) : wanted.length + Number(host !== first);
    const kept = group
      .filter((member) => !removing.includes(member) && (member.isAlive || !this.#isLeaving(member)))
      .sort((a, b) => placeOf(a) - placeOf(b));
    const candidates = reorders ? kept : [...kept.filter(({ host }) => host === first), ...kept];
    const leader = candidates.find((member) => member.isAlive || mending.includes(member)) ?? candidates[0];
    const present = [...(leader ? [leader] : []), ...kept, ...removing.filter((member) => group.includes(member))];
    return [...new Set([...hostsOf(present), ...wanted.filter((host) => adding.includes(host))])];
  }

  /** Plans a run of Kubespray at a version, with an installer that offers it. */
  run(
    version: string | undefined,
    { controlPlanes, etcd, members }: Roster,
    { variables, acknowledge = [], ...run }: Partial<KubesprayRun> & Pick<KubesprayRun, "playbook">,
  ): Pick<PlannedStage, "version" | "image" | "members" | "run"> {
    const isBegun =
      run.playbook === "upgrade-cluster.yml" && this.controlPlanes.some((each) => each.version === version);
    const { image, release, versionPrefix } = installerFor(this.offers, version, this.cluster.release, isBegun);
    // The service records the release that last ran on the first control plane.
    const reachesFirst = run.playbook !== "remove-node.yml" && (run.limit?.includes(controlPlanes[0] ?? "") ?? true);
    if (reachesFirst) this.cluster.release = release;
    this.quorumRisk ??= this.#quorumRiskOf(run, etcd);
    const all = {
      ...(version !== undefined && { kube_version: versionPrefix + version }),
      // Kubespray's own way to pass through an even number of members.
      ...(etcd.length % 2 === 0 && this.definition.etcd.length % 2 === 1 && { ignore_assert_errors: true }),
      ...variables,
    };
    return {
      version,
      image,
      members,
      run: { ...run, variables: all, acknowledge: ["FirstControlPlaneChanged", ...acknowledge] },
    };
  }

  /** Two members are a quorum only together. Kubespray adds a member before it starts it, and restarts those that it reaches. */
  #quorumRiskOf({ playbook, limit }: Pick<KubesprayRun, "playbook" | "limit">, etcd: string[]): Finding | undefined {
    const [present, { unknownEtcdMembers }] = [hostsOf(this.etcd), this.cluster];
    const [before, after] = [present.length + unknownEtcdMembers, etcd.length + unknownEtcdMembers];
    const reaches = playbook !== "remove-node.yml" && (limit?.some((host) => etcd.includes(host)) ?? true);
    if (!reaches || !(after === 2 || (before === 1 && after > 1))) return undefined;
    const cause =
      before === 1
        ? `${listed(present)} is etcd's only member, so etcd has no quorum from when a second is added until that one runs.`
        : `etcd has two members while ${playbook} runs, so it has no quorum whenever one restarts.`;
    const effect = "The API is down meanwhile, and stays down if that member does not start.";
    return danger("EtcdQuorumAtRisk", "spec.cluster", `${cause} ${effect}`);
  }

  /** Notes that every joining host has joined, at a version. */
  join(version: string | undefined): Member[] {
    const { definition } = this;
    const nodes = new Set(definition.nodes);
    const joined = this.joining.map((host) => ({
      ...this.#members.get(host),
      host,
      ...(nodes.has(host) && { node: definition.nodeNames.get(host) ?? host, version }),
      isControlPlane: definition.controlPlanes.includes(host),
      isEtcd: definition.etcd.includes(host),
      isAlive: true,
    }));
    for (const member of joined) this.#members.set(member.host, member);
    this.#core = [...this.#members.values()].filter((member) => !isWorker(member));
    this.#absent = [];
    this.configure(joined);
    return joined;
  }

  /** Notes that members have been removed. */
  drop(members: Member[]): void {
    for (const member of members) {
      this.#members.delete(member.host);
      this.#irregular.delete(member);
    }
    this.#core = this.#core.filter(({ host }) => this.#members.has(host));
  }

  /** Notes that Kubespray has given members their variables. They are up then, or the gate halts the change. */
  configure(members: Member[]): void {
    for (const member of members) {
      member.variables = this.definition.variables.get(member.host);
      member.isAlive = true;
    }
  }

  snapshot(reason: string): void {
    const { etcd, members } = this.roster();
    const version = newestOf(this.controlPlanes.map((member) => member.version));
    this.stages.push({ type: "Snapshot", hosts: etcd.slice(0, 1), version, reason, members });
  }

  /** Adds a stage whose effect the course already has. `expected` is what the gate checks beyond the usual. */
  add(stage: PlannedStage, expected: LifecycleOptions = {}): void {
    const { strangers, unknownEtcdMembers } = this.cluster;
    const irregular = [...this.#irregular];
    const isGivenUp = (member: Member): boolean => !member.isAlive && this.#isLeaving(member);
    const excused = irregular.filter((member) => member.interruptedAt !== undefined || isGivenUp(member));
    const usual = {
      excused: [...nodesOf(excused), ...strangers.map(({ node }) => node)],
      cordoned: nodesOf(irregular.filter(({ isCordoned }) => isCordoned)),
      etcdMembers: this.etcd.length + unknownEtcdMembers,
      etcdMembersDown: this.etcd.filter(isGivenUp).length,
    };
    this.stages.push({ ...stage, gate: { expected: { ...usual, ...expected }, members: this.roster().members } });
  }
}
