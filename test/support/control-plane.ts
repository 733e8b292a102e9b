import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { stringify } from "yaml";
import { eventually } from "./beacon.ts";
import { removeFolder } from "./folder.ts";
import { freePort } from "./http.ts";
import { kubectl, testbedEnv } from "./testbed.ts";

/** This machine, as the testbed's pods see it. */
const ADDRESS = "10.77.0.1";

/**
 * A real API server of the caller's own, whose nodes may be cordoned without stopping other tests' pods.
 * It has no controller and no kubelet, so its objects have the status that the test gives them.
 */
export async function startControlPlane() {
  const cwd = mkdtempSync(join(tmpdir(), "clusterops-control-plane-"));
  const [client, peer, port] = [await freePort(), await freePort(), await freePort()];
  const openssl = (words: string) => execFileSync("openssl", words.split(" "), { cwd, stdio: "ignore" });
  const request = "req -x509 -newkey rsa:2048 -nodes -days 2";
  openssl(
    `${request} -subj /CN=api -addext subjectAltName=IP:${ADDRESS},DNS:kubernetes.default.svc -keyout key -out cert`,
  );
  openssl(`${request} -subj /CN=admin/O=system:masters -CA cert -CAkey key -keyout admin.key -out admin.cert`);
  const start = (command: string) => {
    const [program = "", ...words] = command.split(/\s+/);
    // As on a lean testbed, these settings save processor time.
    return spawn(program, words, { cwd, env: { ...testbedEnv, GOGC: "300", GOMAXPROCS: "1" }, stdio: "ignore" });
  };
  const etcd = `http://127.0.0.1:${client}`;
  const parts = [
    start(`etcd --unsafe-no-fsync --listen-client-urls ${etcd} --advertise-client-urls ${etcd}
      --listen-peer-urls http://127.0.0.1:${peer}`),
    start(`kube-apiserver --etcd-servers ${etcd} --bind-address ${ADDRESS} --advertise-address ${ADDRESS}
      --secure-port ${port} --tls-cert-file cert --tls-private-key-file key --client-ca-file cert
      --authorization-mode RBAC --service-cluster-ip-range 10.77.9.0/24 --service-account-issuer https://api
      --service-account-key-file key --service-account-signing-key-file key`),
  ];
  const exits = parts.map((part) => once(part, "exit"));
  const data = (name: string) => readFileSync(join(cwd, name), "base64");
  /** In the form of kubeadm's admin.conf. */
  const kubeconfig = (server = `https://${ADDRESS}:${port}`, cluster = {}) =>
    stringify({
      "current-context": "admin",
      contexts: [{ name: "admin", context: { cluster: "own", user: "admin" } }],
      clusters: [{ name: "own", cluster: { server, "certificate-authority-data": data("cert"), ...cluster } }],
      users: [
        {
          name: "admin",
          user: { "client-certificate-data": data("admin.cert"), "client-key-data": data("admin.key") },
        },
      ],
    });
  writeFileSync(join(cwd, "config"), kubeconfig());
  const run = (words: string[], input?: string) => kubectl(["--kubeconfig", join(cwd, "config"), ...words], input);
  const stop = async () => {
    for (const part of parts) part.kill("SIGKILL");
    await Promise.all(exits);
    await removeFolder(cwd);
  };
  const put = async (object: object, status: object) => {
    const name = (await run(["apply", "-f", "-", "-o", "name"], JSON.stringify(object))).trim();
    await run([
      "-n",
      "kube-system",
      "patch",
      name,
      "--subresource=status",
      "--type=merge",
      "-p",
      JSON.stringify({ status }),
    ]);
  };
  await eventually(() => run(["get", "namespace", "kube-system"])).catch(async (error) => {
    await stop();
    throw error;
  });

  return {
    address: ADDRESS,
    port,
    kubeconfig,
    kubeconfigPath: join(cwd, "config"),
    kubectl: run,
    stop,
    setNode(name: string, kubeletVersion: string, { ready = "True", isControlPlane = false, address = "" } = {}) {
      const labels = isControlPlane ? { "node-role.kubernetes.io/control-plane": "" } : {};
      const addresses = address ? [{ type: "InternalIP", address }] : [];
      const status = { nodeInfo: { kubeletVersion }, conditions: [{ type: "Ready", status: ready }], addresses };
      return put({ apiVersion: "v1", kind: "Node", metadata: { name, labels } }, status);
    },
    setCoreDns(available: number) {
      const labels = { "k8s-app": "kube-dns" };
      const template = { metadata: { labels }, spec: { containers: [{ name: "coredns", image: "coredns" }] } };
      const spec = { replicas: 2, selector: { matchLabels: labels }, template };
      const metadata = { name: "coredns", namespace: "kube-system" };
      const status = { replicas: 2, readyReplicas: available, availableReplicas: available };
      return put({ apiVersion: "apps/v1", kind: "Deployment", metadata, spec }, status);
    },
  };
}

export type ControlPlane = Awaited<ReturnType<typeof startControlPlane>>;
