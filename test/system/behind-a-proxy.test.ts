import { once } from "node:events";
import { readFileSync } from "node:fs";
import { type AddressInfo, connect, createServer } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { parse, stringify } from "yaml";
import { startRegistries } from "../actions/helm/registry.ts";
import { LOGIN, startRepository } from "../actions/helm/repository.ts";
import { storeKey } from "../actions/ssh/site.ts";
import { eventually } from "../support/beacon.ts";
import { folderOf } from "../support/folder.ts";
import { startGitServer } from "../support/git.ts";
import { serveHttp } from "../support/http.ts";
import { hasAnsible, hasGit, hasProxies, hasRegistry } from "../support/needs.ts";
import { OUTSIDE, PROXY_LOGIN, startProxies } from "../support/proxies.ts";
import { startRig } from "../support/rig.ts";
import { createNamespace, deleteNamespace, hasTestbed, kubectl, sshHosts, testbedEnv } from "../support/testbed.ts";
import { loadToolsImage } from "../support/tools-image.ts";

/** The lookup lists this attempt's processes while Ansible's shared connection, and so its ProxyCommand, still runs. */
const PLAYBOOK = `- hosts: all
  gather_facts: false
  tasks:
    - raw: echo reached-$((6 * 7))
    - debug: {msg: "{{ lookup('pipe', 'bash ' ~ playbook_dir ~ '/arguments.sh') }}"}
`;
const ARGUMENTS = `for file in $(grep -lsxzF "CLUSTEROPS_PINS=$CLUSTEROPS_PINS" /proc/*/environ); do
  tr '\\0' ' ' <"\${file%/*}/cmdline"; echo
done 2>/dev/null | sed 's/^/process: /'`;

/** The testbed's kubeconfig, with a name for its server that only the proxies can resolve. */
function hiddenApi() {
  const kubeconfig = parse(readFileSync(testbedEnv.KUBECONFIG, "utf8"));
  const [{ cluster }] = kubeconfig.clusters;
  const api = new URL(cluster.server);
  Object.assign(cluster, { server: `https://api.${OUTSIDE}:${api.port}`, "tls-server-name": "kubernetes.default.svc" });
  return { api, config: stringify(kubeconfig) };
}

const outside = (url: string) => url.replace("127.0.0.1", OUTSIDE);

// The service is given only names that the proxies alone can resolve, and certificates of a private authority.
test.skipIf(!hasTestbed || !hasProxies || !hasGit || !hasAnsible)(
  "a playbook from Git, a Helm install and a notification work where the only way out is a proxy",
  async () => {
    const [{ api, config }, [host]] = [hiddenApi(), await sshHosts(1)];
    const proxies = await startProxies({ [`api.${OUTSIDE}`]: api.hostname, [`node.${OUTSIDE}`]: host?.address ?? "" });
    onTestFinished(() => proxies.stop());

    const events: string[] = [];
    const ca = join(folderOf({ ca: proxies.tls.cert }), "ca");
    const env = {
      PATH: testbedEnv.PATH,
      https_proxy: proxies.url("https"),
      no_proxy: "other.test",
      CLUSTEROPS_PROBE_SECONDS: "300",
    };
    const [rig, git, charts, namespace, hook] = await Promise.all([
      startRig("local", ["--ca-file", ca, "--allowed-addresses", "*.test"], env),
      startGitServer(),
      startRepository(["1.0.0"], proxies.tls),
      createNamespace(),
      serveHttp(
        (request, response) => void text(request).then((body) => response.end(String(events.push(body)))),
        proxies.tls,
      ),
    ]);
    const gitOverTls = await serveHttp(git.listener, proxies.tls);
    onTestFinished(async () => {
      for (const server of [charts, hook, gitOverTls]) server.close();
      await Promise.all([rig.stop(), git.stop(), deleteNamespace(namespace)]);
    });
    await (await git.repository("ops")).push({ "site.yml": PLAYBOOK, "arguments.sh": ARGUMENTS });

    const { user, password } = PROXY_LOGIN;
    const command = `ncat --proxy 127.0.0.1:${proxies.ports.socks5} --proxy-type socks5 --proxy-auth ${user}:${password} %h %p`;
    const inventory = `one ansible_host=node.${OUTSIDE} ansible_user=root ansible_ssh_common_args="-o ProxyCommand='${command}'"\n`;
    const webhook = {
      type: "webhook",
      url: outside(hook.url),
      secretRef: { name: "edge" },
      events: ["operation.succeeded"],
    };
    await storeKey(rig, "key");
    await rig.apply(
      {
        kind: "Secret",
        metadata: { name: "edge" },
        stringData: { config, token: "signing-token-0123456789" },
      },
      {
        kind: "Cluster",
        metadata: { name: "edge" },
        spec: { inventory, sshAuthRef: { name: "key" }, kubeconfRef: { name: "edge" } },
      },
      { kind: "Notifier", metadata: { name: "chat" }, spec: webhook },
    );

    const helm = { release: "web", namespace, repository: outside(charts.url), chart: "web", values: { replicas: 0 } };
    const { phase } = await rig.run("set-up", {
      cluster: "edge",
      actionType: "playbook",
      action: "site.yml",
      actionSource: "git",
      git: { url: `${outside(gitOverTls.url)}/ops.git` },
      extraArgs: "-vvv",
      preHook: [
        { actionType: "ssh", action: "echo said-$((6 * 7))", ssh: { hosts: "all", connectTimeoutSeconds: 60 } },
      ],
      postHook: [{ actionType: "helm", action: "install", helm }],
    });
    const log = await rig.log("set-up", "?follow=true");
    expect(phase, log).toBe("Succeeded");
    expect(log).toMatch(/said-42.*reached-42/s);
    const processes = log.match(/process: .*/g)?.join();
    expect(processes).toContain(`ncat --proxy 127.0.0.1:${proxies.ports.socks5} --proxy-type socks5 node.`);
    expect(processes).not.toContain("--proxy-auth");
    expect(
      await kubectl(["-n", namespace, "get", "secrets", "-l", "name=web,status=deployed", "-o", "name"]),
    ).toContain("web.v1");
    await eventually(async () =>
      expect(events.join()).toMatch(/operation\.succeeded.*set-up|set-up.*operation\.succeeded/s),
    );
    const probed = await eventually(async () => {
      const { text: shown } = await rig.call("GET", "/clusters/edge");
      expect(shown).toMatch(/"reachable":true/);
      expect(shown).toMatch(/"server":"20\d\d-/);
      return shown;
    });

    const shown = [log, probed, rig.service.output(), (await rig.call("GET", "/operations/set-up")).text, ...events];
    expect(shown.join()).not.toContain(password);
  },
);

test.skipIf(!hasTestbed || !hasProxies || !hasRegistry)(
  "a chart from a registry with a login is installed from a pod, all through a proxy with a login",
  async () => {
    const { api, config } = hiddenApi();
    const [proxies, charts, namespace, image] = await Promise.all([
      startProxies({ [`api.${OUTSIDE}`]: api.hostname }),
      startRepository(["1.0.0"]),
      createNamespace(),
      loadToolsImage(),
    ]);
    // A pod cannot reach the proxy on loopback.
    const callers = new Set<string | undefined>();
    const front = createServer((near) => {
      callers.add(near.remoteAddress);
      pipeline(near, connect(proxies.ports.http, "127.0.0.1"), near, () => undefined);
    });
    onTestFinished(async () => {
      for (const server of [front, charts]) server.close();
      await Promise.all([proxies.stop(), deleteNamespace(namespace)]);
    });
    await once(front.listen(0, "10.77.0.1"), "listening");
    const { user, password } = PROXY_LOGIN;
    const proxy = `http://${user}:${password}@10.77.0.1:${(front.address() as AddressInfo).port}`;
    const ca = join(folderOf({ ca: proxies.tls.cert }), "ca");
    const args = ["--tools-image", image, "--ca-file", ca, "--allowed-addresses", "*.test,http://loopback"];
    const [rig, registries] = await Promise.all([
      startRig("kubernetes", args, { HTTPS_PROXY: proxy, HTTP_PROXY: proxy, NO_PROXY: api.hostname }),
      startRegistries([charts.pathOf("1.0.0")], proxies.tls),
    ]);
    onTestFinished(async () => {
      registries.close();
      await rig.stop();
    });
    await rig.apply(
      { kind: "Secret", metadata: { name: "edge" }, stringData: { config, ...LOGIN } },
      { kind: "Cluster", metadata: { name: "edge" }, spec: { kubeconfRef: { name: "edge" } } },
    );
    const chart = { release: "web", namespace, chart: "web", secretRef: { name: "edge" }, values: { replicas: 0 } };
    const install = (more: object) => ({
      cluster: "edge",
      actionType: "helm",
      action: "install",
      helm: { ...chart, ...more },
    });

    const spec = install({ repository: outside(registries.plain), plainHttp: true });
    const { body: planned } = await rig.call("POST", "/operations?dryRun=true", { body: { spec } });
    expect(planned).toMatchObject({ warnings: [], steps: [{ release: { version: "1.0.0" } }] });
    const { phase } = await rig.run("web", install({ repository: outside(registries.secure) }));
    const log = await rig.log("web", "?follow=true");
    expect(phase, log).toBe("Succeeded");
    expect(await kubectl(["-n", namespace, "get", "secrets", "-l", "status=deployed", "-o", "name"])).toContain(
      "web.v1",
    );
    expect(callers.size, "The service and the pod both call the proxy.").toBe(2);
    expect([log, rig.service.output()].join()).not.toMatch(new RegExp(`${password}|${LOGIN.password}`));
  },
);
