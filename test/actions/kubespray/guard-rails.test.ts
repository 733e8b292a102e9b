import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { FINDING_CODES } from "../../../src/model/findings.ts";
import { pageOf } from "../../support/manual.ts";
import { hasAnsible } from "../../support/needs.ts";
import { shell } from "../../support/rig.ts";
import { inventoryOf, matching, playbook, twoHosts, useSite, without } from "./site.ts";

const site = useSite(["--retention", "2"]);
const { submit, plan, findings } = site;
const remove = (extraArgs?: string, more = {}) => playbook("remove-node.yml", extraArgs, more);
const upgrade = (version: unknown, more = {}) =>
  playbook("upgrade-cluster.yml", undefined, { vars: { kube_version: version }, ...more });

describe("a playbook's arguments", () => {
  beforeAll(() =>
    site.rig.cluster("args", { inventory: inventoryOf(), vars: { kube_version: "1.32.4" }, paused: true }),
  );

  test.each<[string, object, ...RegExp[]]>([
    ["a worker's removal", remove("-e node=node1")],
    ["node in spec.vars, as a list", remove(undefined, { vars: { node: ["node1", "node2"] } })],
    ["node as JSON", remove(`--extra-vars '{"node": "node1"}'`)],
    ["no node", remove(), /^danger NodeMissing: .*-e node=NAME\.$/],
    ["an empty node", remove("-e node="), /^danger NodeMissing: .*is empty/],
    ["a node of only a comma", remove("-e node=,"), /^danger NodeMissing/],
    ["-e beats spec.vars", remove("-e node=", { vars: { node: "node1" } }), /^danger NodeMissing/],
    ["nodes=", remove("-e nodes=node1"), /^danger NodeMissing: .*"nodes"\. Did you mean "node"\?/],
    ["a misspelt node", remove("-e node=nod2"), /^danger NodeUnknown: .*"nod2".*Did you mean "node2"\?/],
    ["one misspelt of two", remove("-e node=node1,nod2"), /^danger NodeUnknown: .*"nod2"/],
    ["a space in the list", remove("-e 'node=node1, node2'"), /^danger ExtraVarsMisread/, /^danger NodeMissing/],
    ["node in a file", remove("-e @nodes.yml"), /^warning NotChecked: .*-e names a file/],
    ["a limit that spares the node", remove("-e node=node1 -l node2"), /^danger NoHostsReached/],
    [
      "the first control plane",
      remove("-e node=cp1"),
      /^danger RemovesFirstControlPlane: cp1 .*move it to the end.*run cluster\.yml.*cluster-info/,
      /^warning EtcdMembersChange/,
    ],
    ["a group that holds it", remove("-e node=etcd"), /^danger RemovesFirst.*reset\.yml/, /^danger EtcdQuorumLost/],
    ["one of three members", remove("-e node=cp3"), /^warning EtcdMembersChange: .*After: cp1, cp2\. An even/],
    [
      "two of three members",
      remove("-e node=cp2,cp3"),
      /^danger EtcdQuorumLost: .*before: cp1, cp2, cp3\. After: cp1\./,
    ],
    ["the same in two steps", remove("-e node=cp2", { postHook: [remove("-e node=cp3")] }), /^warn/, /^danger EtcdQ/],
    ["a reset of two members", playbook("reset.yml", "-l cp2:cp3"), /^danger EtcdQuorumLost/],
    ["a reset of all", playbook("reset.yml")],
    ["a limit", playbook("scale.yml", "--limit=node2")],
    ["an empty limit", playbook("reset.yml", "--limit ''"), /^danger LimitEmpty/],
    ["a typo in a limit", playbook("ping.yml", "-l node1,nod2"), /^danger LimitUnknown: .*Did you mean "node2"/],
    ["a limit that leaves none", playbook("ping.yml", "-l 'etcd:&kube_node'"), /^danger NoHostsReached/],
    ["a second inventory", playbook("ping.yml", "-i more.ini -l elsewhere"), /^warning NotChecked/],
    ["the next minor version", upgrade("v1.33.1")],
    ["a jump", upgrade("1.34.0"), /^danger VersionSkipped: .*1\.32\.4.*1\.34\.0.*to 1\.33 first/],
    ["a jump by -e", playbook("upgrade-cluster.yml", "-e kube_version=v1.34.1"), /^danger VersionSkipped/],
    [
      "two upgrades in one operation",
      upgrade("1.34.0", { preHook: [playbook("upgrade-cluster.yml", "-e kube_version=1.33.0")] }),
    ],
    ["an earlier minor version", upgrade("1.31.9"), /^danger VersionDowngraded/],
    ["an earlier patch", upgrade("1.32.1"), /^warning VersionDowngraded/],
    ["a templated version", upgrade("{{ next }}"), /^warning VersionUnknown/],
    ["a version that JSON made a number", upgrade(1.3), /^warning VersionUnknown/, /^danger UnquotedValue: .*"1\.30"/],
    ["a first install at any version", playbook("cluster.yml", "-e kube_version=1.34.0")],
    [
      "new workers at another version",
      playbook("scale.yml", "-e kube_version=1.33.0"),
      /^danger VersionSkew: node1 .*newer than a control plane/,
    ],
  ])("%s", async (_, spec, ...expected) => {
    expect(await findings({ cluster: "args", ...spec })).toEqual(matching(...expected));
  });

  test.each(["preHook", "postHook", "failureHook"])("a %s is refused too, at its own path", async (stage) => {
    const { body } = await submit({ cluster: "args", ...shell("true"), [stage]: [shell(":"), remove("-e node=nod2")] });
    expect(body).toMatchObject({
      status: 422,
      code: "Unacknowledged",
      errors: [{ path: `spec.${stage}[1].extraArgs`, code: "NodeUnknown" }],
    });
    expect((await site.rig.call("GET", "/clusters/args")).body.status.operations).toBe(0);
  });

  test("a finding is listed with the request's other faults", async () => {
    const { body } = await submit({ cluster: "args", ...remove(), after: ["absent"] });
    expect(body.errors).toMatchObject([{ path: "spec.after[0]" }, { code: "NodeMissing" }]);
  });

  test("the plan shows the hosts that each step reaches", async () => {
    const hooks = {
      preHook: [playbook("ping.yml", "-l 'kube_node:!node1'"), shell(":")],
      postHook: [{ actionType: "hostCheck", hostCheck: { hosts: "node2" } }],
    };
    const planned = await plan({ cluster: "args", ...remove("-e node=node1", hooks) });
    expect(planned.steps.map(({ hosts }) => hosts)).toEqual([["node2"], undefined, ["node1"], ["node2"]]);
    expect(planned).toMatchObject({ outcome: "created", hosts: ["node1", "node2"] });
  });
});

describe("acknowledging", () => {
  test("each danger needs its own code, and an unknown code gets the near one", async () => {
    await site.rig.cluster("ack", { inventory: inventoryOf(), paused: true });
    const spec = { cluster: "ack", ...remove("-e node=cp1,cp2") };
    expect((await plan(spec)).outcome).toBe("blocked");
    const partly = await submit({ ...spec, acknowledge: ["EtcdQuorumLost"] });
    expect(partly.body.errors).toMatchObject([{ code: "RemovesFirstControlPlane" }]);
    for (const answer of [
      submit({ ...spec, acknowledge: ["EtcdQuorumLos"] }),
      submit(spec, "?acknowledge=EtcdQuorumLos"),
    ]) {
      expect((await answer).body.detail).toContain('Did you mean "EtcdQuorumLost"?');
    }
    const both = await submit({ ...spec, acknowledge: ["EtcdQuorumLost"] }, "?acknowledge=RemovesFirstControlPlane");
    expect([both.status, both.body.spec.acknowledge]).toEqual([202, ["EtcdQuorumLost", "RemovesFirstControlPlane"]]);
    expect(both.headers.get("warning")).toContain("EtcdQuorumLost (acknowledged)");
  });

  test("a kubean manifest needs no edit, and applies again without the flag", async () => {
    await site.rig.cluster("flag", { inventory: inventoryOf(), paused: true });
    const input = `apiVersion: kubean.io/v1alpha1
kind: ClusterOperation
metadata: {name: shrink}
spec:
  cluster: flag
  actionType: playbook
  action: remove-node.yml
  extraArgs: -e node=cp2,cp3 -e reset_nodes=false
`;
    const cli = (...words: string[]) => site.rig.service.cli([...words, "-f", "-"], { input });
    const [planned, refused] = await Promise.all([cli("plan"), cli("apply")]);
    expect([planned.code, refused.code]).toEqual([1, 1]);
    expect(planned.stdout).toMatch(/shrink blocked[\s\S]*before: cp1, cp2, cp3\. After: cp1\./);
    expect(refused.stderr).toMatch(/<stdin>:8: .*add --acknowledge EtcdQuorumLost\./);
    expect(await cli("apply", "--acknowledge", "EtcdQuorumLost")).toMatchObject({ code: 0 });
    expect((await site.rig.call("POST", "/apply", { body: input })).body.items).toMatchObject([
      { outcome: "unchanged" },
    ]);
  });

  test("a retry with current inputs is checked again", async () => {
    const inventory = inventoryOf();
    await site.rig.cluster("again", { inventory, paused: true });
    await site.rig.submit("again", { cluster: "again", ...remove("-e node=node2") });
    await site.rig.cancel("again");
    await site.rig.patch("/clusters/again", { spec: { inventory: inventory.replaceAll("node2", "node3") } });
    const refused = await site.rig.call("POST", "/operations/again/retry", { body: { inputs: "current" } });
    expect(refused.body.errors).toMatchObject([{ code: "NodeUnknown" }]);
    await site.rig.retry("again", { inputs: "current", acknowledge: ["NodeUnknown"] });
  });

  test("the manual explains every code", () => {
    const manual = pageOf("docs/guard-rails.md") + pageOf("docs/changes.md");
    expect(FINDING_CODES.filter((code) => !manual.includes(`| \`${code}\``))).toEqual([]);
  });
});

describe("an inventory", () => {
  let count = 0;
  const findingsOf = async (spec: object, action: object = playbook("ping.yml")) => {
    const cluster = `inventory-${++count}`;
    await site.rig.cluster(cluster, spec);
    const found = await findings({ cluster, ...action });
    await site.rig.call("DELETE", `/clusters/${cluster}`);
    return found;
  };
  const yaml = (variables: string) => `all:\n  hosts:\n    a:\n      ${variables}\n`;

  test.each<[string, ...RegExp[]]>([
    ["a ansible_host=127.1.0.1\nb ansible_host=127.1.0.1", /^danger DuplicateAddress: .*a, b .*127\.1\.0\.1:22\./],
    ["a:2222 ansible_host=Box.test.\nb ansible_host=box.test ansible_port='\"2222\"'", /^danger Dup.*box\.test:2222/],
    ["a ansible_host=::1\nb ansible_host=0:0::1", /^danger DuplicateAddress/],
    ["node[1:3] ansible_host=127.1.0.1", /^danger DuplicateAddress: The hosts node1, node2, node3 /],
    ["a ansible_host=127.1.0.1\nb ansible_host=127.1.0.1 ansible_port=2222"],
    ["node[1:3] ansible_host=127.0.0.1 ansible_connection=local"],
    ["node[1:3] ansible_host='{{ ip }}'"],
    ["a ansible_host=box ansible_ssh_common_args='-J east'\nb ansible_host=box ansible_ssh_common_args='-J west'"],
    ["a ansible_host=box\nbastion ansible_host=box"],
    [yaml("ansible_password: 012345"), /^danger UnquotedValue: Line 4 of hosts\.yml: ansible_password \D*Quote it\.$/],
    [yaml("ansible_become_pass: 1_000 # sudo"), /^danger UnquotedValue/],
    [yaml("{ansible_password: no, ip: 127.1.0.1}"), /^danger UnquotedValue: .*boolean/],
    [yaml("kube_version: 1.30"), /^danger UnquotedValue: .*the number 1\.3\. Quote it: "1\.30"/],
    [yaml('ansible_password: "012345"')],
    [yaml("ansible_password: 123456")],
    [yaml("{kube_version: 1.30.2, mode: 0644} # kube_version: 1.30")],
    ["a ansible_password=012345"],
    ['a kube_version="1.30"', /^danger UnquotedValue: Line 1 of hosts\.ini: .*both kinds of quotes/],
    [`a kube_version='"1.30"'\n[all:vars]\netcd_version="3.10"`],
  ])("%j", async (inventory, ...expected) => {
    expect(await findingsOf({ inventory })).toEqual(matching(...expected));
  });

  test("two hosts on one address block an ssh action, and not the check that would show why", async () => {
    const spec = { inventory: "node[1:2] ansible_host=127.1.0.1 ansible_user=ops ansible_password=unused" };
    const ssh = { actionType: "ssh", action: "true", ssh: { hosts: "all" } };
    expect(await findingsOf(spec, ssh)).toEqual(matching(/^danger DuplicateAddress/));
    expect(await findingsOf(spec, { actionType: "hostCheck" })).toEqual(matching(/^warning DuplicateAddress/));
  });

  test("its files of variables are read too, and a script is only warned", async () => {
    const spec = { inventory: "a", inventoryFiles: { "group_vars/all.yml": "\r\nkube_version: 1.30\r\n" } };
    expect(await findingsOf(spec)).toEqual(matching(/^danger UnquotedValue: Line 2 of group_vars\/all\.yml/));
    expect(await findingsOf(spec, shell("true"))).toEqual(matching(/^warning UnquotedValue/));
  });

  test.each(["kube_version: 1.30", "ansible_password: 012345"])("a manifest's own %s is refused", async (line) => {
    const body = `metadata: {name: quoted}\nspec:\n  vars:\n    ${line}\n`;
    const answer = await site.rig.call("POST", "/clusters", { body });
    expect(answer.body.errors).toMatchObject([{ line: 4, message: expect.stringContaining("Quote it") }]);
    expect(answer.text).not.toMatch(/12345|5349/);
  });

  test.each([
    ["[a:children]\nb\n[b:children]\na", /line 4 .*cycle: "a" > "b" > "a"/],
    ["a ansible_host=127.1.0.1\nb ansible_host=<IP1>", /line 2 .*<IP1> is a placeholder/],
  ])("%j cannot be stored at all", async (inventory, message) => {
    const { body } = await site.rig.call("POST", "/clusters", {
      body: { metadata: { name: "x" }, spec: { inventory } },
    });
    expect(body).toMatchObject({ status: 422, detail: expect.stringMatching(message) });
  });
});

describe("hosts that two clusters share", () => {
  const one = (address: string) => `a ansible_host=${address}\nb ansible_host=${address} ansible_port=2`;

  test("are a danger to Kubespray's playbooks, until an edit or a deletion ends it", async () => {
    await site.rig.cluster("east", { inventory: one("127.2.0.1") });
    await site.rig.cluster("west", { inventory: "w ansible_host=127.2.0.1\nown ansible_host=127.2.0.9" });
    const reset = { cluster: "west", ...playbook("reset.yml") };
    expect(await findings(reset)).toEqual(matching(/^danger SharedHosts: Cluster "east" .* of w\./));
    expect(await findings({ cluster: "west", ...playbook("ping.yml") })).toEqual(matching(/^warning SharedHosts/));
    expect(await findings({ ...reset, extraArgs: "-l own" })).toEqual([]);
    await site.rig.patch("/clusters/east", { spec: { inventory: one("127.2.0.2") } });
    expect(await findings(reset)).toEqual([]);
    await site.rig.patch("/clusters/east", { spec: { inventory: one("127.2.0.9") } });
    expect(await findings(reset)).toEqual(matching(/of own\./));
    await site.rig.call("DELETE", "/clusters/east");
    expect(await findings(reset)).toEqual([]);
  });

  test("are only a warning where all that they share is a short name", async () => {
    for (const name of ["short-1", "short-2"]) await site.rig.cluster(name, { inventory: "master" });
    expect(await findings({ cluster: "short-1", ...playbook("reset.yml") })).toEqual(matching(/^warning SharedHosts/));
  });

  test("are found within one apply and after a ConfigMap's edit, and another namespace's names stay its own", async () => {
    const hosts = (address: string) => ({
      kind: "ConfigMap",
      metadata: { name: "hosts", namespace: "other" },
      data: { "hosts.yml": one(address) },
    });
    const definitions = (address: string) => [
      { kind: "Cluster", metadata: { name: "hidden", namespace: "other" }, spec: { hostsConfRef: { name: "hosts" } } },
      { kind: "Cluster", metadata: { name: "north" }, spec: { inventory: one("127.3.0.1") } },
      hosts(address),
    ];
    const spec = { cluster: "north", ...playbook("reset.yml") };
    const refused = await site.rig.call("POST", "/apply", { body: [...definitions("127.3.0.1"), { spec }] });
    expect(refused.body.errors).toMatchObject([{ code: "SharedHosts" }]);
    expect(refused.text).not.toMatch(/hidden|other\//);
    await site.rig.apply(...definitions("127.3.0.2"));
    expect(await findings(spec)).toEqual([]);
    await site.rig.apply(hosts("127.3.0.1"));
    expect(await findings(spec)).toEqual(matching(/^danger SharedHosts: A cluster of another namespace .* a, b\./));
  });
});

describe("operations that are still in the lane", () => {
  test("an upgrade may count on an earlier one only if it depends on it", async () => {
    await site.rig.cluster("queue", { inventory: inventoryOf(), vars: { kube_version: "1.32.0" }, paused: true });
    const named = (name: string, spec: object) => ({ metadata: { name }, spec: { cluster: "queue", ...spec } });
    await site.rig.apply(
      named("to-33", upgrade("1.33.0")),
      named("look", shell(":")),
      named("to-34", upgrade("1.34.0")),
    );
    const next = { cluster: "queue", ...upgrade("1.35.0") };
    expect(await findings({ ...next, after: ["to-34"] })).toEqual([]);
    expect(await findings(next)).toEqual(matching(/^danger VersionSkipped: .*1\.32\.0/));
    await site.rig.cancel("to-34");
    expect(await findings({ ...next, after: ["look"] })).toEqual(matching(/1\.33\.0, as of "to-33"/));
  });

  test("a queued removal counts towards etcd's quorum", async () => {
    await site.rig.cluster("twice", { inventory: inventoryOf(), paused: true });
    await site.rig.submit("drop-cp3", { cluster: "twice", ...remove("-e node=cp3") });
    const { body } = await submit({ cluster: "twice", ...remove("-e node=cp2") });
    expect(body.detail).toMatch(/before: cp1, cp2\. After: cp1\./);
  });
});

describe.skipIf(!hasAnsible).concurrent("what has been installed (needs Ansible)", () => {
  const passes = async (name: string, spec: object) =>
    expect(await site.rig.run(name, spec), await site.rig.log(name)).toMatchObject({ phase: "Succeeded" });

  test("an edit of the first control plane is refused until it is acknowledged and installed", async () => {
    const cluster = "order";
    const inventory = (planes?: string, etcd?: string) => without(inventoryOf({ planes, etcd, subnet: 200 }), "node2");
    const edit = (planes: string, etcd?: string) =>
      site.rig.patch("/clusters/order", { spec: { inventory: inventory(planes, etcd) } });
    const install = { cluster, ...playbook("cluster.yml") };
    await site.rig.cluster(cluster, { inventory: inventory() });
    await passes("order-install", install);
    await edit("cp1 cp2 cp3 cp4", "cp1 cp2 cp3");
    expect(await findings(install)).toEqual([]);
    expect(await findings({ cluster, ...playbook("scale.yml") })).toEqual(matching(/^danger ScaleAddsControlPlane/));
    await edit("cp1");
    expect(await findings(install)).toEqual(matching(/^danger EtcdQuorumLost/));

    await edit("cp2 cp3 cp1");
    await passes("order-script", { cluster, ...shell("true") });
    const changed = /^danger FirstControlPlaneChanged: .* is cp1, as of "order-install", .* cp2\. Put cp1 first again/;
    expect(await findings(install)).toEqual(matching(changed));
    expect(await findings({ cluster, ...remove("-e node=node1") })).toEqual(matching(changed));
    await passes("order-change", { ...install, acknowledge: ["FirstControlPlaneChanged"] });
    expect(await findings({ cluster, ...remove("-e node=cp1") })).toEqual(matching(/^warning EtcdMembersChange/));
  });

  test("the version follows the playbooks that passed, and a reset forgets it", async () => {
    const cluster = "versions";
    const setVersion = (kube_version: string) =>
      site.rig.patch("/clusters/versions", { spec: { vars: { kube_version } } });
    await site.rig.cluster(cluster, { inventory: twoHosts(), vars: { kube_version: "1.32.0" } });
    const hookFails = await site.rig.run("v-32", { cluster, ...playbook("cluster.yml"), postHook: [shell("false")] });
    expect(hookFails.reason).toBe("PostHookFailed");
    await setVersion("1.33.0");
    expect((await site.rig.run("v-33", { cluster, ...playbook("upgrade-cluster.yml", "-e broken=1") })).phase).toBe(
      "Failed",
    );
    await setVersion("1.34.0");
    for (const name of ["upgrade-cluster.yml", "cluster.yml"]) {
      expect(await findings({ cluster, ...playbook(name) })).toEqual(
        matching(/^danger VersionSkipped: .*"v-32".*1\.33 first/),
      );
    }
    await passes("v-reset", { cluster, ...playbook("reset.yml") });
    expect(await findings({ cluster, ...playbook("cluster.yml") })).toEqual([]);
  });
});

describe("since the last success", () => {
  test("a cluster that was installed elsewhere is held to its definition at its first success", async () => {
    await site.rig.cluster("adopted", { inventory: inventoryOf(), vars: { kube_version: "1.32.0" } });
    const spec = { cluster: "adopted", ...playbook("upgrade-cluster.yml") };
    expect(await findings(spec)).toEqual(matching(/^warning VersionUnknown/));
    await site.rig.run("adopt", { cluster: "adopted", ...shell("true") });
    await site.rig.patch("/clusters/adopted", { spec: { vars: { kube_version: "1.34.0" } } });
    expect(await findings(spec)).toEqual(matching(/^danger VersionSkipped: .*when "adopt" ran/));
    expect(await findings({ ...spec, action: "cluster.yml" })).toEqual(matching(/^warning VersionSkipped/));
  });

  test("the diff holds no secret, outlives the operation, and goes with the cluster", async () => {
    const keysNow = async () =>
      [...(await site.rig.dump()).keys()].filter((key) => /:text:|host-users|differ$/.test(key));
    const before = await keysNow();
    const inventory = (password: string, more = "") => `a ansible_host=127.4.0.1 ansible_password=${password}\n${more}`;
    await site.rig.cluster("differ", {
      inventory: inventory("first-secret"),
      inventoryFiles: { "host_vars/a.yml": "api_token: old-secret\n" },
      vars: { ntp: true },
    });
    await site.rig.run("differ-1", { cluster: "differ", ...shell("true") });
    const spec = { cluster: "differ", ...shell("true") };
    expect((await plan(spec)).diff).toEqual([]);
    await site.rig.call("DELETE", "/operations/differ-1");
    await site.rig.patch("/clusters/differ", {
      spec: {
        inventory: inventory("second-secret", "b ansible_host=127.4.0.2\n"),
        inventoryFiles: { "host_vars/a.yml": "api_token: new-secret\n" },
        vars: { ntp: false },
      },
    });
    const planned = await plan({ ...spec, vars: { registry: { password: "third-secret" } } });
    expect(planned.diff.toSorted((a, b) => (a.file < b.file ? -1 : 1))).toEqual([
      { file: "group_vars.yml", patch: "@@ -1,1 +1,1 @@\n-ntp: true\n+ntp: false\n" },
      { file: "host_vars/a.yml", patch: "", note: "Only secrets changed." },
      { file: "hosts.ini", patch: `@@ -1,1 +1,2 @@\n ${inventory("********")}+b ansible_host=127.4.0.2\n` },
      { file: "vars.json", patch: expect.stringContaining('+registry: {"password":"********"}') },
    ]);
    expect(JSON.stringify(planned)).not.toContain("-secret");
    const { stdout } = await site.rig.service.cli(["plan", "-c", "differ", "--shell", "true"]);
    expect(stdout).toMatch(/hosts\.ini:\n[\s\S]*\+b ansible_host/);
    await site.rig.call("DELETE", "/clusters/differ");
    await expect.poll(async () => (await keysNow()).filter((key) => !before.includes(key))).toEqual([]);
  });
});

test.skipIf(!hasAnsible)("a playbook that is Kubespray's only in name causes no login of ours", async () => {
  let logins = 0;
  const host = createServer((socket) => {
    logins++;
    socket.destroy();
  });
  await once(host.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void host.close());
  const address = `ansible_host=127.0.0.1 ansible_port=${(host.address() as AddressInfo).port}`;
  const inventory = `[kube_control_plane]\nonly ${address}\n[etcd]\nonly\n[kube_node]\nonly\n`;
  await site.rig.cluster("in-name", { inventory });
  const status = await site.rig.run("in-name", { cluster: "in-name", ...playbook("cluster.yml") });
  expect([status.phase, logins]).toEqual(["Succeeded", 0]);
});
