// The pages whose examples need a cluster. They run as they are written, on simulated ones.
import { generateKeyPairSync } from "node:crypto";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import { folderOf } from "../../support/folder.ts";
import { blocksIn, blockWith, fencesIn, pageOf } from "../../support/manual.ts";
import { MAIN } from "../../support/process.ts";
import { runBash } from "../../system/docs/bash.ts";
import { swap } from "../../system/docs/site.ts";
import { inventoryOf, type StandInRig, startStandIn } from "../changes/stand-in.ts";
import { clientFor } from "./fleet.ts";

const [CHANGES, GUIDE] = ["docs/changes.md", "docs/fleet-upgrade.md"];

let rig: StandInRig;
beforeAll(async () => {
  rig = await startStandIn();
});
afterAll(() => rig?.stop());

/** Returns all that a block prints, and then its exit code. */
async function sh(block: string, env = {}, cwd = folderOf()) {
  const { code, output } = await runBash(`clusterops() { "${process.execPath}" "${MAIN}" "$@"; }\nset -e\n${block}`, {
    cwd,
    url: rig.service.url,
    env: { HOME: cwd, CLUSTEROPS_DATA_DIR: rig.service.dataDir, ...env },
  });
  return `${output}exit ${code}`;
}

const languagesIn = (page: string) => fencesIn(page).map(({ language }) => language);

describe("the manual", { timeout: 600_000 }, () => {
  test("installs a cluster as the README says, and upgrades and restores it as the page on changes does", async () => {
    expect(languagesIn(CHANGES)).toEqual(["sh", "yaml", "sh", "sh", "yaml"]);
    const [upgrade = "", retry = "", restore = ""] = blocksIn(CHANGES, "sh");
    const [spec = "", snapshot = ""] = blocksIn(CHANGES, "yaml");
    const world = rig.world("edge-1");
    const home = folderOf({
      "inventory/edge-1/hosts.yml": inventoryOf("edge-1", {}, { kube_version: "1.32.3" }),
      ".ssh/id_ed25519": generateKeyPairSync("ed25519").privateKey.export({ type: "pkcs8", format: "pem" }).toString(),
    });
    expect(await sh(blockWith("README.md", "clusterops change start"), {}, home)).toMatch(
      /Install.*Succeeded.*Upgrade.*1\.33\.7.*Upgrade.*1\.34\.3.*exit 0$/s,
    );
    expect(world.versions()).toEqual({ cp1: "1.32.3", w1: "1.32.3" });

    const byRack = await rig.changes.plan(parse(spec).spec);
    expect(byRack).toMatchObject({ outcome: "created", kubeVersion: "1.34.3" });
    expect(byRack.stages).toContainEqual(expect.objectContaining({ type: "Upgrade", version: "1.33.2" }));
    const { stages } = await rig.changes.plan({ cluster: "edge-1", kubeVersion: "1.34.3" });
    const rows = stages.map(({ type, hosts, version = "" }) => `| \`${type}\` | ${hosts.join()} | ${version} |`);
    expect(pageOf(CHANGES)).toContain(`|---|\n${rows.join("\n").replace(/ +/g, " ")}\n\n`);

    world.fail("upgrade-cluster.yml", { host: "w1", version: "1.34.3" });
    expect(await sh(upgrade)).toMatch(/to-1.34: Halted \(StageFailed\).*Not done:.*Upgrade w1 to 1\.34\.3.*exit 1$/s);
    expect(await sh(retry)).toMatch(/to-1.34: Halted.*to-1.34: Succeeded.*exit 0$/s);
    expect(world.versions()).toEqual({ cp1: "1.34.3", w1: "1.34.3" });

    world.edit(({ workloads }) => Object.assign(workloads, { "Deployment shop/web": true }));
    await rig.apply(parse(snapshot));
    expect(await rig.ended("snapshot-1")).toMatchObject({ phase: "Succeeded" });
    world.edit(({ workloads }) => delete workloads["Deployment shop/web"]);
    expect(await sh(restore, { SNAPSHOT_OPERATION: "snapshot-1" })).toMatch(/snapshot-1 .*etcd\.db.*exit 0$/s);
    expect(world.read().workloads).toMatchObject({ "Deployment shop/web": true });
  });

  test("takes a mixed fleet to one version, as the guide says", async () => {
    expect(languagesIn(GUIDE).filter((language) => language !== "sh")).toEqual(["yaml"]);
    const { metadata, spec } = parse(blockWith(GUIDE, "kind: Cluster"));
    const worlds = await Promise.all(
      Object.entries({ "edge-2": "1.33.7", "edge-3": "1.32.3", "edge-4": "1.34.3" }).map(async ([name, running]) => {
        const world = await rig.simulate(name, { running, labels: metadata.labels, spec, workers: ["cp1"] });
        expect(await rig.changes.run(`adopt-${name}`, { cluster: name })).toMatchObject({ reason: "Unchanged" });
        return world;
      }),
    );
    worlds[1]?.fail("upgrade-cluster.yml", { version: "1.34.3" });

    const env = { THEIR_TOKEN: (await clientFor(rig, "second")).token };
    const outputs: string[] = [];
    for (const block of blocksIn(GUIDE, "sh")) {
      outputs.push(await sh(block.includes("--soak") ? swap(block, { "--soak 30m": "--soak 1s" }) : block, env));
    }
    expect(outputs).toEqual(
      [
        /Wave 1 \(1\): edge-2\n.*skipped \(1\): edge-4.*edge-3: Upgrade to 1.33.7, then Upgrade to 1.34.3\n.*exit 0$/s,
        /HEALTHY +CONVERGED.*edge-3 [^\n]*1\.32\.3 [^\n]*True +True .*exit 0$/s,
        /rollout\/to-1.34 created\nexit 0$/,
        /rollout\/to-1.34 approved\nexit 0$/,
        /outside maintenance windows\nexit 0$/,
        /edge-2: Succeeded.*Halted.*StageFailed on edge-3\n.*It broke.*exit 1$/s,
        /Done:.*Upgrade cp1 to 1\.33\.7.*Not done:.*Upgrade cp1 to 1\.34\.3.*ordoned.*exit 0$/s,
        /2 succeeded, 1 skipped of 3\nexit 0$/,
        /3 skipped of 3\nexit 0$/,
      ].map((pattern) => expect.stringMatching(pattern)),
    );
    const hop = (version: string) => `upgrade-cluster.yml cp1 ${version}`;
    expect(worlds.map((world) => world.work())).toEqual([[hop("1.34.3")], ["1.33.7", "1.34.3", "1.34.3"].map(hop), []]);
  });
});
