import { readFileSync } from "node:fs";
import type { V1Container, V1EnvVar, V1PodSpec } from "@kubernetes/client-node";
import { describe, expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { currentNetwork, proxyFor, useNetwork } from "../../../src/platform/http/network.ts";
import { readConfig } from "../../../src/service/config.ts";
import { SETTINGS, variableOf } from "../../../src/service/settings.ts";
import { parseRedisUrl } from "../../../src/store/connection.ts";
import { RUNNER_RULES } from "../../runners/service-account.ts";
import { CHART, hasHelm, helm, render } from "./helm.ts";

type Objects = Awaited<ReturnType<typeof render>>;

const ofKind = (objects: Objects, kind: string) => objects.filter((object) => object.kind === kind);

function find(objects: Objects, kind: string, name: string) {
  return ofKind(objects, kind).find((object) => object.metadata.name === name);
}

function podOf(objects: Objects, component: string): V1PodSpec {
  const name = `clusterops-${component}`;
  return objects.find((object) => object.metadata.name === name && object.spec?.template).spec.template.spec;
}

const containerOf = (objects: Objects, component: string) => podOf(objects, component).containers[0] as V1Container;

function variable(container: V1Container, name: string): V1EnvVar | undefined {
  return container.env?.find((each) => each.name === name);
}

/** What the service would make of its variables. A Secret's value is its own address, and a mounted file is this one. */
function configOf({ env = [] }: V1Container) {
  const entries = env.map(({ name, value, valueFrom }) => {
    const { name: secret, key } = valueFrom?.secretKeyRef ?? {};
    return [name, value?.replace(/^\/(etc|var)\/.*/, `${CHART}/Chart.yaml`) ?? `secret:${secret}/${key}`];
  });
  return readConfig({}, Object.fromEntries(entries));
}

/** Each rule that an account is bound to, with its namespace. */
function rightsOf(objects: Objects, account: string) {
  return ofKind(objects, "RoleBinding")
    .filter(({ subjects }) => subjects.some(({ name }: { name: string }) => name === account))
    .flatMap(({ metadata: { namespace }, roleRef }) =>
      ofKind(objects, "Role")
        .filter(({ metadata }) => metadata.name === roleRef.name && metadata.namespace === namespace)
        .flatMap(({ rules }) => rules.map((rule: object) => ({ namespace, ...rule }))),
    );
}

const SCRATCH = { name: "tmp", emptyDir: { medium: "Memory", sizeLimit: "320Mi" } };

const external = (externalRedis: object) => ({ redis: { enabled: false }, externalRedis });

describe.skipIf(!hasHelm)("the chart", () => {
  test("installs definitions that outlive it, and gives rights only where objects are served", async () => {
    expect((await render()).filter(({ kind }) => /^Cluster|^Custom/.test(kind))).toEqual([]);
    const customResources = { enabled: true, definitions: ["clusterops.io"], namespaces: ["team-a"], grants: [] };
    const objects = await render({ customResources });
    const definitions = ofKind(objects, "CustomResourceDefinition");
    expect(
      definitions.map(({ spec, metadata }) => `${spec.group} ${metadata.annotations["helm.sh/resource-policy"]}`),
    ).toEqual(Array(8).fill("clusterops.io keep"));
    expect(configOf(containerOf(objects, "api"))).toMatchObject({
      customResources: true,
      customResourceNamespaces: ["team-a"],
      customResourceGrants: [],
      sourceNamespaces: ["clusterops-jobs"],
      publishKubeconfigs: "secret",
    });
    const verbsIn = (account: string) =>
      new Set(rightsOf(objects, account).flatMap(({ namespace, verbs }) => (namespace === "team-a" ? verbs : [])));
    expect(verbsIn("clusterops-api")).toEqual(new Set(["get"]));
    expect(verbsIn("clusterops-worker")).toEqual(new Set(["get", "list", "watch", "patch", "create"]));
    const [{ rules }] = ofKind(objects, "ClusterRole");
    expect(rules.filter(({ apiGroups, resourceNames }) => apiGroups[0] !== "kubean.io" && !resourceNames)).toEqual([]);
    await expect(render({ customResources: { enabled: true, namespaces: ["ops"] } })).rejects.toThrow(
      "the service's own keys",
    );
  });

  test("renders without the values that 0.1.0 lacks, as an upgrade with --reuse-values does", async () => {
    const objects = await render({
      proxy: null,
      caSecret: null,
      archive: null,
      customResources: null,
      jobs: { securityContext: null },
    });
    expect(configOf(containerOf(objects, "worker"))).toMatchObject({ runner: "kubernetes", logArchive: undefined });
  });

  test("sets the proxy and the private authority, and takes a login only from a Secret", async () => {
    const proxy = { urlSecret: { name: "way-out" }, noProxy: ["a.example", "10.0.0.0/8"] };
    const objects = await render({ proxy, caSecret: { name: "company" } });
    for (const component of ["api", "worker"]) {
      const container = containerOf(objects, component);
      for (const name of ["CLUSTEROPS_HTTPS_PROXY", "CLUSTEROPS_HTTP_PROXY"]) {
        expect(variable(container, name)?.valueFrom?.secretKeyRef).toEqual({ name: "way-out", key: "url" });
      }
      expect(variable(container, "CLUSTEROPS_NO_PROXY")?.value).toBe("a.example,10.0.0.0/8");
      const mount = container.volumeMounts?.find(({ name }) => name === "private-ca");
      expect(variable(container, "CLUSTEROPS_CA_FILE")?.value).toBe(`${mount?.mountPath}/ca.crt`);
    }
    await expect(render({ proxy: { url: "http://me:word@proxy" } })).rejects.toThrow(/proxy.url/);
  });

  test("passes helm lint, and has the program's version", async () => {
    await helm(["lint", "--strict", CHART, "--kube-version", "1.30.0"]);
    const { version } = JSON.parse(readFileSync(`${CHART}/../../package.json`, "utf8"));
    expect(parse(readFileSync(`${CHART}/Chart.yaml`, "utf8")).appVersion).toBe(version);
  });

  test.each<[string, object, RegExp]>([
    ["a misspelt value", { worker: { replica: 3 } }, /replica/],
    ["a negative count", { api: { replicas: -1 } }, /replicas/],
    ["a secret among the settings", { settings: { adminToken: "x" } }, /adminToken/],
    ["a Vault with no login", { vault: { address: "https://vault.test" } }, /exactly one of vault.role/],
    ["an issuer with no roles", { oidc: { issuer: "https://id.test", audience: ["ops"] } }, /go together/],
    [
      "a bucket with half a key",
      { logArchive: { url: "https://s3.test/logs", accessKeySecret: { name: "bucket" } } },
      /secretKeySecret.name go together/,
    ],
    ["keys in a bucket's URL", { logArchive: { url: "https://id:secret@s3.test/logs" } }, /logArchive.url/],
    ["a setting out of range", { settings: { maxRunning: 0 } }, /maxRunning/],
    ["root", { podSecurityContext: { runAsUser: 0 } }, /runAsUser/],
    ["a namespace that cannot be", { jobs: { namespace: "Jobs!" } }, /namespace/],
    ["a password in Redis's URL", external({ url: "redis://:secret@redis" }), /externalRedis.url/],
    ["Sentinel's password there", external({ url: "redis+sentinel://a/m?sentinelPassword=x" }), /externalRedis.url/],
    ["no Redis", external({}), /exactly one of/],
    ["two Redises", { externalRedis: { url: "redis://redis" } }, /redis.enabled=false/],
    ["an authority without TLS", external({ url: "redis://redis", caSecret: { name: "ca" } }), /asks for no TLS/],
    ["an Ingress with no host", { ingress: { enabled: true } }, /needs ingress.host/],
    ["Jobs beside the keys", { jobs: { namespace: "ops", sourceNamespaces: ["a"] } }, /service's own keys/],
    ["references to the keys", { jobs: { sourceNamespaces: ["a", "ops"] } }, /service's own keys/],
  ])("refuses %s", async (_situation, values, complaint) => {
    await expect(render(values)).rejects.toThrow(complaint);
  });

  test("refuses a Kubernetes whose scheduling gates are not stable", async () => {
    await expect(helm(["template", CHART, "--kube-version", "1.29.9"])).rejects.toThrow(/kubeVersion/);
  });

  test("makes and keeps a namespace for Jobs, unless one is named", async () => {
    expect(ofKind(await render(), "Namespace")).toMatchObject([
      { metadata: { name: "clusterops-jobs", annotations: { "helm.sh/resource-policy": "keep" } } },
    ]);
    const shared = await render({ jobs: { namespace: "ops", allowReleaseNamespace: true } });
    expect(ofKind(shared, "Namespace")).toEqual([]);
    expect(configOf(containerOf(shared, "worker"))).toMatchObject({ jobNamespace: "ops", sourceNamespaces: ["ops"] });
  });

  test("confines every pod", async () => {
    const pods = (await render()).flatMap((object) => object.spec?.template?.spec ?? []);
    expect(pods).toHaveLength(5);
    for (const pod of pods) {
      expect(pod).toMatchObject({
        enableServiceLinks: false,
        securityContext: { runAsNonRoot: true, seccompProfile: { type: "RuntimeDefault" } },
        containers: [
          {
            resources: { limits: { memory: expect.any(String) } },
            securityContext: {
              readOnlyRootFilesystem: true,
              allowPrivilegeEscalation: false,
              capabilities: { drop: ["ALL"] },
            },
          },
        ],
      });
    }
  });

  test("puts the keys in their Secret and nowhere else", async () => {
    const objects = await render();
    const secret = find(objects, "Secret", "clusterops-keys");
    const encoded = Object.values<string>(secret.data);
    const rest = JSON.stringify(objects.filter((object) => object !== secret));
    expect(new Set(encoded).size).toBe(3);
    for (const key of [...encoded, ...encoded.map(atob)]) expect(rest).not.toContain(key);
    // Kubernetes would put a variable's value into the arguments.
    expect(rest).not.toMatch(/\$\([A-Z_]+\)/);
    expect(secret).toMatchObject({ immutable: true, metadata: { annotations: { "helm.sh/resource-policy": "keep" } } });
  });

  test("takes the keys from an existing Secret, and gives the workers no admin token", async () => {
    const objects = await render({ keys: { existingSecret: "mine" } });
    const shared = {
      encryptionKey: "secret:mine/encryption-key",
      otherEncryptionKeys: ["secret:mine/other-encryption-keys"],
      redisPassword: "secret:mine/redis-password",
    };
    expect(ofKind(objects, "Secret")).toEqual([]);
    expect(configOf(containerOf(objects, "api"))).toMatchObject({ ...shared, adminToken: "secret:mine/admin-token" });
    expect(configOf(containerOf(objects, "worker"))).toMatchObject({ ...shared, adminToken: undefined });
    expect(containerOf(objects, "redis").env).toMatchObject([{ valueFrom: { secretKeyRef: { name: "mine" } } }]);
  });

  test("points the API and the workers at Vault", async () => {
    const vault = { address: "https://vault.test", mount: "kv", folder: "fleet/{namespace}" };
    const byLogin = await render({ vault: { ...vault, role: "ops", authMount: "k8s", caSecret: { name: "root" } } });
    expect(configOf(containerOf(byLogin, "worker"))).toMatchObject({
      vaultAddress: vault.address,
      vaultRole: "ops",
      vaultAuthMount: "k8s",
      vaultMount: "kv",
      vaultFolder: vault.folder,
      vaultCa: expect.any(String),
    });
    expect(podOf(byLogin, "worker").volumes?.[1]).toMatchObject({ name: "vault-ca", secret: { secretName: "root" } });
    const byToken = await render({ vault: { ...vault, tokenSecret: { name: "vault" } } });
    expect(configOf(containerOf(byToken, "api")).vaultToken).toBe("secret:vault/token");
  });

  test("gives the workers the rules for OIDC claims too, since automations act by them", async () => {
    const roles = [{ claim: "groups", value: "a,b", role: "operator", namespaces: ["a"], allow: { images: ["i:*"] } }];
    const oidc = { issuer: "https://id.test", audience: ["one", "two"], userClaim: "email", roles };
    const outside = await render({ oidc: { ...oidc, caSecret: { name: "root" } } });
    expect(configOf(containerOf(outside, "worker"))).toMatchObject({
      oidcIssuer: oidc.issuer,
      oidcAudience: oidc.audience,
      oidcUserClaim: "email",
      oidcRoles: roles,
      oidcCa: expect.any(String),
    });
    expect(podOf(outside, "api").volumes?.[1]).toMatchObject({ name: "oidc-ca", secret: { secretName: "root" } });
    expect(configOf(containerOf(await render({ oidc: { ...oidc, inCluster: true } }), "api"))).toMatchObject({
      oidcDiscoveryUrl: "https://kubernetes.default.svc/.well-known/openid-configuration",
      oidcTokenFile: expect.any(String),
    });
  });

  test("gives the API and the workers the same settings, and scales them apart", async () => {
    const settings = {
      logLevel: "debug",
      maxRunning: 7,
      retention: 5,
      maxLogBytes: 67_108_864,
      artifactRetention: 3,
      artifactDays: 7,
      artifactRetrySeconds: 0,
      stopGraceSeconds: 9,
      startTimeoutSeconds: 60,
      imagePullGraceSeconds: 0,
      jobTtlSeconds: 0,
      defaultImageTag: "v1",
      failuresPerMinute: 5,
      trustedProxies: ["10.0.0.0/8", "::1"],
      auditEntries: 1_000_000,
      extraPlaybooks: ["a.yml", "b.yml"],
    };
    const jobs = {
      sourceNamespaces: ["a", "b"],
      defaultImage: "installer:1",
      imagePullSecrets: ["pull"],
      serviceAccount: "installer",
      nodeSelector: { pool: "ops" },
      tolerations: [{ key: "ops", operator: "Exists" }],
      securityContext: { runAsUser: 1000000 },
      labels: { team: "infra", "clusterops.io/release": "another" },
      annotations: { note: "a, b=c" },
    };
    const objects = await render({ settings, jobs, api: { replicas: 1 }, worker: { replicas: 5 } });
    const [api, worker] = [containerOf(objects, "api"), containerOf(objects, "worker")];
    expect(configOf(worker)).toMatchObject({
      ...settings,
      runner: "kubernetes",
      sourceNamespaces: jobs.sourceNamespaces,
      defaultImage: jobs.defaultImage,
      toolsImage: worker.image,
      podImagePullSecrets: jobs.imagePullSecrets,
      podServiceAccount: jobs.serviceAccount,
      podNodeSelector: jobs.nodeSelector,
      podTolerations: jobs.tolerations,
      podSecurityContext: jobs.securityContext,
      podLabels: { team: "infra", "clusterops.io/release": "ops.clusterops" },
      podAnnotations: jobs.annotations,
    });
    expect({ ...configOf(api), adminToken: undefined }).toEqual(configOf(worker));
    expect(Object.keys(SETTINGS).map(variableOf)).toEqual(
      expect.arrayContaining(api.env?.map(({ name }) => name) ?? []),
    );
    expect(ofKind(objects, "Deployment").map(({ spec }) => spec.replicas)).toEqual([1, 5, 1]);
  });

  test("grants the API only reads, and the workers what the runner is tested with", async () => {
    const objects = await render({ jobs: { namespace: "jobs", sourceNamespaces: ["a", "b"] } });
    const read = { apiGroups: [""], resources: ["configmaps", "secrets"], verbs: ["get"] };
    const reads = ["a", "b"].map((namespace) => ({ namespace, ...read }));
    const runs = RUNNER_RULES.map((rule: object) => ({ namespace: "jobs", ...rule }));
    expect(rightsOf(objects, "clusterops-api")).toEqual(reads);
    expect(rightsOf(objects, "clusterops-worker")).toEqual([...runs, ...reads]);
    expect(objects.filter(({ kind }) => kind.startsWith("Cluster"))).toEqual([]);
  });

  test("reaches an external Redis through Sentinel, with TLS and a password", async () => {
    const objects = await render(
      external({
        url: "rediss+sentinel://ops@a:26379,b:26379/main",
        passwordSecret: { name: "login" },
        caSecret: { name: "authority", key: "root.pem" },
        replicas: 0,
      }),
    );
    expect(objects.filter(({ metadata }) => metadata.name.includes("redis"))).toEqual([]);
    for (const component of ["api", "worker"]) {
      const container = containerOf(objects, component);
      const config = configOf(container);
      expect(config).toMatchObject({ redisPassword: "secret:login/password", redisReplicas: 0 });
      expect(parseRedisUrl(config.redisUrl ?? "")).toMatchObject({
        name: "main",
        username: "ops",
        sentinels: [{ host: "a" }, { host: "b" }],
        enableTLSForSentinelMode: true,
      });
      expect(podOf(objects, component).volumes).toEqual([
        SCRATCH,
        { name: "redis-ca", secret: { secretName: "authority", items: [{ key: "root.pem", path: "ca.crt" }] } },
      ]);
      expect(variable(container, "CLUSTEROPS_REDIS_CA")?.value).toBe(
        `${container.volumeMounts?.[1]?.mountPath}/ca.crt`,
      );
    }
  });

  test("gives the API and the workers one bucket for logs, with its keys from a Secret", async () => {
    const [url, login] = ["https://s3.test/logs/ops", { name: "bucket" }];
    const logArchive = {
      url,
      region: "eu-1",
      accessKeySecret: login,
      secretKeySecret: login,
      caSecret: { name: "ca" },
    };
    const objects = await render({ logArchive });
    expect(objects.filter(({ metadata }) => metadata.name.includes("archive"))).toEqual([]);
    for (const component of ["api", "worker"]) {
      const container = containerOf(objects, component);
      expect(configOf(container)).toMatchObject({
        logArchive: url,
        logArchiveRegion: "eu-1",
        logArchiveAccessKey: "secret:bucket/access-key",
        logArchiveSecretKey: "secret:bucket/secret-key",
      });
      expect(variable(container, "CLUSTEROPS_LOG_ARCHIVE_CA")?.value).toBe(
        `${container.volumeMounts?.[1]?.mountPath}/ca.crt`,
      );
    }
  });

  test("lets the pods reach a bucket as their own accounts, and Vault in a namespace", async () => {
    const role = (name: string) => ({ "eks.amazonaws.com/role-arn": name });
    const objects = await render({
      logArchive: { url: "https://s3.test/logs" },
      vault: { address: "https://vault.test", role: "ops", namespace: "admin/ops" },
      api: { serviceAccountAnnotations: role("api") },
      worker: { serviceAccountAnnotations: role("worker") },
    });
    for (const component of ["api", "worker"]) {
      const container = containerOf(objects, component);
      expect(find(objects, "ServiceAccount", `clusterops-${component}`).metadata.annotations).toEqual(role(component));
      expect(configOf(container)).toMatchObject({ logArchiveAccessKey: undefined, vaultNamespace: "admin/ops" });
      expect(variable(container, "CLUSTEROPS_LOG_ARCHIVE_REGION")).toBeUndefined();
    }
  });

  test("runs an archive of its own, with keys that every release already has", async () => {
    const values = { ...external({ url: "redis://redis" }), keys: { existingSecret: "mine" } };
    const objects = await render(values);
    expect(await render(values)).toEqual(objects);
    const login = { logArchiveAccessKey: "clusterops", logArchiveSecretKey: "secret:mine/encryption-key" };
    for (const component of ["api", "worker"]) {
      const config = configOf(containerOf(objects, component));
      expect(config).toMatchObject({ ...login, logArchive: "http://clusterops-archive.ops.svc:9000" });
    }
    expect(containerOf(objects, "archive").env).toMatchObject([
      { value: "clusterops" },
      { valueFrom: { secretKeyRef: { name: "mine", key: "encryption-key" } } },
      { valueFrom: { secretKeyRef: { name: "mine", key: "other-encryption-keys", optional: true } } },
    ]);
    expect(podOf(objects, "archive")).toMatchObject({
      automountServiceAccountToken: false,
      securityContext: { runAsUser: 10_001, fsGroup: 10_001 },
    });
    const from = ["api", "worker"].map((component) => ({
      podSelector: find(objects, "Deployment", `clusterops-${component}`).spec.selector,
    }));
    expect(find(objects, "NetworkPolicy", "clusterops-archive").spec).toMatchObject({
      podSelector: find(objects, "Deployment", "clusterops-archive").spec.selector,
      ingress: [{ ports: [{ port: 9000 }], from }],
    });
  });

  test("reaches that archive directly, and a bucket through the proxy", async () => {
    const config = configOf(containerOf(await render({ proxy: { url: "http://proxy.test:3128" } }), "worker"));
    const before = currentNetwork();
    onTestFinished(() => useNetwork(before));
    useNetwork(config);
    const ways = [config.logArchive ?? "", "http://s3.test/logs"].map((url) => proxyFor(url)?.host);
    expect(ways).toEqual([undefined, "proxy.test"]);
  });

  test("keeps that archive on a claim of Redis's class or on a given one, or goes without it", async () => {
    expect(ofKind(await render({ redis: { storage: { className: "fast" } } }), "PersistentVolumeClaim")).toMatchObject([
      {
        metadata: { annotations: { "helm.sh/resource-policy": "keep" } },
        spec: { accessModes: ["ReadWriteOnce"], storageClassName: "fast" },
      },
    ]);
    const podSecurityContext = { runAsUser: null, runAsGroup: null };
    const given = await render({ archive: { storage: { existingClaim: "mine" } }, podSecurityContext });
    expect(ofKind(given, "PersistentVolumeClaim")).toEqual([]);
    expect(podOf(given, "archive").volumes).toEqual([{ name: "data", persistentVolumeClaim: { claimName: "mine" } }]);
    expect(podOf(given, "archive").securityContext).not.toHaveProperty("fsGroup");

    for (const archive of [{ enabled: false }, null]) {
      const without = await render({ archive });
      expect(without.filter(({ metadata }) => metadata.name.includes("archive"))).toEqual([]);
      expect(configOf(containerOf(without, "worker")).logArchive).toBeUndefined();
    }
  });

  test("takes an external Redis's whole URL from a Secret", async () => {
    const config = configOf(containerOf(await render(external({ urlSecret: { name: "redis" } })), "worker"));
    expect(config).toMatchObject({ redisUrl: "secret:redis/url", redisPassword: undefined, redisReplicas: undefined });
  });

  test("keeps the bundled Redis below its limit, on a claim of its own or on a given one", async () => {
    const objects = await render({ redis: { memoryMiB: 3000, storage: { className: "fast" } } });
    expect(containerOf(objects, "redis")).toMatchObject({
      command: expect.arrayContaining([expect.stringContaining("maxmemory 1500mb")]),
      resources: { limits: { memory: "3000Mi" } },
    });
    expect(ofKind(objects, "StatefulSet")[0].spec.volumeClaimTemplates[0].spec.storageClassName).toBe("fast");

    const given = await render({ redis: { storage: { existingClaim: "mine" } } });
    expect(ofKind(given, "StatefulSet")[0].spec.volumeClaimTemplates).toBeUndefined();
    expect(podOf(given, "redis").volumes).toEqual([{ name: "data", persistentVolumeClaim: { claimName: "mine" } }]);
  });

  test("serves and probes the API over TLS", async () => {
    const objects = await render({ api: { tlsSecret: "certificate" } });
    const api = containerOf(objects, "api");
    const probes = [api.startupProbe, api.livenessProbe, api.readinessProbe];
    expect(probes.map((probe) => probe?.httpGet?.scheme)).toEqual(["HTTPS", "HTTPS", "HTTPS"]);
    expect(variable(api, "CLUSTEROPS_TLS_KEY")?.value).toBe(`${api.volumeMounts?.[1]?.mountPath}/tls.key`);
    expect(podOf(objects, "api").volumes).toEqual([SCRATCH, { name: "tls", secret: { secretName: "certificate" } }]);
    expect(podOf(objects, "worker").volumes).toEqual([SCRATCH]);
  });

  test("has an Ingress and a ServiceMonitor only when asked", async () => {
    expect((await render()).filter(({ kind }) => ["Ingress", "ServiceMonitor"].includes(kind))).toEqual([]);
    const objects = await render({
      ingress: { enabled: true, className: "edge", host: "ops.example", tlsSecret: "certificate" },
      serviceMonitor: { enabled: true, labels: { release: "prometheus" } },
    });
    const backend = { service: { name: "clusterops", port: { name: "api" } } };
    expect(find(objects, "Ingress", "clusterops").spec).toMatchObject({
      ingressClassName: "edge",
      tls: [{ hosts: ["ops.example"], secretName: "certificate" }],
      rules: [{ host: "ops.example", http: { paths: [{ backend }] } }],
    });
    // The metrics ask for no token, so they stay off the Service that faces outwards.
    expect(find(objects, "Service", "clusterops").spec.ports).toMatchObject([{ name: "api" }]);

    const monitor = find(objects, "ServiceMonitor", "clusterops");
    const wanted = Object.entries(monitor.spec.selector.matchLabels);
    const scraped = ofKind(objects, "Service").filter(({ metadata }) =>
      wanted.every(([key, value]) => metadata.labels[key] === value),
    );
    expect(monitor.metadata.labels.release).toBe("prometheus");
    expect(scraped.map(({ spec }) => [spec.selector["app.kubernetes.io/component"], spec.ports[0].name])).toEqual([
      ["api", monitor.spec.endpoints[0].port],
      ["worker", monitor.spec.endpoints[0].port],
    ]);
  });

  test("has a disruption budget for the API and the workers", async () => {
    const objects = await render();
    expect(ofKind(objects, "PodDisruptionBudget").map(({ spec }) => [spec.selector, spec.maxUnavailable])).toEqual(
      ["api", "worker"].map((component) => [find(objects, "Deployment", `clusterops-${component}`).spec.selector, 1]),
    );
  });

  test("fits the longest names that Helm allows", async () => {
    const objects = await render({ serviceMonitor: { enabled: true } }, "r".repeat(53), "n".repeat(63));
    const names = objects.filter(({ kind }) => !kind.startsWith("Role")).map(({ metadata }) => metadata.name);
    expect(names.filter((name) => name.length > 63)).toEqual([]);
    expect(ofKind(objects, "StatefulSet")[0].metadata.name.length).toBeLessThanOrEqual(52);
    const { podLabels } = configOf(ofKind(objects, "Deployment")[0].spec.template.spec.containers[0]);
    expect(podLabels["clusterops.io/release"]).toHaveLength(40);
  });
});
