import { exportJWK, generateKeyPair, type JWTPayload, SignJWT } from "jose";
import { pino } from "pino";
import { onTestFinished } from "vitest";
import { OidcIssuer } from "../../src/access/oidc.ts";
import { readConfig } from "../../src/service/config.ts";
import { serveHttp } from "../support/http.ts";

export const RULES = [
  { claim: "groups", value: "ops", role: "operator", namespaces: ["a"] },
  { claim: "realm.roles", value: "audit", role: "viewer", namespaces: ["*"] },
  { claim: "email", value: "root@example.test", role: "admin", namespaces: ["*"] },
];
export const FLAGS = { oidcAudience: "clusterops", oidcRoles: JSON.stringify(RULES) };
export const seconds = () => Math.floor(Date.now() / 1000);

/** An issuer whose keys and health a test can change, with the clock that its keys age by. */
export async function startIssuer() {
  const pairs = { old: await generateKeyPair("ES256"), new: await generateKeyPair("ES256") };
  const state = { published: ["old"] as (keyof typeof pairs)[], isUp: true, reads: 0, now: 0 };
  const jwks = await Promise.all(
    Object.entries(pairs).map(async ([kid, pair]) => ({ kid, ...(await exportJWK(pair.publicKey)) })),
  );
  const server = await serveHttp((request, response) => {
    const isKeys = request.url === "/keys";
    if (isKeys) state.reads++;
    const keys = jwks.filter(({ kid }) => state.published.some((published) => published === kid));
    response.statusCode = state.isUp ? 200 : 502;
    response.end(JSON.stringify(isKeys ? { keys } : { issuer: server.url, jwks_uri: `${server.url}/keys` }));
  });
  onTestFinished(() => server.close());
  const config = readConfig({ ...FLAGS, oidcIssuer: server.url }, {});
  const issuer = new OidcIssuer(config, server.url, pino({ level: "silent" }), () => state.now);
  const good = { iss: server.url, aud: "clusterops", sub: "alice", exp: seconds() + 600 };
  const sign = (claims: JWTPayload = {}, key: keyof typeof pairs = "old", kid: string = key) =>
    new SignJWT({ ...good, ...claims }).setProtectedHeader({ alg: "ES256", kid }).sign(pairs[key].privateKey);
  const login = async (token: string | Promise<string>) => issuer.callerBy(await token);
  return { url: server.url, state, good, sign, login };
}
