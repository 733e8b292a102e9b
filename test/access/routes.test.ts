import type { Express } from "express";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import type { Route } from "../../src/api/route.ts";
import { PREFIXES, ROUTES } from "../../src/api/routes/table.ts";
import type { TokenRequest } from "../../src/client/index.ts";
import { holdAutomation } from "../../src/fleet/automations/hold.ts";
import type { Service } from "../../src/service/service.ts";
import { keys } from "../../src/store/keys.ts";
import { exchange } from "../api/conformance/exchange.ts";
import { openInProcess, serveInProcess } from "../support/in-process.ts";
import { caller } from "../support/service.ts";

/** In rising order. An editor is an operator with every grant. */
const RANKS = ["anyone", "viewer", "operator", "editor", "admin"] as const;
type Rank = (typeof RANKS)[number];

/** A GET is a viewer's, and anything else an admin's, unless it stands here. It is kept apart from the rules, to check them. */
const LEAST_RANK: Record<string, Rank> = {
  whoAmI: "anyone",
  listActionTypes: "anyone",
  listAuditActions: "anyone",
  signOut: "anyone",
  dismissAttentionItem: "operator",
  submitOperation: "operator",
  apply: "operator",
  readOperationChanges: "operator",
  listOperationArtifacts: "operator",
  downloadArtifact: "operator",
  listClusterArtifacts: "operator",
  retryOperation: "operator",
  cancelOperation: "operator",
  approveOperation: "operator",
  rejectOperation: "operator",
  createRollout: "operator",
  pauseRollout: "operator",
  resumeRollout: "operator",
  cancelRollout: "operator",
  retryRollout: "operator",
  approveRollout: "operator",
  rejectRollout: "operator",
  createChange: "operator",
  pauseChange: "operator",
  resumeChange: "operator",
  cancelChange: "operator",
  retryChange: "operator",
  approveChange: "operator",
  rejectChange: "operator",
  allowThroughChange: "operator",
  validateCluster: "operator",
  replaceCluster: "editor",
  patchCluster: "editor",
  patchClusterInventory: "editor",
  pinClusterHostKey: "editor",
  forgetClusterHostKey: "editor",
  replaceConfigMap: "editor",
  patchConfigMap: "editor",
  downloadKubeconfig: "admin",
  exportAll: "admin",
  listTokens: "admin",
  getToken: "admin",
  listAuditEntries: "admin",
};

/** What is served outside the route table. Each proves its caller in its own way, or tells nothing. */
const OUTSIDE_THE_TABLE = [
  "/healthz",
  "/readyz",
  "/openapi.json",
  "/api/v1/openapi.json",
  "/metrics",
  "/api/v1/sign-in",
  "/hooks/:namespace/:automation/:source",
];

const GRANTS = ["image", "script", "arguments", "variables", "inventory", "helm", "secrets"] as const;
const SPECS: Record<string, Omit<TokenRequest["spec"], "namespaces">> = {
  viewer: { role: "viewer" },
  operator: { role: "operator" },
  editor: { role: "operator", grants: [...GRANTS] },
  admin: { role: "admin" },
};

const ADMIN_TOKEN = "a".repeat(40);
const holders: { rank: Rank; where: string; secret: string }[] = [];
let service: Service;
let app: Express;
let url: string;

beforeAll(async () => {
  service = await openInProcess({ failuresPerMinute: "10000" });
  ({ app, url } = await serveInProcess(service, ADMIN_TOKEN));
  for (const [rank, spec] of Object.entries(SPECS)) {
    for (const where of ["*", "ours"]) {
      const { body } = await caller(url, ADMIN_TOKEN)("POST", "/tokens", {
        body: { spec: { ...spec, namespaces: [where] } },
      });
      holders.push({ rank: rank as Rank, where, secret: body.status.token });
    }
  }
});
afterAll(() => service.shutdown.run());

const leastRankOf = ({ operationId, method }: Route): Rank =>
  LEAST_RANK[operationId] ?? (method === "get" ? "viewer" : "admin");

/** Nothing has that name, and no body is valid, so a caller who is let in gets some other answer and changes nothing. */
async function outcomeOf(secret: string, { method, path }: Route, prefix: string) {
  // There are thousands of these, and fetch would cost about as much as the service's answer.
  const { status, text } = await exchange(url, {
    method: method.toUpperCase(),
    path: `/api/v1${prefix}${path.replace(/\{\w+\}/g, "none")}`,
    headers: { authorization: `Bearer ${secret}`, "content-type": "application/json" },
    body: undefined,
  });
  expect(status, text).toBeLessThan(500);
  return status === 401 ? "unknown" : status === 403 ? "refused" : "let in";
}

describe.each(ROUTES)("$method $path", (route) => {
  const least = leastRankOf(route);

  test(`is for ${least} and above, and only in their own namespaces`, async () => {
    expect(route.rule?.role, "Give the route a rule: see src/api/route.ts.").toBeDefined();
    const cases = holders.flatMap(({ rank, where, secret }) => {
      const isHighEnough = RANKS.indexOf(rank) >= RANKS.indexOf(least);
      const isEverywhere = where === "*" || least === "anyone";
      const narrows = route.rule.narrows === true && !route.path.includes("{name}");
      const reach = { "/namespaces/ours": true, "/namespaces/theirs": isEverywhere, "": isEverywhere || narrows };
      return Object.entries(reach).map(([prefix, reaches]) => ({
        label: `${rank} of ${where} at ${prefix || "/"}`,
        wanted: isHighEnough && reaches ? "let in" : "refused",
        seen: outcomeOf(secret, route, prefix),
      }));
    });
    for (const secret of ["", "cops_wrong"]) {
      cases.push({ label: `the token "${secret}"`, wanted: "unknown", seen: outcomeOf(secret, route, "") });
    }
    const seen = await Promise.all(cases.map(async ({ label, seen }) => `${label}: ${await seen}`));
    const advice = `If ${route.operationId} is meant for another role than ${least}, say so in this file's LEAST_RANK.`;
    expect(seen, advice).toEqual(cases.map(({ label, wanted }) => `${label}: ${wanted}`));
  });
});

describe("a route that narrows by itself keeps to the caller's namespaces", () => {
  const narrowing = ROUTES.filter(({ rule }) => rule?.narrows);
  const metadata = { name: "theirs-only", namespace: "theirs" };
  const operation = { cluster: "theirs-only", actionType: "shell", action: "true" };
  /** Valid, and aimed at the other team's namespace. */
  const BODIES: Record<string, object> = {
    "/clusters": { metadata, spec: { inventory: "[kube_control_plane]\nnode1\n[etcd]\nnode1\n[kube_node]\nnode1\n" } },
    "/configmaps": { metadata },
    "/secrets": { metadata },
    "/notifiers": { metadata, spec: { type: "slack", secretRef: { name: "slack" }, events: ["operation.lost"] } },
    "/manifests": { metadata, spec: {} },
    "/localartifactsets": { metadata, spec: {} },
    "/tokens": { metadata, spec: { role: "viewer" } },
    "/operations": { metadata, spec: operation },
    "/rollouts": { metadata, spec: { clusterSelector: "*", operation: { ...operation, cluster: undefined } } },
    "/changes": { metadata, spec: { cluster: "theirs-only" } },
    "/automations": {
      metadata,
      spec: {
        eventSources: [{ name: "daily", calendar: { interval: "1d" } }],
        templates: [{ name: "job", operation }],
        triggers: [{ eventSource: "daily", template: "job" }],
      },
    },
    "/apply": { kind: "Secret", metadata: { ...metadata, name: "theirs-only-too" } },
  };
  const ours = () => caller(url, holders.find(({ rank, where }) => rank === "admin" && where === "ours")?.secret ?? "");
  const inOrder = (method: string) =>
    narrowing
      .filter((route) => (route.method === "get") === (method === "get"))
      .toSorted((one, other) => Object.keys(BODIES).indexOf(one.path) - Object.keys(BODIES).indexOf(other.path));

  // Only an attempt's report makes an installer known, and no worker runs here.
  beforeAll(async () => {
    const known = { source: "image", name: "theirs-only:1", namespace: "theirs", playbooks: [] };
    await service.engine.store.redis.hset(keys.installers, "theirs/theirs-only:1", JSON.stringify(known));
  });

  test.each(inOrder("post"))("$method $path", async ({ method, path }) => {
    const body = BODIES[path];
    expect(body, `Add a valid body for ${path} to this file's BODIES.`).toBeDefined();
    expect(await ours()(method.toUpperCase(), path, { body })).toMatchObject({ status: 403 });
    const { status, text } = await caller(url, ADMIN_TOKEN)(method.toUpperCase(), path, { body });
    expect(status, text).toBeLessThan(300);
  });

  test.each(inOrder("get"))("$method $path", async ({ path }) => {
    if (path === "/attention") await service.engine.store.transact((tx) => holdAutomation(tx, metadata));
    const advice = `Nothing of the namespace "theirs" is at ${path}. Have this file's BODIES make something.`;
    expect((await caller(url, ADMIN_TOKEN)("GET", `${path}?limit=1000`)).text, advice).toContain("theirs-only");
    const { status, text } = await ours()("GET", `${path}?limit=1000`);
    expect([status, text.includes("theirs-only")]).toEqual([200, false]);
  });
});

interface Layer {
  route?: { path: string | string[] };
  handle: { stack?: Layer[] };
}

test("nothing is served that has no rule", () => {
  const pathsOf = (layers: Layer[] = []): string[] =>
    layers.flatMap(({ route, handle }) => route?.path ?? pathsOf(handle.stack));
  const ruled = ROUTES.flatMap(({ path }) =>
    PREFIXES.map((prefix) => (prefix + path).replace("{path}", "*path").replace(/\{(\w+)\}/g, ":$1")),
  );
  const unruled = new Set(pathsOf(app.router.stack as Layer[]).filter((path) => !ruled.includes(path)));
  const advice = "Put the route in src/api/routes/table.ts with a rule, or else among this file's OUTSIDE_THE_TABLE.";
  expect([...unruled].sort(), advice).toEqual(OUTSIDE_THE_TABLE.toSorted());
});

test("no rank is given to a route that is gone", () => {
  expect(ROUTES.map(({ operationId }) => operationId)).toEqual(expect.arrayContaining(Object.keys(LEAST_RANK)));
});

test("the metrics count across the fleet, and so are for those who may read all of it", async () => {
  const read = async (secret: string) =>
    (await fetch(`${url}/metrics`, { headers: { authorization: `Bearer ${secret}` } })).status;
  const statuses = await Promise.all(holders.map(({ secret }) => read(secret)));
  expect(statuses).toEqual(holders.map(({ where }) => (where === "*" ? 200 : 403)));
  expect(await read("")).toBe(401);
});

test("every reference is in a field that is guarded as one", async () => {
  const unguarded: string[] = [];
  const isReference = (value: unknown): boolean =>
    /^\{("allOf":\[\{|"type":"array","items":\{)?"\$ref":"[^"]*Reference"/.test(JSON.stringify(value));
  const document = await (await fetch(`${url}/openapi.json`)).text();
  const guarded: string[] = [];
  JSON.parse(document, (key, value: unknown) => {
    if (!/^\d+$/.test(key) && isReference(value)) (key.endsWith("Ref") ? guarded : unguarded).push(key);
    return value;
  });
  expect(unguarded, "Name such a field ...Ref, and give it one reference: see src/access/references.ts.").toEqual([]);
  expect(guarded).toEqual(expect.arrayContaining(["sshAuthRef", "hostsConfRef", "actionSourceRef"]));
});
