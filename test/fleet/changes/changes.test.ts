import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { type StandInRig, startStandIn } from "./stand-in.ts";

let rig: StandInRig;
beforeAll(async () => {
  rig = await startStandIn();
});
afterAll(() => rig.stop());

describe.concurrent("a change", () => {
  it("installs a cluster, keeps its kubeconfig, and then upgrades it", async () => {
    const world = await rig.simulate("new");
    const status = await rig.changes.run("install", { cluster: "new" });
    expect(status.phase, status.message).toBe("Succeeded");
    expect(world.versions()).toEqual({ cp1: "1.32.3", w1: "1.32.3" });
    const up = await rig.changes.run("up", { cluster: "new", kubeVersion: "1.33" });
    expect(up.phase, up.message).toBe("Succeeded");
    expect(world.work()).toEqual([
      "cluster.yml cp1,w1 1.32.3",
      "upgrade-cluster.yml cp1 1.33.7",
      "upgrade-cluster.yml w1 1.33.7",
    ]);
  });
  it("adopts", async () => {
    const world = await rig.simulate("old", { running: "1.32.3" });
    const status = await rig.changes.run("adopt", { cluster: "old" });
    expect(status, status.message).toMatchObject({ phase: "Succeeded", reason: "Unchanged" });
    expect(world.work()).toEqual([]);
  });
});
