// A cluster that takes stages as Kubespray would, and throws where Kubespray, Kubernetes or etcd would break.
// It shares no code with the planner, and reads of a run only its playbook, limit, variables and inventory.

import type { Members } from "../../../../src/clusters/inventory/members.ts";
import type {
  KubesprayRun,
  Member,
  ObservedCluster,
  PlannedStage,
} from "../../../../src/fleet/changes/planner/model.ts";
import { type Inputs, peerUrlOf } from "./situation.ts";

interface Inventory {
  all: string[];
  controlPlanes: string[];
  etcd: string[];
}

const minorOf = (version = "") => Number(version.split(".")[1]);
const rankOf = (version = "") => minorOf(version) * 1000 + Number(version.split(".")[2]);
const namesOf = (members: Member[]) => members.map(({ host }) => host);

function rule(holds: unknown, broken: string): asserts holds {
  if (!holds) throw new Error(broken);
}

export class Simulator {
  readonly #inputs: Inputs;
  readonly #cluster: Omit<ObservedCluster, "members">;
  readonly #hosts: Map<string, Member>;
  readonly #wanted: string[];
  /** By node, the control planes in its local proxy. */
  readonly #proxies = new Map<string, string[]>();
  /** What the last snapshot still covers: anything, the rest of one hop, or the rest of the workers that leave. */
  #covered?: string;
  /** A member that was being added or restarted was needed for the quorum. */
  hasLackedQuorum = false;

  constructor(inputs: Inputs) {
    const { members, ...cluster } = inputs.cluster ?? {
      members: [],
      strangers: [],
      unknownEtcdMembers: 0,
      first: {},
      isStale: false,
    };
    this.#inputs = inputs;
    this.#cluster = cluster;
    this.#hosts = new Map(members.map((member) => [member.host, { ...member }]));
    this.#wanted = [...new Set([...inputs.definition.nodes, ...inputs.definition.etcd])];
    for (const { host } of members) this.#proxies.set(host, namesOf(this.#having("isControlPlane")));
  }

  /** In another order than it was given, as an API may list them. */
  observe(): ObservedCluster | undefined {
    const members = [...this.#hosts.values()].map((member) => ({ ...member })).reverse();
    return members.length > 0 ? { ...this.#cluster, members } : undefined;
  }

  apply(stage: PlannedStage) {
    const inventory = this.#inventoryOf(stage.members);
    if (stage.type === "Preflight") return;
    if (this.#hosts.size > 0) this.#requireLiveFirsts(inventory, stage);
    if (stage.type === "Snapshot") {
      this.#requireQuorum();
      this.#covered = "anything";
      return;
    }
    if (stage.run) this.#run(stage, stage.run, inventory);
    this.#gate(stage);
  }

  #having(role: "isControlPlane" | "isEtcd" | "node") {
    return [...this.#hosts.values()].filter((member) => member[role]);
  }

  #inventoryOf({ without = [], former = [], controlPlanes, etcd }: Members = {}): Inventory {
    const { definition } = this.#inputs;
    const all = [...this.#wanted.filter((host) => !without.includes(host)), ...former];
    const inventory = { all, controlPlanes: controlPlanes ?? definition.controlPlanes, etcd: etcd ?? definition.etcd };
    rule(
      [...inventory.controlPlanes, ...inventory.etcd].every((host) => all.includes(host)),
      "Inventory: a group has an unlisted host",
    );
    return inventory;
  }

  /** A host that is down may be first only in the upgrade that mends it, since no other runs `kubeadm upgrade apply`. */
  #requireLiveFirsts({ controlPlanes, etcd }: Inventory, stage?: PlannedStage) {
    for (const [[first = ""], role] of [
      [controlPlanes, "isControlPlane"],
      [etcd, "isEtcd"],
    ] as const) {
      const member = this.#hosts.get(first);
      const isMended = stage?.type === "Upgrade" && stage.hosts.includes(first);
      rule(member?.[role] && (member.isAlive || isMended), `First host: ${first} is no live member`);
    }
  }

  #requireQuorum() {
    const members = this.#having("isEtcd");
    rule(
      members.filter(({ isAlive }) => isAlive).length * 2 > members.length,
      `Quorum: lost among ${namesOf(members).join()}`,
    );
  }

  /** A lone member's restart is an outage that no plan could spare it. */
  #startMembersAmong(hosts: string[]) {
    if (!hosts.some((host) => this.#hosts.get(host)?.isEtcd)) return;
    const size = this.#having("isEtcd").length;
    this.hasLackedQuorum ||= size > 1 && (size - 1) * 2 <= size;
  }

  #requireSnapshot(work: string) {
    rule(this.#covered === "anything" || this.#covered === work, `Snapshot: none before ${work}`);
    this.#covered = work;
  }

  #requireSkew() {
    const nodes = [...this.#having("node"), ...this.#cluster.strangers];
    const servers = nodes.filter(({ isControlPlane }) => isControlPlane).map(({ version }) => minorOf(version));
    const [oldest, newest] = [Math.min(...servers), Math.max(...servers)];
    rule(newest - oldest <= 1, "Skew: the control planes are two minor versions apart");
    for (const { node, version, isControlPlane } of nodes) {
      rule(isControlPlane || minorOf(version) <= oldest, `Skew: ${node} is newer than an API server`);
      rule(newest - minorOf(version) <= 3, `Skew: ${node} is too far behind`);
    }
  }

  /** Returns the run's installer and version, once Kubespray has accepted its arguments. */
  #validate({ image }: PlannedStage, { limit, variables }: KubesprayRun, inventory: Inventory) {
    const installer = this.#inputs.offers.find((offer) => offer.image === image);
    const spelled = String(variables.kube_version);
    const version = spelled.replace(/^v/, "");
    rule(installer && (installer.kubeVersions?.includes(version) ?? true), `Installer: ${image} lacks ${version}`);
    rule(spelled === installer.versionPrefix + version, `Installer: ${image} does not read ${spelled}`);
    const isAllowedEven = variables.ignore_assert_errors || this.#inputs.definition.etcd.length % 2 === 0;
    rule(inventory.etcd.length % 2 === 1 || isAllowedEven, "Inventory: an even number of etcd's members");
    // Facts are gathered from every host, unless no node is to be reset.
    const off = inventory.all.filter((host) => !this.#wanted.includes(host) && !this.#hosts.get(host)?.isAlive);
    rule(off.length === 0 || variables.reset_nodes === false, `Inventory: ${off.join()} cannot be reached`);
    rule(limit?.every((host) => inventory.all.includes(host)) ?? true, "Inventory: the limit has an unlisted host");
    return { installer, version };
  }

  #run(stage: PlannedStage, run: KubesprayRun, inventory: Inventory) {
    const { playbook, limit, variables } = run;
    const { installer, version } = this.#validate(stage, run, inventory);
    if (playbook === "remove-node.yml") return this.#remove(variables, inventory);
    const reached = limit ?? inventory.all;
    const isWhole = playbook === "cluster.yml" && !limit;
    const { controlPlane, etcd } = this.#cluster.first;
    for (const [was = "", is] of [
      [controlPlane, inventory.controlPlanes[0]],
      [etcd, inventory.etcd[0]],
    ])
      rule(isWhole || was === is || !this.#hosts.get(was)?.isAlive, `First host: ${playbook} puts ${is} before ${was}`);
    if (playbook === "upgrade-cluster.yml") this.#upgrade(reached, version, variables, inventory);
    else this.#install(reached, version, playbook, inventory);
    for (const host of reached) {
      Object.assign(this.#hosts.get(host) ?? {}, {
        isAlive: true,
        variables: this.#inputs.definition.variables.get(host),
      });
      this.#proxies.set(host, inventory.controlPlanes);
    }
    this.#startMembersAmong(reached);
    if (reached.includes(inventory.controlPlanes[0] ?? "")) this.#cluster.release = installer.release;
    if (!isWhole) return;
    this.#cluster.isStale = false;
    this.#cluster.first = { controlPlane: inventory.controlPlanes[0], etcd: inventory.etcd[0] };
  }

  #install(reached: string[], version: string, playbook: string, { controlPlanes, etcd }: Inventory) {
    const { nodes, nodeNames } = this.#inputs.definition;
    const isGrowing = this.#hosts.size > 0;
    if (isGrowing) this.#requireSnapshot(`the run of ${playbook}`);
    this.#covered = undefined;
    for (const host of reached) {
      const member = this.#hosts.get(host) ?? { host, isAlive: true, isControlPlane: false, isEtcd: false };
      const isMember = member.isEtcd;
      rule(!member.node || member.version === version, `Drain: ${playbook} changes the version of ${host}`);
      rule(
        playbook === "cluster.yml" || ![...controlPlanes, ...etcd].includes(host),
        `Roles: scale.yml cannot add ${host}`,
      );
      if (nodes.includes(host)) Object.assign(member, { node: nodeNames.get(host) ?? host, version });
      if (etcd.includes(host)) Object.assign(member, { isEtcd: true, peerUrl: peerUrlOf(host) });
      member.isControlPlane = controlPlanes.includes(host);
      this.#hosts.set(host, member);
      if (isGrowing && !isMember) this.#startMembersAmong([host]);
    }
    this.#requireSkew();
  }

  #upgrade(reached: string[], version: string, variables: KubesprayRun["variables"], { controlPlanes }: Inventory) {
    this.#requireSnapshot(`the hop to ${version}`);
    const nodes = this.#having("node").filter(({ host }) => reached.includes(host));
    rule(nodes.length === 1 || nodes.every((node) => !node.isControlPlane), "Batch: a control plane is not alone");
    rule(variables.serial === nodes.length, "Batch: serial is not the batch's size");
    for (const node of nodes) {
      const { host, version: from, interruptedAt, isControlPlane } = node;
      rule(rankOf(version) >= rankOf(from), `Skew: ${host} is downgraded`);
      rule(version !== from || interruptedAt, `Drain: ${host} has ${version} already`);
      rule(minorOf(version) - minorOf(from) <= (from === interruptedAt ? 0 : 1), `Skew: ${host} skips a minor version`);
      const first = this.#hosts.get(controlPlanes[0] ?? "");
      const isApplied = first === node || rankOf(first?.version) >= rankOf(version);
      rule(isApplied, `Skew: ${host} goes before the first control plane`);
      const planes = this.#having("isControlPlane");
      rule(
        isControlPlane || planes.every((plane) => rankOf(plane.version) >= rankOf(version)),
        `Skew: ${host} goes before a control plane`,
      );
      Object.assign(node, {
        version,
        interruptedAt: undefined,
        isCordoned: node.isCordoned && !variables.upgrade_node_always_cordon,
      });
      this.#requireSkew();
    }
  }

  #remove(variables: KubesprayRun["variables"], { all, controlPlanes, etcd }: Inventory) {
    const hosts = String(variables.node).split(",");
    for (const host of hosts) {
      const member = this.#hosts.get(host);
      rule(
        member && all.includes(host) && !this.#wanted.includes(host),
        `Removal: ${host} is not a listed member that leaves`,
      );
      const isCore = member.isControlPlane || member.isEtcd;
      this.#requireSnapshot(isCore ? `the removal of ${host}` : "the removal of workers");
      rule(host !== controlPlanes[0] && host !== etcd[0], `First host: Kubespray cannot remove ${host}`);
      rule(member.isEtcd === etcd.includes(host), `Removal: ${host} would stay a member of etcd`);
      rule(!isCore || hosts.length === 1, "Batch: a control plane is not alone");
      if (member.isAlive) this.#requireGraceful(member, variables);
      else
        rule(
          variables.allow_ungraceful_removal && variables.etcd_peer_url === member.peerUrl,
          `Removal: ${host} is dead`,
        );
      this.#requireQuorum();
      this.#hosts.delete(host);
      this.#requireQuorum();
      this.#cluster.isStale ||= isCore;
    }
  }

  #requireGraceful({ host, isControlPlane, isEtcd }: Member, variables: KubesprayRun["variables"]) {
    const absent = this.#wanted.filter((each) => !this.#hosts.has(each));
    rule(absent.length === 0, `Order: ${host} is removed before ${absent.join()} is added`);
    rule(variables.reset_nodes !== false, `Removal: ${host} is not wiped`);
    rule(
      !Object.values(this.#cluster.first).includes(host),
      `First host: no cluster.yml has put another before ${host}`,
    );
    const hasApi = isControlPlane || isEtcd || this.#proxies.get(host)?.some((plane) => this.#hosts.has(plane));
    rule(hasApi, `Order: ${host} cannot be drained, since all control planes that it knows are gone`);
  }

  /** A host that was down and is to stay is the preflight's to find. Otherwise the gate must pass. */
  #gate({ gate }: PlannedStage) {
    rule(gate, "Gate: there is none");
    const {
      nodes = [],
      gone = [],
      excused = [],
      cordoned = [],
      kubeVersion,
      etcdMembers,
      etcdMembersDown,
    } = gate.expected;
    const inventory = this.#inventoryOf(gate.members);
    this.#requireLiveFirsts(inventory);
    rule(
      inventory.all.every((host) => this.#hosts.has(host)),
      "Gate: it lists a host that is no member",
    );
    const byName = new Map(this.#having("node").map((member) => [member.node ?? "", member]));
    rule(
      nodes.every((name) => byName.get(name)?.version === kubeVersion && !excused.includes(name)),
      "Gate: a node lacks its version",
    );
    rule(
      gone.every((name) => !byName.has(name)),
      "Gate: a node is not gone",
    );
    const isGivenUp = ({ host, isAlive }: Member) => !isAlive && !this.#wanted.includes(host);
    for (const [name, member] of byName) {
      rule(excused.includes(name) === (isGivenUp(member) || !!member.interruptedAt), `Gate: it misjudges ${name}`);
      rule(cordoned.includes(name) === !!member.isCordoned, `Gate: it misjudges the cordon of ${name}`);
    }
    const etcd = this.#having("isEtcd");
    rule(etcdMembers === etcd.length && etcdMembersDown === etcd.filter(isGivenUp).length, "Gate: it miscounts etcd");
  }
}
