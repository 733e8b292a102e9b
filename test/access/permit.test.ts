import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { matchesPattern } from "../../src/access/patterns.ts";
import type { Binding } from "../../src/access/schema.ts";
import { ACTIONS, operationSpecSchema } from "../../src/actions/catalog.ts";
import { requireMaySubmit } from "../../src/engine/submission/permit.ts";
import { Problem } from "../../src/model/problem.ts";
import { SEEDED, textFrom } from "../support/properties.ts";

const operator = (more: Partial<Binding> = {}): Binding => ({ role: "operator", namespaces: ["ours"], ...more });

/** The fields that a caller is refused, without "spec.". */
function refused(given: object, ...bindings: Binding[]): string[] {
  const spec = operationSpecSchema.parse({ cluster: "edge", actionType: "playbook", action: "scale.yml", ...given });
  try {
    requireMaySubmit(ACTIONS, { identity: { via: "adminToken", user: "alice" }, bindings }, "ours", spec);
    return [];
  } catch (error) {
    if (!(error instanceof Problem) || error.status !== 403) throw error;
    return error.errors.length > 0 ? error.errors.map(({ path }) => path.replace("spec.", "")) : ["all"];
  }
}

const script = { actionType: "shell", action: "id" };
const fromMap = (name: string, namespace?: string) => ({
  actionSource: "configmap",
  actionSourceRef: { name, namespace },
});

const fromGit = (more = {}) => ({ actionSource: "git", git: { url: "https://git.test/ops.git", ...more } });

const release = (more = {}) => ({
  actionType: "helm",
  action: "upgrade",
  helm: { release: "app", chart: "app", ...more },
});

describe("each grant opens its own fields, and no other's", () => {
  const GRANTS = ["image", "script", "arguments", "variables", "inventory", "helm", "secrets"] as const;
  test.each([
    ["image", { image: "mine:1" }, "image"],
    ["script", script, "action"],
    ["script", { ...script, extraArgs: "--any thing" }, "action"],
    ["script", fromMap("plays"), "action"],
    ["script", fromGit(), "action"],
    ["script", { actionType: "ssh", action: "id", ssh: { hosts: "all" } }, "action"],
    ["script", { actionType: "lifecycle", action: "snapshot" }, "action"],
    ["script", { preHook: [script] }, "preHook[0].action"],
    ["script", { postHook: [script] }, "postHook[0].action"],
    ["script", { failureHook: [script] }, "failureHook[0].action"],
    ["arguments", { extraArgs: "-vvv" }, "extraArgs"],
    [
      "arguments",
      { preHook: [{ actionType: "playbook", action: "ping.yml", extraArgs: "-i a," }] },
      "preHook[0].extraArgs",
    ],
    ["variables", { vars: { a: 1 } }, "vars.a"],
    ["variables", { vars: { a: "1" }, literalVars: ["a"] }, "vars.a"],
    ["variables", { varsConfRef: { name: "a" } }, "varsConfRef"],
    ["inventory", { hostsConfRef: { name: "a" } }, "hostsConfRef"],
    ["inventory", { members: { former: ["a"] } }, "members"],
    [
      "helm",
      release({ values: { secretRef: { name: "a" } }, valuesFrom: [{ configMapRef: { name: "a" } }] }),
      "action",
    ],
    ["helm", { postHook: [release({ chartRef: { name: "a" } })] }, "postHook[0].action"],
    ["secrets", { sshAuthRef: { name: "a" } }, "sshAuthRef"],
    ["secrets", { sshAuthRef: { name: "edge/ssh", source: "vault" } }, "sshAuthRef"],
  ] as const)("%s: %j", (grant, spec, field) => {
    expect(refused(spec, operator({ grants: GRANTS.filter((other) => other !== grant) }))).toEqual([field]);
    expect(refused(spec, operator({ grants: [grant] }))).toEqual([]);
    expect(refused(spec, operator({ role: "admin" }))).toEqual([]);
    expect(refused(spec, operator(), operator({ namespaces: ["theirs"], grants: [grant] }))).toEqual([field]);
  });
});

test("a viewer submits nothing, and an operator what is harmless", () => {
  expect(refused({}, operator({ role: "viewer" }))).toEqual(["all"]);
  expect(refused({})).toEqual(["all"]);
  const harmless = { vars: {}, after: ["a"], uniqueKey: "a", activeDeadlineSeconds: 1, retry: { limit: 1 } };
  expect(refused({ ...harmless, preHook: [{ actionType: "playbook", action: "ping.yml" }] }, operator())).toEqual([]);
  expect(refused({ artifacts: [{ operation: "a", path: "b" }] }, operator())).toEqual([]);
  const check = { actionType: "hostCheck", action: undefined, postHook: [{ actionType: "nodeCheck" }] };
  expect(refused(check, operator())).toEqual([]);
});

describe("arguments and variables", () => {
  const upgrader = operator({ allow: { variables: ["kube_version", "*_enabled", "ansible_user"] } });

  test.each([
    "--limit=node4",
    "-l node1,node2:!etcd --tags upgrade --skip-tags=apps -f 20 --check",
    "-e node=node3,node4",
    "-e 'kube_version=v1.31.2 metrics_enabled=true'",
    "--extra-vars=kube_version=1.31",
    "-e ansible_user=ops",
  ])("%s needs no grant", (extraArgs) => {
    expect(refused({ extraArgs }, upgrader)).toEqual([]);
  });

  test.each([
    "--limit @/auth/ssh-privatekey",
    "--limit=node1,@/auth/ssh-privatekey",
    "--limit",
    "--lim node1",
    "--diff",
    "-vl node1",
    "other.yml",
    "--check other.yml",
    "--ssh-common-args=-oProxyCommand=id",
    "-e @/auth/ssh-privatekey",
    `-e '{"kube_version": "1"}'`,
    "-e 'node={{ 1 }}'",
    "-e 'kube_version=$(id)'",
    "-e kube_version=-x",
    "-e kube_version=../a",
    "-e 'node=a\nansible_host=b'",
    "-e 'node=a ansible_host=b'",
    "-e ansible_pipelining_enabled=true",
    "-e other=1",
  ])("%j needs the grant", (extraArgs) => {
    expect(refused({ extraArgs }, upgrader)).toEqual(["extraArgs"]);
  });

  test("an allowed variable takes only a plain value", () => {
    expect(refused({ vars: { kube_version: "v1.31.2", a_enabled: true, b_enabled: [1, "x"] } }, upgrader)).toEqual([]);
    for (const value of ["{{ 1 }}", "a b", "a;b", "a\n", { a: 1 }, ["{% a %}"], null]) {
      expect(refused({ vars: { kube_version: value } }, upgrader)).toEqual(["vars.kube_version"]);
    }
    const anyName = operator({ allow: { variables: ["*"] } });
    expect(refused({ vars: { a: 1, ansible_host: "b" } }, anyName)).toEqual(["vars.ansible_host"]);
  });
});

describe("what an admin has allowed", () => {
  const drain = { actionType: "shell", action: "drain.sh", ...fromMap("hooks") };
  const actions = [
    { ...drain, extraArgs: "--node node*" },
    { actionType: "shell", action: "systemctl restart *" },
    { actionType: "playbook", action: "*", ...fromMap("plays", "library") },
  ];
  const allowed = operator({ allow: { actions, images: ["registry.test/spray:v2.*", "registry.test/team/**"] } });

  test.each([
    [{ ...drain, extraArgs: ["--node", "node1"] }, []],
    [{ ...drain, ...fromMap("hooks", "ours") }, []],
    [{ preHook: [{ ...drain, rerunOnRetry: true }] }, []],
    [{ ...drain, extraArgs: "--node node1 --force" }, ["extraArgs"]],
    [{ ...drain, extraArgs: "--node 'node1; id'" }, ["extraArgs"]],
    [{ ...drain, action: "other.sh" }, ["action"]],
    [{ ...drain, ...fromMap("hooks", "theirs") }, ["action"]],
    [{ ...drain, actionSourceRef: { name: "hooks", source: "kubernetes" } }, ["action"]],
    [{ actionType: "shell", action: "drain.sh" }, ["action"]],
    [{ actionType: "shell", action: "systemctl restart kubelet" }, []],
    [{ actionType: "shell", action: "systemctl restart kubelet; id" }, ["action"]],
    [{ actionType: "shell", action: "systemctl restart kubelet\nid" }, ["action"]],
    [{ action: "any.yml", ...fromMap("plays", "library"), extraArgs: "--limit=a" }, []],
    [{ action: "any.yml", ...fromMap("plays") }, ["action"]],
    [{ image: "registry.test/spray:v2.1" }, []],
    [{ image: "registry.test/team/a/b:1" }, []],
    [{ image: "registry.test/spray:v3" }, ["image"]],
    [{ image: "registry.test/spray" }, ["image"]],
    [{ image: "other.test/registry.test/spray:v2.1" }, ["image"]],
    [{ image: `registry.test/spray:v2.1@sha256:${"0".repeat(64)}` }, ["image"]],
  ])("%j is refused at %j", (spec, fields) => {
    expect(refused(spec, allowed)).toEqual(fields);
  });

  test.each([
    ["plays/**", "plays/a/b.yml", true],
    ["plays/*", "plays/a/b.yml", false],
    ["plays/**", "plays/../b.yml", false],
    ["https://git.test/**", "https://git.test/a/b.git", true],
    ["https://git.test*/a", "https://git.test@other.test/a", false],
    ["https://*.git.test/a", "https://other.test#.git.test/a", false],
    [`${"a*".repeat(200)}b`, "a".repeat(2000), false],
  ])("the pattern %s on %s is %s", (pattern, text, isMatch) => {
    expect(matchesPattern(pattern, text)).toBe(isMatch);
  });

  test("a pattern matches as the regular expression that it stands for", () => {
    const sourceOf = (stars: string) => (stars === "*" ? "[ab]*" : "[ab/]*");
    fc.assert(
      fc.property(textFrom("ab/*", 2, 6), textFrom("ab/;", 0, 6), (pattern, text) => {
        expect(matchesPattern(pattern, text)).toBe(new RegExp(`^${pattern.replace(/\*+/g, sourceOf)}$`).test(text));
      }),
      SEEDED,
    );
  });
});

describe("a Git credential", () => {
  const secretRef = { name: "git" };
  const allowing = (git: unknown) =>
    operator({ allow: { actions: [{ actionType: "playbook", action: "*", actionSource: "git", git }] } });

  test("is not sent to a scripter's own address without the grant for Secrets", () => {
    expect(refused(fromGit({ secretRef }), operator({ grants: ["script"] }))).toEqual(["git.secretRef"]);
    expect(refused(fromGit({ secretRef }), operator({ grants: ["script", "secrets"] }))).toEqual([]);
  });

  test("is lent with the repository that an admin wrote beside it", () => {
    const allowed = allowing(fromGit({ revision: "v*", secretRef }).git);
    expect(refused(fromGit({ revision: "v1.2", secretRef }), allowed)).toEqual([]);
    expect(refused(fromGit({ revision: "main", secretRef }), allowed)).toEqual(["action"]);
    expect(refused(fromGit({ revision: "v1", secretRef, url: "https://mine.test/a" }), allowed)).toEqual(["action"]);
  });

  test("is not lent by a wildcard", () => {
    expect(refused(fromGit(), allowing("*"))).toEqual([]);
    expect(refused(fromGit({ secretRef: { name: "a", namespace: "theirs" } }), allowing("*"))).toEqual([
      "git.secretRef",
    ]);
  });
});

test("a release takes a Secret only with the grant for Secrets, or where an admin lent it", () => {
  const secrets = { secretRef: { name: "registry" }, valuesFrom: [{ secretRef: { name: "values" } }] };
  expect(refused(release(secrets), operator({ grants: ["helm"] }))).toEqual([
    "helm.secretRef",
    "helm.valuesFrom[0].secretRef",
  ]);
  const allowed = operator({
    allow: { actions: [release({ ...secrets, version: "1.*", values: { replicas: "*" } })] },
  });
  expect(refused(release({ ...secrets, version: "1.4.0", values: { replicas: 3 } }), allowed)).toEqual([]);
  expect(refused(release({ ...secrets, version: "1.4.0", values: { image: "mine" } }), allowed)).toEqual(["action"]);
  expect(refused(release({ ...secrets, version: "2.0.0", values: {} }), allowed)).toEqual(["action"]);
});

describe("a reference into another namespace", () => {
  const [here, there] = [
    operator({ role: "admin" }),
    (more: Partial<Binding>) => operator({ namespaces: ["theirs"], ...more }),
  ];
  const theirs = { name: "a", namespace: "theirs" };

  test.each([
    [{ sshAuthRef: theirs }, "sshAuthRef", "secrets"],
    [{ hostsConfRef: theirs }, "hostsConfRef", "inventory"],
    [{ varsConfRef: { ...theirs, source: "kubernetes" } }, "varsConfRef", "variables"],
    [{ postHook: [{ ...script, ...fromMap("a", "theirs") }] }, "postHook[0].actionSourceRef", "script"],
  ] as const)("%j needs its grant there too", (spec, field, grant) => {
    expect(refused(spec, here)).toEqual([field]);
    expect(refused(spec, here, there({ role: "viewer" }))).toEqual([field]);
    expect(refused(spec, here, there({}))).toEqual([field]);
    expect(refused(spec, here, there({ grants: [grant] }))).toEqual([]);
    expect(refused(spec, operator(), there({ role: "admin" }))).toHaveLength(1);
  });

  test("is not a variable that only looks like one", () => {
    expect(refused({ vars: { secretRef: theirs } }, here)).toEqual([]);
  });
});

test("an allowed builtin playbook is allowed under each of its names, and one from Git under its own alone", () => {
  const removal = { actionType: "playbook", action: "remove-node.yml", extraArgs: "-e node=a -e reset_nodes=false" };
  const allowed = operator({ allow: { actions: [removal, { ...removal, ...fromGit() }] } });
  expect(refused({ ...removal, action: "playbooks/remove_node.yml" }, allowed)).toEqual([]);
  expect(refused({ ...removal, action: "reset.yml" }, allowed)).toEqual(["extraArgs"]);
  expect(refused({ ...removal, ...fromGit(), action: "other/remove-node.yml" }, allowed)).toEqual(["action"]);
});
