import type { LifecycleOptions } from "../../../actions/lifecycle/schema.ts";
import type { Members } from "../../../clusters/inventory/members.ts";
import type { Definition, KubesprayRun, Member, ObservedCluster, Offer, PlannedStage } from "./model.ts";
import { installerFor, newestOf } from "./versions.ts";

/** The hosts that a stage runs with. The lists are in the order in which Kubespray gets them. */
export interface Roster {
  controlPlanes: string[];
  etcd: string[];
  /** Absent if the definition's inventory will do. */
  members?: Members;
}

const isLeading = ({ isControlPlane, isEtcd }: Member): boolean => isControlPlane || isEtcd;
const isSame = (one: string[], other: string[]): boolean => one.join() === other.join();

/** The stages planned so far, and the cluster as they leave it. */
export class Course {
  readonly stages: PlannedStage[] = [];
  readonly definition: Definition;
  readonly offers: Offer[];
  readonly cluster: ObservedCluster;
  readonly #wanted: Set<string>;

  constructor(cluster: ObservedCluster, definition: Definition, offers: Offer[]) {
    this.cluster = { ...cluster, members: cluster.members.map((member) => ({ ...member })) };
    this.definition = definition;
    this.offers = offers;
    this.#wanted = new Set([...definition.nodes, ...definition.etcd]);
  }

  get leaving(): Member[] {
    return this.cluster.members.filter(({ host }) => !this.#wanted.has(host));
  }

  /** The hosts that are not yet all that the definition makes them. */
  get joining(): string[] {
    const [nodes, known] = [
      new Set(this.definition.nodes),
      new Map(this.cluster.members.map((each) => [each.host, each])),
    ];
    return [...this.#wanted].filter((host) => !known.has(host) || (nodes.has(host) && !known.get(host)?.node));
  }

  /** The members that Kubespray's runs reach. A worker that is leaving is not touched until it is removed. */
  get active(): Member[] {
    return this.cluster.members.filter(
      (member) => this.#wanted.has(member.host) || (member.isAlive && isLeading(member)),
    );
  }

  get version(): string | undefined {
    return newestOf(this.active.map(({ version }) => version));
  }

  /**
   * Hosts that stay come first, and new ones last. With `keepsFirst`, the host that was first stays so, since only
   * cluster.yml may change that.
   */
  roster({
    adding = [],
    removing = [],
    keepsFirst = false,
  }: {
    adding?: string[];
    removing?: Member[];
    keepsFirst?: boolean;
  }): Roster {
    const present = [...new Set([...this.active, ...removing])];
    const order = (wanted: string[], hasRole: (member: Member) => boolean, first: string | undefined): string[] => {
      const have = present.filter(hasRole).map(({ host }) => host);
      const last = removing.map(({ host }) => host).filter((host) => have.includes(host));
      const ahead = [keepsFirst ? first : undefined, ...wanted, ...have].filter((host) => host !== undefined);
      const kept = ahead.filter((host) => have.includes(host) && !last.includes(host));
      return [...new Set([...kept, ...last, ...wanted.filter((host) => adding.includes(host))])];
    };
    const { definition, cluster } = this;
    const controlPlanes = order(
      definition.controlPlanes,
      (member) => member.isControlPlane,
      cluster.first.controlPlane,
    );
    const etcd = order(definition.etcd, (member) => member.isEtcd, cluster.first.etcd);
    const listed = new Set([...present.map(({ host }) => host), ...adding]);
    const without = [...this.#wanted].filter((host) => !listed.has(host));
    const former = [...listed].filter((host) => !this.#wanted.has(host));
    const isAsDefined =
      without.length + former.length === 0 &&
      isSame(controlPlanes, definition.controlPlanes) &&
      isSame(etcd, definition.etcd);
    return { controlPlanes, etcd, members: isAsDefined ? undefined : { without, former, controlPlanes, etcd } };
  }

  /** Plans a run of Kubespray at a version, with an installer that offers it. */
  run(
    version: string | undefined,
    { etcd, members }: Roster,
    { variables, acknowledge = [], ...run }: Partial<KubesprayRun> & Pick<KubesprayRun, "playbook">,
  ): Pick<PlannedStage, "version" | "image" | "members" | "run"> {
    const { image, release, versionPrefix } = installerFor(this.offers, version, this.cluster.release);
    if (run.playbook === "cluster.yml" || run.playbook === "upgrade-cluster.yml") this.cluster.release = release;
    const all = {
      ...(version !== undefined && { kube_version: versionPrefix + version }),
      ...(etcd.length % 2 === 0 && { ignore_assert_errors: true }),
      ...variables,
    };
    return {
      version,
      image,
      members,
      run: { ...run, variables: all, acknowledge: ["FirstControlPlaneChanged", ...acknowledge] },
    };
  }

  /** Notes that Kubespray has given these members their variables. */
  configure(members: Member[]): void {
    for (const member of members) member.variables = this.definition.variables.get(member.host);
  }

  snapshot(reason: string): void {
    const { etcd, members } = this.roster({ keepsFirst: true });
    const version = newestOf(this.active.map((member) => (member.isControlPlane ? member.version : undefined)));
    this.stages.push({ type: "Snapshot", hosts: etcd.slice(0, 1), version, reason, members });
  }

  /** Adds a stage whose effect the course already has. `expected` is what the gate checks beyond the usual. */
  add(stage: PlannedStage, expected: LifecycleOptions = {}, { members } = this.roster({ keepsFirst: true })): void {
    const { members: all, strangers, unknownEtcdMembers } = this.cluster;
    const namesOf = (isSo: (member: Member) => boolean | undefined): string[] =>
      all.filter(isSo).flatMap(({ node }) => node ?? []);
    const etcd = all.filter(({ isEtcd }) => isEtcd);
    const isAway = ({ host, interruptedAt }: Member): boolean => interruptedAt !== undefined || !this.#wanted.has(host);
    const usual = {
      excused: [...namesOf(isAway), ...strangers.map(({ node }) => node)],
      cordoned: namesOf(({ isCordoned }) => isCordoned),
      etcdMembers: etcd.length + unknownEtcdMembers,
      etcdMembersDown: etcd.filter((member) => !member.isAlive && !this.#wanted.has(member.host)).length,
    };
    this.stages.push({ ...stage, gate: { expected: { ...usual, ...expected }, members } });
  }
}
