import { type JWTPayload, SignJWT, UnsecuredJWT } from "jose";
import { describe, expect, onTestFinished, test } from "vitest";
import { readConfig } from "../../src/service/config.ts";
import { eventually } from "../support/beacon.ts";
import { openInProcess, serveInProcess } from "../support/in-process.ts";
import { caller } from "../support/service.ts";
import { FLAGS, RULES, seconds, startIssuer } from "./issuer.ts";
import { openStream } from "./team.ts";

test("claims give the roles of every rule that they fit, and only those claims are kept", async () => {
  const { sign, login } = await startIssuer();
  const rolesOf = async (claims: JWTPayload) => (await login(sign(claims))).bindings.map(({ role }) => role);
  expect(await rolesOf({ groups: ["dev", "ops"], realm: { roles: ["audit"] } })).toEqual(["operator", "viewer"]);
  expect(await rolesOf({ groups: "ops" })).toEqual(["operator"]);
  expect(await rolesOf({ groups: ["devops", ["ops"], { ops: true }] })).toEqual([]);
  expect(await rolesOf({ email: "root@example.test", email_verified: true })).toEqual(["admin"]);
  expect(await rolesOf({ email: "root@example.test", email_verified: false })).toEqual([]);
  const { identity } = await login(sign({ groups: ["dev", "ops"], phone: "1" }));
  expect(identity).toEqual({ via: "oidc", user: "alice", issuer: expect.any(String), claims: { groups: ["ops"] } });
});

test("a token that is not good is refused, with the reason", async () => {
  const { sign, login, good } = await startIssuer();
  const bad: [string | Promise<string>, RegExp][] = [
    [sign({ aud: "other" }), /--oidc-audience/],
    [sign({ iss: "https://other.test" }), /--oidc-issuer/],
    [sign({ exp: seconds() - 1 }), /expired/],
    [sign({ exp: undefined }), /no expiry/],
    [sign({ nbf: seconds() + 600 }), /not valid yet/],
    [sign({ sub: undefined }), /names no user/],
    [sign({}, "new", "old"), /not signed/],
    [sign({}, "new"), /not signed/],
    [new UnsecuredJWT(good).encode(), /not signed/],
    [new SignJWT(good).setProtectedHeader({ alg: "HS256", kid: "old" }).sign(new Uint8Array(32)), /not signed/],
    ["a.b.c", /malformed/],
  ];
  for (const [token, reason] of bad) {
    await expect(login(token)).rejects.toMatchObject({ status: 401, message: expect.stringMatching(reason) });
  }
});

test("a new key is taken up, a withdrawn one is dropped, and unknown ones cause no flood", async () => {
  const { state, sign, login } = await startIssuer();
  await login(sign());
  for (const kid of "abcde") await expect(login(sign({}, "new", kid))).rejects.toMatchObject({ status: 401 });
  expect(state.reads).toBe(1);
  Object.assign(state, { published: ["new"], now: 10_000 });
  await login(sign({}, "new"));
  await expect(login(sign())).rejects.toMatchObject({ status: 401 });

  Object.assign(state, { published: ["old"], now: 600_000 });
  const token = await sign({}, "new");
  await expect.poll(() => login(token).catch(() => "refused")).toBe("refused");
});

test("an outage of the issuer is no denial, and its known keys serve through a day of it", async () => {
  const { state, sign, login } = await startIssuer();
  await login(sign());
  Object.assign(state, { isUp: false, now: 3600_000 });
  expect((await login(sign())).identity.user).toBe("alice");
  await expect(login(sign({}, "new"))).rejects.toMatchObject({ status: 503 });
  state.now = 25 * 3600_000;
  await expect(login(sign())).rejects.toMatchObject({ status: 503 });
  Object.assign(state, { isUp: true, now: state.now + 10_000 });
  expect((await login(sign())).identity.user).toBe("alice");
});

test("a watch ends with its token, and a user with no role can only ask who they are", async () => {
  const { url: oidcIssuer, sign } = await startIssuer();
  const service = await openInProcess({ ...FLAGS, oidcIssuer });
  onTestFinished(() => service.shutdown.run());
  const api = await serveInProcess(service, "admin");
  const stranger = caller(api.url, await sign());
  expect((await stranger("GET", "/whoami")).body).toMatchObject({ user: "alice", via: "oidc", rights: [] });
  expect((await stranger("GET", "/clusters")).body).toMatchObject({
    status: 403,
    detail: expect.stringMatching(/no role/),
  });

  const watchFor = async (lifetime: number) =>
    openStream(api, await sign({ groups: "ops", exp: Date.now() / 1000 + lifetime }), "/clusters?watch=true");
  // On a busy machine, so short a life may be over when it arrives.
  const [lasting, brief] = [await watchFor(600), await eventually(() => watchFor(0.5))];
  await eventually(() => expect(brief.isOver).toBe(true));
  expect(lasting.isOver).toBe(false);
  lasting.close();
});

describe("the settings", () => {
  const oidcIssuer = "https://id.test";
  const rules = (more: object) => JSON.stringify([{ ...RULES[0], ...more }]);
  test.each([
    [{ oidcIssuer }, /go together/],
    [{ ...FLAGS, oidcIssuer: "http://id.test" }, /--oidc-issuer must be an https URL/],
    [
      { ...FLAGS, oidcIssuer, oidcRoles: rules({ role: "operater" }) },
      /--oidc-roles\[0\].role .*Did you mean "operator"/,
    ],
    [{ ...FLAGS, oidcIssuer, oidcRoles: rules({ namespaces: undefined }) }, /namespaces is required/],
    [{ ...FLAGS, oidcIssuer, oidcRoles: rules({ allow: { actions: [{ actionType: "x" }] } }) }, /actionType must be/],
    [{ trustedProxies: "proxy.test" }, /addresses or CIDRs/],
  ])("refuse %j", (flags, complaint) => {
    expect(() => readConfig(flags, {})).toThrow(complaint);
  });
});
