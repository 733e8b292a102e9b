import { test } from "vitest";
import { bareJobs } from "./support/bare-jobs.ts";
import { inTurns, milliseconds, record } from "./support/figures.ts";
import { createClusters, NO_OP, rigFor, watchPhases } from "./support/fleet.ts";
import { atRandomMoment } from "./support/machine.ts";

test("a no-op on Kubernetes", async () => {
  const [rig, bare] = await Promise.all([rigFor("kubernetes"), bareJobs()]);
  const [cluster] = await createClusters(rig, 1);
  const timed = (work: (name: string) => Promise<unknown>) => async (round: number) => {
    // The last pod's sandbox takes two seconds to go.
    await atRandomMoment(2500, 1000);
    return milliseconds(() => work(`run-${round}`));
  };
  const reaches = await watchPhases(rig.service.client);
  const times = await inTurns(20, {
    ours: timed((name) => Promise.all([reaches(name, "Succeeded"), rig.submit(name, { cluster, ...NO_OP })])),
    baseline: timed((name) => bare.run(name, "terminated")),
  });
  record("Submit to Succeeded, a no-op on Kubernetes", { ...times, unit: "ms", atMost: 1.2 });
});

test("50 clusters at once", async () => {
  const [rig, bare] = await Promise.all([rigFor("kubernetes"), bareJobs()]);
  const clusters = await createClusters(rig, 50);
  const timed = (work: (name: string, cluster: string) => Promise<unknown>) => async (round: number) => {
    // The Job controller's rate limit must have its whole burst again.
    await atRandomMoment(15_000, 1000);
    return (await milliseconds(() => Promise.all(clusters.map((name) => work(`${name}-${round}`, name))))) / 1000;
  };
  const reaches = await watchPhases(rig.service.client);
  const times = await inTurns(3, {
    ours: timed((name, cluster) => Promise.all([reaches(name, "Succeeded"), rig.submit(name, { cluster, ...NO_OP })])),
    baseline: timed((name) => bare.run(name, "Complete")),
  });
  record("50 clusters at once, until all have Succeeded", { ...times, unit: "s", atMost: 1.1 });
});
