import { beforeAll, describe, expect, it } from "vitest";
import { hasAnsible } from "../support/needs.ts";
import { type Rig, shell } from "../support/rig.ts";

const INVENTORY = `[planes]
node10 ansible_host=192.0.2.10 ansible_password=hunter2-inline
[workers]
node2:2222 ip=192.0.2.2 ip6=2001:db8::2 ansible_user=ops
node1
[k8s:children]
planes
workers
`;
const FILES = {
  "group_vars/all/all.yml": "# Mine\nansible_user: root\ntier: all\nword: &word hunter2-file\ndb_password: *word\n",
  "host_vars/node1.yml": "ansible_user: admin\r\n",
};

export function hosts(current: () => Rig): void {
  let rig: Rig;
  beforeAll(async () => {
    rig = current();
    await rig.cluster("edge", { inventory: INVENTORY, inventoryFiles: FILES, vars: { tier: "cluster" } });
  });

  const namesAt = async (query: string) =>
    (await rig.call("GET", `/clusters/edge/hosts?${query}`)).body.items.map(({ name }: { name: string }) => name);

  describe("an inventory's files", () => {
    it("read back masked, and keep their secrets when that is written back", async () => {
      const { text, body } = await rig.call("GET", "/clusters/edge");
      expect(text).not.toContain("hunter2");
      expect((await rig.call("PUT", "/clusters/edge", { body })).headers.get("clusterops-outcome")).toBe("unchanged");
    });

    it.skipIf(!hasAnsible)(
      "land where Ansible finds them, stay out of the log, and count as the inventory",
      async () => {
        await rig.cluster("landing", { inventory: INVENTORY, inventoryFiles: FILES });
        const action =
          'head -1 $CONF_DIR/group_vars/all/all.yml; ansible-inventory -i "$CONF_DIR/hosts.ini" --host node1';
        const before = await rig.run("land", shell(action, { cluster: "landing" }));
        expect(await rig.output("land")).toMatch(/^# Mine\n.*"ansible_user": "admin".*"word": "\*{8}"/s);
        await rig.patch("/clusters/landing", { spec: { inventoryFiles: { "host_vars/node1.yml": null } } });
        expect(await rig.status("land")).toMatchObject({ hasModified: true, changes: ["inventory"] });
        const { body } = await rig.call("POST", "/operations?dryRun=true", {
          body: { spec: shell(action, { cluster: "landing" }) },
        });
        expect(body.digest).not.toBe(before.digest);
        expect([...(await rig.dump()).values()].join()).not.toContain("hunter2");
      },
    );

    it.each([
      [{ "group_vars/../x.yml": "" }, "must be a path within"],
      [{ "hosts.yml": "" }, "needs for a file of its own"],
      [{ "group_vars/all": "", "group_vars/all/a.yml": "" }, "both a file and a folder"],
      [{ "host_vars/a.yml": "a: 1\n\tb: 2" }, "line 2 of host_vars/a.yml"],
      [{ "host_vars/a.yml": "\nip: <IP1>" }, "line 2 of host_vars/a.yml: <IP1>"],
    ])("are refused as %j", async (inventoryFiles, words) => {
      const { status, body } = await rig.call("POST", "/clusters", {
        body: { metadata: { name: "bad" }, spec: { inventoryFiles } },
      });
      expect([status, body.detail]).toEqual([422, expect.stringContaining(words)]);
    });
  });

  describe("a cluster's hosts", () => {
    it("come in order, with columns, nested groups and no secret", async () => {
      const { items, totalItems } = await rig.service.client.clusters.hosts("edge");
      expect(JSON.stringify(items)).not.toContain("hunter2");
      expect(totalItems).toBe(3);
      expect(items).toMatchObject([
        { name: "node10", address: "192.0.2.10", port: 22, user: "root", ipv4: "192.0.2.10" },
        { name: "node2", address: "node2", port: 2222, user: "ops", ipv4: "192.0.2.2", ipv6: "2001:db8::2" },
        { name: "node1", user: "admin", variables: { tier: "cluster", db_password: "********" } },
      ]);
      expect(items[2]?.groups).toEqual([
        { name: "workers", index: 1 },
        { name: "k8s", index: 2 },
      ]);
    });

    it.each([
      ["fieldSelector=group=workers,port!=2222", ["node1"]],
      ["fieldSelector=group notin (planes),ipv6", ["node2"]],
      ["name=node1", ["node10", "node1"]],
      ["sortBy=name&ascending=true", ["node1", "node2", "node10"]],
      ["sortBy=name", ["node10", "node2", "node1"]],
      ["limit=2&page=2", ["node1"]],
    ])("are selected by %s", async (query, names) => {
      expect(await namesAt(query)).toEqual(names);
    });

    it("refuses an unknown field or cluster", async () => {
      expect((await rig.call("GET", "/clusters/edge/hosts?fieldSelector=usr=a")).text).toContain("Did you mean");
      expect((await rig.call("GET", "/clusters/none/hosts")).status).toBe(404);
    });

    it("follow kubean's references", async () => {
      await rig.cluster("kubean", { hostsConfRef: { name: "hosts" } });
      expect((await rig.call("GET", "/clusters/kubean/hosts")).body.detail).toContain("There is no ConfigMap");
      await rig.configMap("hosts", { "hosts.yml": "all:\n  hosts:\n    a: {ansible_password: hunter2}" });
      expect(await rig.service.client.clusters.allHosts("kubean")).toMatchObject([
        { name: "a", variables: { ansible_password: "********" } },
      ]);
    });

    it("are a table on the command line", async () => {
      const { stdout } = await rig.service.cli(["get", "hosts", "-c", "edge", "--field-selector", "group=planes"]);
      expect(stdout).toMatch(
        /^NAME +ADDRESS.*\nnode10 +192.0.2.10 +22 +root +192.0.2.10 +- +Unchecked +- +- +planes,k8s +- +-\n$/,
      );
    });
  });

  describe("patching an inventory", () => {
    const patch = (path: string, body: object) =>
      rig.call("PATCH", path, {
        body,
        headers: { "content-type": `application/${Array.isArray(body) ? "json" : "merge"}-patch+json` },
      });

    it("changes the cluster's text, and keeps its password and its labels", async () => {
      const spec = { inventory: INVENTORY, inventoryFiles: FILES };
      await rig.apply({ kind: "Cluster", metadata: { name: "patched", labels: { tier: "edge" } }, spec });
      const path = "/clusters/patched/inventory";
      const { body: before, text } = await rig.call("GET", path);
      expect(before.hosts.node10).toEqual({ ansible_host: "192.0.2.10", ansible_password: "********" });
      expect(text).not.toContain("hunter2");

      const change = { resourceVersion: before.resourceVersion, hosts: { node10: { ansible_port: 23 }, node2: null } };
      expect((await patch(`${path}?dryRun=true`, change)).body.groups.workers.hosts).toEqual(["node1"]);
      expect((await rig.call("GET", path)).body).toEqual(before);
      const { body: after, headers } = await patch(path, change);
      expect([headers.get("clusterops-outcome"), headers.get("warning")]).toEqual(["configured", null]);
      expect((await rig.call("GET", path)).body).toEqual(after);
      expect((await patch(path, change)).body.code).toBe("StaleResourceVersion");
      expect((await patch(path, after)).headers.get("clusterops-outcome")).toBe("unchanged");

      const inventory = INVENTORY.replace("inline", "inline ansible_port=23").replace(/node2.*\n/, "");
      const { items } = await rig.apply({
        kind: "Cluster",
        metadata: { name: "patched", labels: { tier: "edge" } },
        spec: { ...spec, inventory },
      });
      expect(items[0].outcome).toBe("unchanged");
    });

    it("changes kubean's ConfigMap, and loses none of several patches at once", async () => {
      await rig.configMap("shared-hosts", { "hosts.yml": "# Mine\nwork:\n  hosts:\n    w0:\n", other: "kept" });
      await rig.cluster("referring", { hostsConfRef: { name: "shared-hosts" } });
      const added = ["w1", "w2", "w3", "w4"];
      const adding = (name: string) => [
        { op: "add", path: `/hosts/${name}`, value: {} },
        { op: "add", path: "/groups/work/hosts/-", value: name },
      ];
      await Promise.all(added.map((name) => patch("/clusters/referring/inventory", adding(name))));
      const { data } = (await rig.call("GET", "/configmaps/shared-hosts")).body;
      expect(data).toEqual({
        "hosts.yml": expect.stringMatching(/^# Mine\nwork:\n {2}hosts:\n {4}w0:\n/),
        other: "kept",
      });
      expect(data["hosts.yml"].match(/w[1-4]/g).toSorted()).toEqual(added);
    });

    it("warns on the command line when host_vars/ beats the new value", async () => {
      await rig.cluster("shadowed", { inventory: INVENTORY, inventoryFiles: FILES });
      const words = ["patch", "inventory", "shadowed", "-p", "{hosts: {node1: {ansible_user: me}}}"];
      expect(await rig.service.cli(words)).toEqual({
        code: 0,
        stdout: "cluster/shadowed configured\n",
        stderr: expect.stringContaining("ansible_user of node1 has no effect"),
      });
      expect((await rig.service.cli(["get", "inventory", "shadowed"])).stdout).toContain(
        "node1:\n    ansible_user: me\n",
      );
    });
  });
}
