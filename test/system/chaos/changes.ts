// The changes of one simulated cluster. Each round lets one stage run, so that every fault strikes during a stage.
import type { ClusterChange } from "../../../src/fleet/changes/status.ts";
import { inventoryOf, type Simulated } from "../../fleet/changes/stand-in.ts";
import type { Caller } from "./caller.ts";
import type { Verdicts } from "./judge.ts";
import { CHANGED_CLUSTER } from "./rig/rig.ts";
import { until } from "./until.ts";

const LOOK_MS = 200;
const [SNAPSHOT, GATE] = ["snapshot.yml", "health.yml"];
const WORK = ["upgrade-cluster.yml", "scale.yml", "remove-node.yml"];

/** The first change takes two hops, and each later one replaces the worker. */
function runsOf(number: number): string[] {
  const hop = (version: string) => [
    SNAPSHOT,
    ...["cp1", "w0"].flatMap((host) => [`upgrade-cluster.yml ${host} ${version}`, GATE]),
  ];
  const step = (run: string) => [SNAPSHOT, `${run} 1.34.3`, GATE];
  return number === 0
    ? [...hop("1.33.7"), ...hop("1.34.3")]
    : [...step(`scale.yml w${number}`), ...step(`remove-node.yml w${number - 1}`)];
}

/** Compares what the stand-in ran with what the changes were to run, in order. */
export function judgeRuns(wanted: string[], ran: string[]): Pick<Verdicts, "lost" | "startedTwice" | "outOfDate"> {
  const countIn = (runs: string[], run: string) => runs.filter((each) => each === run).length;
  const beyond = (more: string[], fewer: string[]) =>
    [...new Set(more)]
      .filter((run) => countIn(more, run) > countIn(fewer, run))
      .map((run) => `${run} ran ${countIn(ran, run)} times in changes, and not ${countIn(wanted, run)}`);
  const [lost, startedTwice] = [beyond(wanted, ran), beyond(ran, wanted)];
  const isShuffled = lost.length + startedTwice.length === 0 && wanted.join() !== ran.join();
  return { lost, startedTwice, outOfDate: isShuffled ? [`stages ran out of order: ${ran.join(", ")}`] : [] };
}

export class Changes {
  readonly #caller: Caller;
  readonly #world: Simulated;
  readonly #names: string[] = [];
  #isUnfinished = false;

  constructor(caller: Caller, world: Simulated) {
    this.#caller = caller;
    this.#world = world;
    world.install("1.32.3", { workers: ["w0"] });
  }

  /** Returns once one more stage has ended. */
  async playStage(): Promise<void> {
    const runs = this.#world.runs().length;
    if (!this.#isUnfinished) await this.#begin();
    await this.#control("resume");
    await this.#until("to begin a stage", () => this.#world.runs().length > runs);
    await this.#control("pause");
    await this.#until("to end its stage", ({ stages }) => stages.every(({ phase }) => phase !== "Running"));
  }

  /** Lets the last change end, and deletes them all. */
  async account(): Promise<ReturnType<typeof judgeRuns> & { stages: number }> {
    if (this.#isUnfinished) await this.#control("resume");
    while (this.#isUnfinished) {
      const runs = this.#world.runs().length;
      await this.#until("to go on", () => this.#world.runs().length > runs);
    }
    let stages = 0;
    for (const name of this.#names) {
      stages += (await this.#status(name)).stages.length;
      await this.#caller.call("DELETE", `/changes/${name}`, { expect: [200, 404] });
    }
    const ran = this.#world.runs().flatMap(({ playbook, hosts, variables }) => {
      if (WORK.includes(playbook)) return `${playbook} ${hosts.join()} ${String(variables.kube_version)}`;
      return [SNAPSHOT, GATE].includes(playbook) ? playbook : [];
    });
    return { ...judgeRuns([...this.#names.keys()].flatMap(runsOf), ran), stages };
  }

  async #begin(): Promise<void> {
    const number = this.#names.length;
    const [name, cluster] = [`change-${number}`, CHANGED_CLUSTER];
    const inventory = inventoryOf(cluster, { workers: [`w${number}`] }, { kube_version: "1.34.3" });
    const spec = { cluster, kubeVersion: "1.34.3", acknowledge: ["DownloadMissing"] };
    const body = [
      { kind: "Cluster", metadata: { name: cluster }, spec: { inventory } },
      { kind: "ClusterChange", metadata: { name }, spec },
    ];
    await this.#caller.call("POST", "/apply", { body, expect: [200] });
    this.#names.push(name);
    this.#isUnfinished = true;
  }

  async #status(name = this.#names.at(-1)): Promise<ClusterChange["status"]> {
    return (await this.#caller.call<ClusterChange>("GET", `/changes/${name}`, { expect: [200] })).body.status;
  }

  /** It may have ended meanwhile. */
  async #control(verb: string): Promise<void> {
    await this.#caller.call("POST", `/changes/${this.#names.at(-1)}/${verb}`, { expect: [200, 409] });
  }

  async #until(what: string, isSo: (status: ClusterChange["status"]) => boolean): Promise<void> {
    const look = async (): Promise<boolean> => {
      const status = await this.#status();
      if (status.phase === "Halted") throw new Error(`${this.#names.at(-1)} halted: ${status.message}`);
      this.#isUnfinished = status.endTime === undefined;
      return !this.#isUnfinished || isSo(status);
    };
    await until(`${this.#names.at(-1)} ${what}`, look, LOOK_MS);
  }
}
