import { chmodSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { sharedFolderOf } from "../../support/folder.ts";
import { startGitServer } from "../../support/git.ts";
import { factFiles, olderFactFiles } from "../../support/kubespray.ts";
import { hasAnsible, hasGit } from "../../support/needs.ts";
import { type Rig, shell, startRig } from "../../support/rig.ts";
import { hasTestbed, loadImage } from "../../support/testbed.ts";
import { playbook, STAND_IN, twoHosts } from "./site.ts";

const standIns = (folder: string, ...names: string[]) =>
  Object.fromEntries(names.map((name) => [`${folder}${name}.yml`, STAND_IN]));
const PLAYBOOKS = standIns("kubespray/", "cluster", "scale", "ping");
const CHECKSUMS = "$INSTALLER_DIR/roles/kubespray_defaults/vars/main/checksums.yml";

describe.skipIf(!hasTestbed).concurrent("an image that has not been read is checked in the attempt", () => {
  const overlays = {
    newer: sharedFolderOf({ ...PLAYBOOKS, ...factFiles("2.30.0", ["1.34.1", "1.34.0", "1.33.0"], "kubespray/") }),
    older: sharedFolderOf({ ...PLAYBOOKS, ...olderFactFiles("kubespray/") }),
  };
  const [NEWER, OLDER] = ["testbed.local/facts:newer", "testbed.local/facts:older"];
  let rig: Rig;
  beforeAll(async () => {
    for (const [tag, overlay] of Object.entries(overlays)) {
      chmodSync(overlay, 0o755);
      await loadImage(`testbed.local/facts:${tag}`, overlay);
    }
    rig = await startRig("kubernetes");
  });
  afterAll(() => rig.stop());

  /** Each namespace learns for itself, so in a new one no image is known. */
  async function inNamespace(name: string) {
    const client = rig.service.client.inNamespace(name);
    await client.clusters.create({ metadata: { name: "edge" }, spec: { inventory: twoHosts() } });
    const request = (image: string, spec: object) => ({ spec: { cluster: "edge", image, ...spec } }) as never;
    return {
      client,
      codes: async (image: string, spec: object) =>
        (await client.operations.plan(request(image, spec))).findings.map(({ code }) => code),
      run: async (image: string, spec: object) => {
        const { metadata } = await client.operations.create(request(image, spec));
        const { status } = await client.operations.wait(metadata.name);
        return { ...status, log: await client.operations.log(metadata.name, { follow: true }) };
      },
    };
  }

  test("a misspelt version stops it before a pre hook has run a task, and is found at submission from then on", async () => {
    const { run, codes, client } = await inNamespace("misspelt");
    const spec = playbook("cluster.yml", "-e kube_version=1.28.10", { preHook: [playbook("ping.yml")] });
    expect(await codes(OLDER, spec)).toEqual([]);
    const { log, ...status } = await run(OLDER, spec);
    expect(status).toMatchObject({
      phase: "Failed",
      reason: "VersionMisspelt",
      message: expect.stringContaining("write v1.28.10"),
    });
    expect(log).not.toContain("PLAY");

    // That release does not make the group k8s_cluster by itself.
    expect(await codes(OLDER, spec)).toEqual(["VersionMisspelt", "GroupMissing"]);
    const kubespray = {
      release: "2.24.1",
      kubeVersions: ["1.29.1", "1.28.10", "1.28.9"],
      defaultKubeVersion: "1.28.10",
      versionPrefix: "v",
    };
    expect(await client.installers()).toEqual([
      {
        source: "image",
        name: OLDER,
        namespace: "misspelt",
        playbooks: ["cluster.yml", "ping.yml", "scale.yml"],
        kubespray,
        time: expect.any(String),
      },
    ]);
    expect(await codes(OLDER, playbook("cluster.yml", "-e kube_version=v1.28.10"))).toEqual(["GroupMissing"]);
  });

  test("a version that it does not offer, and a playbook that it lacks", async () => {
    const { run } = await inNamespace("lacking");
    expect(await run(NEWER, playbook("cluster.yml", "-e kube_version=1.35.1"))).toMatchObject({
      reason: "VersionNotOffered",
      message: expect.stringContaining("offers Kubernetes 1.33.0, 1.34.0 to 1.34.1."),
    });
    const { reason, log } = await run(
      NEWER,
      playbook("ping.yml", undefined, { postHook: [playbook("renew-certs.yml")] }),
    );
    expect([reason, log.includes("PLAY")]).toEqual(["PlaybookMissing", false]);
  });

  test("a hook may add a version, which is then no fact of the image", async () => {
    const { run, client } = await inNamespace("edited");
    const preHook = [shell(`sed -i s/1.34.1/1.35.1/ "${CHECKSUMS}"`)];
    expect((await run(NEWER, playbook("cluster.yml", "-e kube_version=1.35.1", { preHook }))).phase).toBe("Succeeded");
    expect(await client.installers()).toEqual([]);
  });

  test("a newer image does not bring its default to a cluster that runs another", async () => {
    const { run, codes } = await inNamespace("newer");
    const older = playbook("cluster.yml", "-e kube_version=v1.29.1");
    expect((await run(OLDER, older)).phase).toBe("Succeeded");
    expect(await run(NEWER, playbook("scale.yml"))).toMatchObject({
      reason: "VersionUnpinned",
      message: expect.stringMatching(/runs Kubernetes 1\.29\.1.* would bring 1\.34\.1/),
    });
    expect(await codes(NEWER, playbook("scale.yml"))).toEqual(["VersionUnpinned"]);
  });
});

test.skipIf(!hasGit || !hasAnsible)(
  "a commit of Kubespray is read at submission, and gathers facts with its own playbook",
  async () => {
    const [git, rig] = await Promise.all([startGitServer(), startRig("local")]);
    onTestFinished(async () => {
      await Promise.all([git.stop(), rig.stop()]);
    });
    const repository = await git.repository("fleet");
    const vendored = {
      ...standIns("vendor/ks/", "cluster", "playbooks/facts"),
      ...factFiles("2.29.0", ["1.33.5"], "vendor/ks/"),
    };
    const commit = await repository.push(vendored);
    await rig.cluster("edge", { inventory: twoHosts() });
    const spec = (extraArgs: string) => ({
      cluster: "edge",
      ...playbook("vendor/ks/cluster.yml", extraArgs, { actionSource: "git", git: { url: repository.url } }),
    });
    const refused = await rig.call("POST", "/operations", { body: { spec: spec("-e kube_version=1.34.0") } });
    expect(refused.body.detail).toMatch(/Kubespray 2\.29\.0 in .* offers Kubernetes 1\.33\.5\./);

    expect((await rig.run("limited", spec("-e kube_version=1.33.5 -l node1"))).phase).toBe("Succeeded");
    expect((await rig.log("limited")).match(/PLAY RECAP/g)).toHaveLength(2);
    expect(await rig.service.client.installers()).toMatchObject([
      {
        source: "git",
        name: `${repository.url}@${commit.slice(0, 12)}:vendor/ks`,
        playbooks: ["cluster.yml", "playbooks/facts.yml"],
      },
    ]);
  },
);
