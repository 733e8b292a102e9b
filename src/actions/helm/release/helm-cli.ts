import { spawn } from "node:child_process";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { kubeconfigText } from "../../../clusters/kubeconfig/read.ts";
import { errorCode } from "../../../model/problem.ts";
import { causeOf } from "../../../platform/http/client.ts";
import { bundleWith, currentNetwork } from "../../../platform/http/network.ts";
import { openRelay, type Relay } from "../../../platform/http/relay.ts";
import type { KubernetesApi } from "../../../platform/kubernetes/api.ts";
import type { Kubeconfig } from "../../../platform/kubernetes/kubeconfig.ts";
import { ReleaseFailure } from "./failure.ts";

const MOST_ERROR_LINES = 200;
/** The first Helm 3 with revision labels and a server-side dry run. */
const OLDEST_MINOR_OF_3 = 13;

interface HelmRun {
  input?: string;
  signal?: AbortSignal;
  onErrorLine?: (line: string) => void;
}

interface HelmCluster {
  kubeconfig: Kubeconfig;
  api: KubernetesApi;
}

/** Both texts may hold secrets. */
interface HelmResult {
  output: string;
  /** Absent if Helm succeeded. */
  error?: string;
}

/** Runs the `helm` on the PATH in a private folder, without the machine's plugins, repositories or settings. */
export class Helm {
  readonly folder: string;
  version = "";
  readonly #env: NodeJS.ProcessEnv;
  #relay: Relay | undefined;

  /** Without a cluster, Helm can only render. `inherits` passes on the environment, which exec plugins need. */
  static async open(parent: string, cluster: HelmCluster | undefined, inherits: boolean): Promise<Helm> {
    const helm = new Helm(await mkdtemp(join(parent, "clusterops-helm-")), inherits);
    try {
      await helm.#shareNetwork(cluster);
      const kubeconfig = cluster ? kubeconfigText(await helm.#routed(cluster)) : "";
      await writeFile(join(helm.folder, "kubeconfig"), kubeconfig, { mode: 0o600 });
      helm.version = (await helm.run(["version", "--template", "{{.Version}}"])).output;
      const [major = 0, minor = 0] = helm.version.match(/\d+/g)?.map(Number) ?? [];
      if (major > 3 || (major === 3 && minor >= OLDEST_MINOR_OF_3)) return helm;
      throw new ReleaseFailure(
        "HelmMissing",
        `Helm is ${helm.version || "broken"}. Install 3.${OLDEST_MINOR_OF_3} or later.`,
      );
    } catch (error) {
      await helm.close();
      throw error;
    }
  }

  private constructor(folder: string, inherits: boolean) {
    const inherited = Object.entries(process.env).filter(([name]) => inherits && !/^(?:CLUSTEROPS|HELM)_/.test(name));
    this.folder = folder;
    this.#env = {
      PATH: process.env.PATH,
      HOME: folder,
      TMPDIR: folder,
      ...Object.fromEntries(inherited),
      KUBECONFIG: join(folder, "kubeconfig"),
      KUBECACHEDIR: join(folder, "cache"),
      HELM_CACHE_HOME: join(folder, "cache"),
      HELM_CONFIG_HOME: join(folder, "config"),
      HELM_DATA_HOME: join(folder, "data"),
    };
  }

  /** Helm itself fetches the schemas that a chart links to, and may run a kubeconfig's plugin. */
  async #shareNetwork(cluster: HelmCluster | undefined): Promise<void> {
    const { httpsProxy, httpProxy, noProxy } = currentNetwork();
    // The way to the server is ours to choose, and Go reads NO_PROXY a little differently.
    const direct = [noProxy?.replace(/\s+/g, ","), cluster && new URL(cluster.kubeconfig.cluster.server).host];
    const bundle = bundleWith();
    if (httpsProxy || httpProxy) {
      Object.assign(this.#env, { HTTPS_PROXY: httpsProxy, HTTP_PROXY: httpProxy, NO_PROXY: direct.join() });
    }
    if (!bundle) return;
    this.#env.SSL_CERT_FILE = join(this.folder, "authorities");
    await writeFile(this.#env.SSL_CERT_FILE, bundle);
  }

  /** Left to itself, Helm would pass by the allow-list, and check an https:// proxy with the cluster's authority. */
  async #routed({ kubeconfig, api }: HelmCluster): Promise<Kubeconfig> {
    const connector = api.connector();
    if (connector.isDirect) return kubeconfig;
    this.#relay = await openRelay(connector);
    return { ...kubeconfig, cluster: { ...kubeconfig.cluster, "proxy-url": this.#relay.url } };
  }

  /** With Helm 4's server-side apply, someone else's edit of a field is a conflict. Helm 3 overwrites the edit. */
  overwriting(applyMethod: string | undefined): string[] {
    return !this.version.startsWith("v3") && applyMethod === "ssa" ? ["--force-conflicts"] : [];
  }

  async run(words: string[], { input, signal, onErrorLine }: HelmRun = {}): Promise<HelmResult> {
    signal?.throwIfAborted();
    const child = spawn("helm", words, { cwd: this.folder, env: this.#env });
    const stop = (): void => void child.kill("SIGTERM");
    signal?.addEventListener("abort", stop);
    child.stdin.on("error", () => undefined).end(input);
    const lines: string[] = [];
    createInterface(child.stderr).on("line", (line) => {
      if (line.startsWith("Error: ")) lines.length = 0;
      if (lines.length < MOST_ERROR_LINES) lines.push(line);
      onErrorLine?.(line);
    });
    const ended = new Promise<number | string | null>((resolve, reject) => {
      child.on("close", (code, killer) => resolve(code ?? killer));
      child.on("error", (error) => reject(errorCode(error) === "ENOENT" ? missing() : error));
    });
    const [output, end] = await Promise.all([text(child.stdout), ended]).finally(() =>
      signal?.removeEventListener("abort", stop),
    );
    if (end === 0) return { output };
    const said =
      typeof end === "number"
        ? lines
            .join("\n")
            .replace(/^Error: /, "")
            .trim()
        : "";
    const cause = this.#relay?.failure ? `\nThe last connection failed: ${causeOf(this.#relay.failure)}` : "";
    return { output, error: (said || `It ended with ${end}.`) + cause };
  }

  close(): Promise<void> {
    this.#relay?.close();
    return rm(this.folder, { recursive: true, force: true });
  }
}

function missing(): ReleaseFailure {
  return new ReleaseFailure("HelmMissing", "There is no helm on the PATH. Install Helm 3 or 4, or set --tools-image.");
}
