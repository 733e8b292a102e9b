import { onTestFinished, test } from "vitest";
import { core, kubean } from "../test/custom-resources/site.ts";
import { runCli } from "../test/support/process.ts";
import { kubectl } from "../test/support/testbed.ts";
import { bareJobs, openTestbed, watchObjects } from "./support/bare-jobs.ts";
import { inTurns, milliseconds, record } from "./support/figures.ts";
import { NO_OP, rigFor } from "./support/fleet.ts";
import { atRandomMoment } from "./support/machine.ts";

const KUBEAN = "/apis/kubean.io/v1alpha1";

test("a no-op as one of kubean's objects", async () => {
  const { stdout: definitions } = await runCli(["crds"]);
  await kubectl(["apply", "-f", "-"], definitions);
  onTestFinished(async () => {
    await kubectl(["delete", "-f", "-"], definitions);
  });
  const [rig, bare, api] = await Promise.all([rigFor("kubernetes", ["--custom-resources"]), bareJobs(), openTestbed()]);
  const ref = (name: string) => ({ namespace: rig.namespace, name });
  const items = [
    core("ConfigMap", "hosts", { data: { "hosts.yml": "all: {hosts: {node1: {}}}" } }, rig.namespace),
    core("ConfigMap", "vars", { data: { "group_vars.yml": "colour: blue" } }, rig.namespace),
    kubean("Cluster", "edge", { hostsConfRef: ref("hosts"), varsConfRef: ref("vars") }),
  ];
  await kubectl(["apply", "-f", "-"], JSON.stringify({ apiVersion: "v1", kind: "List", items }));
  await kubectl(["wait", "kcl/edge", "--for=jsonpath={.status.reason}=Accepted"]);

  const awaited = new Map<string, () => void>();
  watchObjects(api, `${KUBEAN}/clusteroperations`, ({ metadata, status }) => {
    if (status.status === "Succeeded") awaited.get(metadata.name)?.();
  });
  const apply = (name: string) =>
    Promise.all([
      new Promise<void>((resolve) => awaited.set(name, resolve)),
      api.request({
        method: "POST",
        path: `${KUBEAN}/clusteroperations`,
        body: kubean("ClusterOperation", name, { cluster: "edge", ...NO_OP }),
      }),
    ]);
  const timed = (work: (name: string) => Promise<unknown>) => async (round: number) => {
    // The last pod's sandbox takes two seconds to go.
    await atRandomMoment(2500, 1000);
    return milliseconds(() => work(`run-${round}`));
  };
  const times = await inTurns(20, { ours: timed(apply), baseline: timed((name) => bare.run(name, "terminated")) });
  record("Apply to Succeeded, a no-op as a custom resource", { ...times, unit: "ms", atMost: 1.3 });
});
