// A cluster in kubean's form, on the lab. Only kubectl drives it, and kubectl on the machine is the judge.
import { readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { core, kubean } from "../../custom-resources/site.ts";
import { LAB_SSH_KEY, lab, newMachines } from "../../support/lab.ts";
import { runCli } from "../../support/process.ts";
import { type Rig, startRig } from "../../support/rig.ts";
import { kubectl } from "../../support/testbed.ts";

const [FROM, TO] = ["1.32.3", "1.33.4"];
const LONG = 60 * 60_000;

export function describeObjects(imagesOf: () => string[]) {
  let [rig, vars, definitions]: [Rig?, string?, string?] = [];
  let address: string;
  const apply = (...items: object[]) =>
    kubectl(["apply", "-f", "-"], JSON.stringify({ apiVersion: "v1", kind: "List", items }));
  const source = (kind: string, name: string, content: object) => core(kind, name, content, rig.namespace);
  const varsAt = (version: string) =>
    source("ConfigMap", "vars", { data: { "group_vars.yml": vars.replace(FROM, version) } });
  const get = (name: string, path: string) => kubectl(["get", name, "-o", `jsonpath={${path}}`]);
  const node = async () => (await lab("ssh", 1, "kubectl get nodes --no-headers")).trim().split(/\s+/);
  const settles = (name: string, path: string, words: RegExp) =>
    vi.waitFor(async () => expect(await get(name, path)).toMatch(words), { timeout: LONG, interval: 5000 });

  beforeAll(async () => {
    ({ node1: address } = await newMachines(1));
    [vars, { stdout: definitions }] = await Promise.all([lab("vars"), runCli(["crds"])]);
    await kubectl(["apply", "-f", "-"], definitions);
    const flags = ["--custom-resources", "--tools-image", imagesOf()[1], "--probe-seconds", "10"];
    rig = await startRig("kubernetes", flags);
  }, LONG);
  afterAll(async () => {
    await rig?.stop();
    await kubectl(["delete", "-f", "-"], definitions);
    await lab("down");
  });

  test("kubectl apply installs it", { timeout: LONG }, async () => {
    const [image] = imagesOf();
    const members = { hosts: { node1: null } };
    const children = { kube_control_plane: members, etcd: members, kube_node: members };
    const hosts = { all: { hosts: { node1: { ansible_host: address, ansible_user: "root" } }, children } };
    const ref = (name: string) => ({ namespace: rig.namespace, name });
    const postHook = [{ actionType: "playbook", action: "kubeconfig.yml" }];
    await apply(
      kubean("ClusterOperation", "install", {
        cluster: "lab",
        image,
        actionType: "playbook",
        action: "cluster.yml",
        postHook,
      }),
      kubean("Cluster", "lab", { hostsConfRef: ref("hosts"), varsConfRef: ref("vars"), sshAuthRef: ref("key") }),
      source("ConfigMap", "hosts", { data: { "hosts.yml": JSON.stringify(hosts) } }),
      source("Secret", "key", { stringData: { "ssh-privatekey": readFileSync(LAB_SSH_KEY, "utf8") } }),
      varsAt(FROM),
    );
    await settles("kop/install", ".status.status", /Succeeded|Failed/);
    expect(await get("kop/install", ".status.status"), await rig.log("install", "?tail=60")).toBe("Succeeded");
    expect(await node()).toMatchObject({ 1: "Ready", 4: `v${FROM}` });
    await settles("kcl/lab", ".spec.kubeconfRef.name", /^lab-kubeconf$/);
    const config = await kubectl([
      "-n",
      rig.namespace,
      "get",
      "secret",
      "lab-kubeconf",
      "-o",
      "jsonpath={.data.config}",
    ]);
    expect(atob(config)).toContain(`https://${address}:6443`);
  });

  test("once it follows its definition, an edit of the version upgrades it", { timeout: LONG }, async () => {
    const spec = { follow: true, image: imagesOf()[0] };
    await kubectl(["patch", "kcl/lab", "--type=merge", "-p", JSON.stringify({ spec })]);
    await settles("kcl/lab", ".status.follow.phase", /Converged|Blocked|Stopped/);
    expect(await get("kcl/lab", ".status.follow")).toContain("Converged");
    await apply(varsAt(TO));
    await settles("kcl/lab", ".status.follow.phase", /Changing|Blocked/);
    await settles("kcl/lab", ".status.follow.phase", /Converged|Blocked|Stopped/);
    expect(await get("kcl/lab", ".status.follow")).toContain("Converged");
    expect(await node()).toMatchObject({ 1: "Ready", 4: `v${TO}` });
    expect(await get("kcl/lab", ".status.version")).toBe(`v${TO}`);
  });
}
