import { once } from "node:events";
import { afterAll, beforeAll, expect, test } from "vitest";
import { audit, searchAudit } from "../../src/access/audit.ts";
import { ADMIN_IDENTITY, type Identity } from "../../src/access/identity.ts";
import { ADMIN } from "../../src/access/rights.ts";
import { callerBySecret, createToken, replaceToken, revokeToken } from "../../src/access/tokens.ts";
import type { Engine } from "../../src/engine/engine.ts";
import { denialOf } from "../../src/engine/submission/permit.ts";
import type { Service } from "../../src/service/service.ts";
import { eventually } from "../support/beacon.ts";
import { openInProcess, serveInProcess, testClock } from "../support/in-process.ts";
import { caller } from "../support/service.ts";
import { issue, openStream } from "./team.ts";

const clock = testClock();
let service: Service;
let engine: Engine;

beforeAll(async () => {
  service = await openInProcess({ auditEntries: "600" }, clock);
  ({ engine } = service);
});
afterAll(() => service.shutdown.run());

const SPEC = { cluster: "edge", actionType: "shell", action: "id" } as const;
const scripter = { role: "operator", namespaces: ["a"], grants: ["script"] };
const statusFor = async (identity: Identity, settings = {}) =>
  (
    await denialOf({ ...engine, settings: { ...engine.settings, ...settings } }, engine.store.view(), identity, {
      namespace: "a",
      spec: SPEC,
    })
  )?.status;

async function newToken(name: string): Promise<Identity> {
  const request = { metadata: { name }, spec: scripter };
  const { secret } = await engine.store.transact((tx) => createToken(tx, ADMIN, request));
  return JSON.parse(JSON.stringify((await callerBySecret(engine.store, secret)).identity));
}

test("a stored token has the rights that it has now, and another of its name is not it", async () => {
  const id = { namespace: "default", name: "ci" };
  const identity = await newToken(id.name);
  expect(await statusFor(identity)).toBeUndefined();
  await engine.store.transact((tx) => replaceToken(tx, ADMIN, id, { spec: { role: "operator" } }));
  expect(await statusFor(identity)).toBe(403);
  await engine.store.transact((tx) => revokeToken(tx, ADMIN, id));
  await newToken(id.name);
  expect(await statusFor(identity)).toBe(401);
});

test("stored claims have the rights that the rules give now", async () => {
  const identity: Identity = { via: "oidc", user: "alice", issuer: "https://id.test", claims: { groups: ["ops"] } };
  const rule = { claim: "groups", value: "ops", ...scripter };
  const settings = { oidcIssuer: identity.issuer, oidcRoles: [rule] };
  expect(await statusFor(identity, settings)).toBeUndefined();
  expect(await statusFor(identity, { ...settings, oidcRoles: [{ ...rule, value: "sre" }] })).toBe(403);
  expect(await statusFor(identity, { ...settings, oidcIssuer: "https://other.test" })).toBe(401);
});

test("the trail is bounded, and no flood of refusals pushes out what was done", async () => {
  const identity = ADMIN_IDENTITY;
  await audit(engine, { identity, action: "deed", outcome: "done" });
  const flood = Array.from({ length: 1400 }, (_, count) =>
    audit(engine, { identity: count % 2 ? identity : undefined, action: String(count), outcome: "refused" }),
  );
  await Promise.all(flood);
  const { items } = await searchAudit(engine.store, { limit: 5000, passes: () => true });
  const newest = Array.from({ length: 1200 }, (_, count) => String(1399 - count));
  expect(items.map(({ action }) => action)).toEqual([...newest, "deed"]);
});

test("a short admin token cannot be guessed past the limit, and X-Forwarded-For from a stranger evades nothing", async () => {
  const config = { ...service.config, failuresPerMinute: 2 };
  const statusesOf = async (tokens: string[]) => {
    const { url } = await serveInProcess({ ...service, config }, "short");
    const statuses = [];
    for (const [at, token] of tokens.entries()) {
      const headers = { "x-forwarded-for": `192.0.2.${at}` };
      statuses.push((await caller(url, token)("GET", "/whoami", { headers })).status);
    }
    return statuses;
  };
  expect(await statusesOf(["a", "b", "c", "short"])).toEqual([401, 401, 429, 429]);
  expect(await statusesOf(["short", "a", "b", "c", "short"])).toEqual([200, 401, 401, 429, 200]);
});

test("a token that expires stops working, with its watch, until it is given longer", async () => {
  const adminToken = "the-long-admin-token-of-this-test";
  const { url } = await serveInProcess(service, adminToken);
  const call = caller(url, adminToken);
  const inAnHour = () => new Date(clock.now() + 3_600_000).toISOString();
  const holder = await issue({ url, call }, { role: "viewer", expiresAt: inAnHour() });
  const watch = await openStream({ url }, holder.secret, "/clusters?watch=true");

  clock.offsetMs += 3_600_000;
  await eventually(() => expect(watch.isOver).toBe(true));
  expect((await holder("GET", "/whoami")).body.detail).toMatch(/expired at/);
  expect((await call("GET", holder.path)).body.status.phase).toBe("Expired");
  const headers = { "content-type": "application/merge-patch+json" };
  await call("PATCH", holder.path, { body: { spec: { expiresAt: inAnHour() } }, headers });
  expect((await holder("GET", "/whoami")).status).toBe(200);
});

test("an outage of Redis is no denial, and no failure of the audit", async () => {
  const identity = await newToken("outage");
  const ended = once(engine.store.redis, "end");
  engine.store.redis.disconnect();
  await ended;
  await expect(statusFor(identity)).rejects.toThrow(/Connection is closed|isn't writeable/);
  await expect(audit(engine, { identity, action: "deed", outcome: "done" })).resolves.toBeUndefined();
  await engine.store.redis.connect();
});
