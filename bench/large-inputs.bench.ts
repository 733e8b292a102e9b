import { expect, test } from "vitest";
import { largeInventory } from "../test/support/large-inventory.ts";
import { median, milliseconds, record, upTo } from "./support/figures.ts";
import { rigFor } from "./support/fleet.ts";

const [HOSTS, ROUNDS] = [5000, 3];
const MERGE = { "content-type": "application/merge-patch+json" };

test("another caller, while a large inventory is stored, patched and planned", async () => {
  const rig = await rigFor("local");
  await rig.cluster("small");
  const expectStatus = async (status: number, ...call: Parameters<typeof rig.call>) => {
    const answer = await rig.call(...call);
    expect(answer.status, answer.text.slice(0, 500)).toBe(status);
  };
  /** The other caller asks again as soon as it has its answer. */
  async function beside(request: () => Promise<void>) {
    let [isDone, longest] = [false, 0];
    const other = async () => {
      while (!isDone)
        longest = Math.max(longest, await milliseconds(() => expectStatus(200, "GET", "/clusters/small")));
    };
    const timed = milliseconds(request).finally(() => {
      isDone = true;
    });
    const [took] = await Promise.all([timed, other()]);
    return { longest, took };
  }
  const requests: Record<string, (name: string, round: number) => Promise<void>> = {
    stored: (name, round) =>
      expectStatus(201, "POST", "/clusters", {
        body: { metadata: { name }, spec: { inventory: largeInventory(HOSTS, round) } },
      }),
    planned: (cluster) =>
      expectStatus(200, "POST", "/operations?dryRun=true", {
        body: { spec: { cluster, actionType: "playbook", action: "cluster.yml" } },
      }),
    patched: (name) =>
      expectStatus(200, "PATCH", `/clusters/${name}/inventory`, {
        body: { hosts: { node7: { ansible_user: "other" } } },
        headers: MERGE,
      }),
    paused: (name) =>
      expectStatus(200, "PATCH", `/clusters/${name}`, { body: { spec: { paused: true } }, headers: MERGE }),
  };
  const samples: Record<string, { longest: number; took: number }[]> = {};
  for (const round of upTo(ROUNDS)) {
    for (const [verb, request] of Object.entries(requests)) {
      // A new process has nothing in its caches, and has yet to start its helper.
      await rig.service.restart();
      await expectStatus(200, "GET", "/clusters/small");
      samples[verb] = [...(samples[verb] ?? []), await beside(() => request(`large-${round}`, round))];
    }
  }
  for (const [verb, taken] of Object.entries(samples)) {
    const [ours, baseline] = [median(taken.map(({ longest }) => longest)), median(taken.map(({ took }) => took))];
    const measure = `The longest wait of another caller while 5,000 hosts are ${verb}, beside that request`;
    record(measure, { ours, baseline, unit: "ms", atMost: 0.1 });
  }
  const body = `spec: {vars: {values: [${"1,".repeat(1_000_001)}]}}`;
  const { longest, took } = await beside(() => expectStatus(413, "POST", "/clusters", { body }));
  const measure = "The same while a YAML body of a million values is refused";
  record(measure, { ours: longest, baseline: took, unit: "ms", atMost: 0.1 });
});
