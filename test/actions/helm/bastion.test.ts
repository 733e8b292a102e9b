import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { parse, stringify } from "yaml";
import { connectTo } from "../../../src/clusters/kubeconfig/client.ts";
import { parseKubeconfig } from "../../../src/clusters/kubeconfig/read.ts";
import { type Bastion, tunnelTo } from "../../../src/clusters/kubeconfig/tunnel.ts";
import { openRelay } from "../../../src/platform/http/relay.ts";
import { Connector } from "../../../src/platform/http/route.ts";
import { eventually } from "../../support/beacon.ts";
import { type GitServer, startGitServer } from "../../support/git.ts";
import { freePort } from "../../support/http.ts";
import { hasGit } from "../../support/needs.ts";
import { shell } from "../../support/rig.ts";
import { type SshMachine, startSshMachine } from "../../support/ssh-machine.ts";
import { hasTestbed, testbedEnv } from "../../support/testbed.ts";
import { loadToolsImage } from "../../support/tools-image.ts";
import { type Site, startSite } from "./site.ts";

const PORTS = { open: 2201, forbidding: 2202, counted: 2203, closed: 2299 };
const ALLOWED = { allowedAddresses: ["private", "loopback"] };

describe.skipIf(!hasTestbed)("an API behind a bastion", () => {
  let site: Site;
  let machine: SshMachine;
  /** Its server is on the bastion's own loopback, so nothing else leads there. */
  let hidden: string;
  let hiddenPort: number;

  const bastionAt = (port: number) =>
    `bastion ansible_host=${machine.address} ansible_port=${port}\n[kube_control_plane]\ncp ansible_host=127.0.0.2`;
  const add = (name: string, config: "hidden" | "edge", inventory: string, more = {}) =>
    site.cluster(name, { inventory, kubeconfRef: { name: config }, sshAuthRef: { name: "key" }, ...more });
  const probed = (name: string) =>
    eventually(async () => {
      const { status } = (await site.call("GET", `/clusters/${name}`)).body;
      expect(status.probe).toBeDefined();
      return status;
    });
  const hop = (port: number, address = machine.address) => ({ address, port, user: "root" });
  const through = (jumps: ReturnType<typeof hop>[], mayGoDirect = false): Bastion => ({
    route: { mayGoDirect, login: { name: "cp", ...hop(22), jumps } },
    credentials: async () => ({ pins: new Map(), onFirstContact() {}, keyPath: testbedEnv.TESTBED_SSH_KEY }),
  });
  const version = async (config: string, bastion: Bastion, settings = ALLOWED) => {
    const api = connectTo(parseKubeconfig(config), settings, bastion);
    return api.request({ path: "/version" }).finally(() => api.close());
  };
  /** Established connections to a port of the machine. */
  const connections = async (port: number) => {
    const rows = (await machine.run("cat /proc/net/tcp")).split("\n").map((row) => row.trim().split(/\s+/));
    return rows.filter(([, local = "", , state]) => state === "01" && Number(`0x${local.slice(-4)}`) === port).length;
  };

  beforeAll(async () => {
    const config = parse(readFileSync(testbedEnv.KUBECONFIG, "utf8"));
    const [{ cluster }] = config.clusters;
    hiddenPort = await freePort();
    [site, machine] = await Promise.all([
      loadToolsImage().then((image) => startSite("kubernetes", ["--tools-image", image, "--probe-seconds", "300"])),
      startSshMachine(`sshd bastion -p ${PORTS.open} -p ${PORTS.counted} -o AddressFamily=inet
sshd bastion -p ${PORTS.forbidding} -o AllowTcpForwarding=no
key own; cat /keys/own.pub >>/root/.ssh/authorized_keys
ssh -fN -i /keys/own -p ${PORTS.open} -o StrictHostKeyChecking=no -o ExitOnForwardFailure=yes \
  -L 127.0.0.1:${hiddenPort}:${new URL(cluster.server).host} 127.0.0.1 </dev/null >/dev/null 2>&1`),
    ]);
    Object.assign(cluster, { server: `https://127.0.0.1:${hiddenPort}`, "tls-server-name": "kubernetes.default.svc" });
    hidden = stringify(config);
    const key = readFileSync(testbedEnv.TESTBED_SSH_KEY, "utf8");
    await site.apply(
      { kind: "Secret", metadata: { name: "hidden" }, stringData: { config: hidden } },
      { kind: "Secret", metadata: { name: "key" }, stringData: { "ssh-privatekey": key } },
    );
    await add("far", "hidden", bastionAt(PORTS.open));
  });
  afterAll(() => Promise.all([site.stop(), machine.stop()]));

  test("a probe sees its version, nodes and certificate, and pins the bastion's key", async () => {
    const status = await probed("far");
    expect(status, status.probe.message).toMatchObject({ reachable: true, version: expect.stringMatching(/^v1\./) });
    expect(status.nodes.total).toBeGreaterThan(0);
    expect(status.probe.certificates.server).toBeDefined();
    const [, key] = (await machine.run("cat /keys/bastion.pub")).split(" ");
    await eventually(async () => expect((await site.call("GET", "/clusters/far/hosts")).text).toContain(key));
  });

  test("a release is planned, installed from a pod after a node check, and read back", async () => {
    const spec = { ...site.spec("install", "web", site.chart, "far"), preHook: [{ actionType: "nodeCheck" }] };
    const planned = await site.call("POST", "/operations?dryRun=true", { body: { metadata: { name: "web" }, spec } });
    expect(planned.text).toContain("Deployment");
    expect(planned.text).not.toMatch(/not compared|could not render|unreachable/);
    expect(await site.run("web", spec), await site.log("web")).toMatchObject({ phase: "Succeeded" });
    const release = await site.service.client.clusters.release("far", { namespace: site.target, name: "web" });
    expect(release).toMatchObject({ status: "deployed", hasDrifted: false });
  });

  describe.skipIf(!hasGit)("with inventories from Git", () => {
    let git: GitServer;
    const rollOut = async (name: string, spec: object) => {
      const { rollouts } = site.service.client;
      await rollouts.create({ metadata: { name }, spec: { waves: ["100%"], ...spec } } as never);
      const { status } = await rollouts.wait(name);
      const operations = status.clusters.map(({ operation = "" }) => operation);
      const logs = await Promise.all(operations.map((operation) => site.log(operation, "?follow=true")));
      return { ...status, log: logs.join(), ended: await Promise.all(operations.map(site.status)) };
    };

    beforeAll(async () => {
      git = await startGitServer();
      const repository = await git.repository("fleet");
      const cp = `[kube_control_plane]\ncp ansible_host=127.0.0.1 ansible_port=${PORTS.open} ansible_user=root\n`;
      await repository.push({
        "named/hosts.ini": `bastion\n${cp}`,
        "named/host_vars/bastion.yml": `{ansible_host: ${machine.address}, ansible_port: ${PORTS.open}, ansible_user: root}`,
        "jumped/hosts.ini": cp,
        "jumped/group_vars/all.yml": `ansible_ssh_common_args: -J root@${machine.address}:${PORTS.open}`,
      });
      await machine.run(`mkdir /root/.kube; cat >/root/.kube/config <<'END'\n${hidden}END`);
      const clusters = ["named", "jumped"].map((path) => ({
        kind: "Cluster",
        metadata: { name: path, labels: { from: "git", path } },
        spec: { inventoryGit: { url: repository.url, path }, sshAuthRef: { name: "key" } },
      }));
      await site.apply(...clusters);
    });
    afterAll(() => git.stop());

    test("a roll-out keeps each kubeconfig with no caveat, and its gate sees the nodes", async () => {
      const operation = { actionType: "playbook", action: "kubeconfig.yml" };
      const { phase, ended, log } = await rollOut("keep", {
        clusterSelector: "from=git",
        operation,
        gate: "nodesReady",
      });
      expect([phase, ...ended.map(({ message, reason }) => reason && message)], log).toEqual([
        "Succeeded",
        undefined,
        undefined,
      ]);
      for (const name of ["named", "jumped"]) expect(await probed(name)).toMatchObject({ reachable: true });
    });

    test("a user's gate reaches the API too, after a command on the host", async () => {
      const operation = { actionType: "ssh", action: "echo said-$((6 * 7))", ssh: { hosts: "cp" } };
      const { cluster: _, ...gate } = site.spec("install", "canary", { ...site.chart, values: { replicas: 0 } });
      const { phase, log } = await rollOut("gated", { clusterSelector: "path=named", operation, gate });
      expect([phase, log]).toEqual(["Succeeded", expect.stringContaining("said-42")]);
      expect(await site.statuses("canary")).toEqual(["deployed"]);
    });

    test("a bastion that stops forwarding fails the gate, and halts the roll-out", async () => {
      const spec = {
        inventory: bastionAt(PORTS.forbidding),
        kubeconfRef: { name: "hidden" },
        sshAuthRef: { name: "key" },
      };
      await site.apply({ kind: "Cluster", metadata: { name: "shut", labels: { path: "shut" } }, spec });
      const gate = { actionType: "nodeCheck", nodeCheck: { timeoutSeconds: 0 } };
      const { phase, ended } = await rollOut("shut", { clusterSelector: "path=shut", operation: shell("true"), gate });
      const message = expect.stringContaining("Through the bastion: The jump host cannot connect");
      expect({ phase, ended }).toMatchObject({ phase: "Halted", ended: [{ reason: "PostHookFailed", message }] });
    });
  });

  test("each inventory and apiRoute takes its way, and an error names the hop", async () => {
    const behind = (option: string) => `cp ansible_host=127.0.0.2 ansible_ssh_common_args="${option}"`;
    const chain = behind(`-J root@${machine.address}:${PORTS.open},root@127.0.0.1:${PORTS.open}`);
    const command = behind(`-o ProxyCommand='ssh -W %h:%p -i /no/key -p ${PORTS.open} ${machine.address}'`);
    const other = execFileSync("ssh-keygen", ["-yf", testbedEnv.TESTBED_SSH_KEY], { encoding: "utf8" });
    const repinned = { knownHosts: `[${machine.address}]:${PORTS.open} ${other}` };
    const [open, forbidding, closed] = [bastionAt(PORTS.open), bastionAt(PORTS.forbidding), bastionAt(PORTS.closed)];
    const only = { apiRoute: "bastion" };
    const cases: [string, "hidden" | "edge", string, object, RegExp?][] = [
      ["chain", "hidden", chain, {}],
      ["command", "hidden", command, only],
      ["forbidding", "edge", forbidding, {}],
      ["down", "edge", closed, {}],
      ["keyless", "edge", open, { sshAuthRef: { name: "absent" } }],
      ["insisting", "edge", forbidding, only, /bastion: The jump host cannot connect to \S+ on port \d+: [^:]+$/],
      ["direct", "hidden", open, { apiRoute: "direct" }, /version: connect ECONNREFUSED/],
      ["neither", "hidden", closed, {}, /At the jump host .*:2299: .*nothing listens.* Directly: .*ECONNREFUSED/],
      ["changed", "hidden", open, repinned, /At the jump host .* but is pinned to .* Directly: /],
      ["none", "edge", "cp ansible_host=127.0.0.2", only, /The inventory names none/],
    ];
    for (const [name, config, inventory, more] of cases) await add(name, config, inventory, more);
    for (const [name, , , , failure] of cases) {
      const { reachable, probe } = await probed(name);
      const message = failure && expect.stringMatching(failure);
      expect({ name, reachable, message: probe.message }).toEqual({ name, reachable: !failure, message });
    }
  });

  test("the server's name is verified through the tunnel", async () => {
    const misnamed = hidden.replace("kubernetes.default.svc", "other.example");
    await expect(version(misnamed, through([hop(PORTS.open)]))).rejects.toThrow(/does not match certificate/);
  });

  test.each([
    ["its address", () => hop(PORTS.open)],
    ["what its name resolves to", () => hop(PORTS.closed, "localhost")],
  ])("the allow-list judges a bastion by %s", async (_name, jump) => {
    const asked = version(hidden, through([jump()]), { allowedAddresses: ["https://loopback", "ssh://public"] });
    await expect(asked).rejects.toThrow(/Through the bastion: .*This ssh address on .* is not in/);
  });

  test("a bastion that never answers does not hide an API that does", async () => {
    const silent = createServer((socket) => socket.on("error", () => undefined).resume());
    onTestFinished(() => void silent.close());
    await once(silent.listen(0, "127.0.0.1"), "listening");
    const bastion = through([hop((silent.address() as AddressInfo).port, "127.0.0.1")], true);
    expect(await version(site.admin, bastion)).toHaveProperty("gitVersion");
  });

  test("hosts behind a proxy have their API behind it too", async () => {
    const proxy = await openRelay(new Connector(new URL(parseKubeconfig(site.admin).cluster.server), {}));
    onTestFinished(() => proxy.close());
    const { host, username, password } = new URL(proxy.url);
    const command = `ncat --proxy ${host} --proxy-auth ${username}:${password} %h %p`;
    await add("proxied", "hidden", `cp ansible_host=127.0.0.2 ansible_ssh_common_args="-o ProxyCommand='${command}'"`);
    const status = await probed("proxied");
    expect(status, status.probe.message).toMatchObject({ reachable: true });
  });

  test("a kubeconfig's own proxy wins", () => {
    const { cluster, user } = parseKubeconfig(hidden);
    const proxied = { user, cluster: { ...cluster, "proxy-url": "http://127.0.0.1:3128" } };
    expect(tunnelTo(proxied, ALLOWED, through([hop(PORTS.open)]))).toBeUndefined();
  });

  test("a client's requests share one login, and no hop's connection outlasts it", async () => {
    const chain = through([hop(PORTS.counted), hop(PORTS.counted, "127.0.0.1")], true);
    const api = connectTo(parseKubeconfig(hidden), ALLOWED, chain);
    await Promise.all([1, 2, 3, 4].map(() => api.request({ path: "/version" })));
    expect(await connections(PORTS.counted)).toBe(2);
    api.close();
    for (let round = 0; round < 3; round++) await version(hidden, chain);
    await eventually(async () => expect(await connections(PORTS.counted)).toBe(0));
    // Nor has the service left any from the probes and steps above. The one is the machine's own forwarder.
    await eventually(async () => expect(await connections(PORTS.open)).toBe(1));
  });
});
