import { randomBytes, timingSafeEqual } from "node:crypto";
import { isIPv6 } from "node:net";
import type { Request, RequestHandler, Response } from "express";
import { audit } from "../access/audit.ts";
import { Unauthorized } from "../access/caller.ts";
import type { FailureLimit } from "../access/failure-limit.ts";
import { OidcIssuer } from "../access/oidc.ts";
import { ADMIN, type Caller } from "../access/rights.ts";
import { hashToken, TOKEN_PREFIX, UNGUESSABLE_LENGTH } from "../access/token-kind.ts";
import { callerBySecret, createToken, presentToken } from "../access/tokens.ts";
import type { Engine } from "../engine/engine.ts";
import { advised } from "../model/problem.ts";
import { Recent } from "../model/recent.ts";
import type { Service } from "../service/service.ts";
import { REQUEST_ID } from "./request-log.ts";

/** The client's address. X-Forwarded-For is believed only from --trusted-proxies. */
export function addressOf(request: Request): string {
  return (request.ip ?? "").replace(/^::ffff:(?=\d+\.)/, "").slice(0, 45);
}

/** The key for counting failed logins. For IPv6 it is the /64, since one machine can use all of it. */
export function networkOf(address: string): string {
  if (!isIPv6(address)) return address;
  const [head = [], tail = []] = address.split("::").map((half) => half.split(":").filter(Boolean));
  const groups = [...head, ...Array<string>(8 - head.length - tail.length).fill("0"), ...tail];
  return groups
    .slice(0, 4)
    .map((group) => Number.parseInt(group, 16).toString(16))
    .join(":");
}

export function callerIn(response: Response): Caller {
  return response.locals.caller as Caller;
}

/** Counts and audits a failed login. Past the limit, it throws a 429 instead. */
function noteFailedLogin(
  { engine, failures }: { engine: Engine; failures: FailureLimit },
  request: Request,
  response: Response,
  { identity, status, message: detail }: Unauthorized,
): void {
  const address = addressOf(request);
  failures.requireBelow(networkOf(address));
  failures.count(networkOf(address));
  const requestId = response.get(REQUEST_ID);
  void audit(engine, { identity, address, action: "login", outcome: "refused", status, detail, requestId });
  response.set("WWW-Authenticate", "Bearer");
}

const NO_TOKEN = {
  path: "",
  ...advised("GiveToken", "There is no token.", "Send one as Authorization: Bearer TOKEN."),
};

export function authenticate({ engine, config }: Service, adminToken: string, failures: FailureLimit): RequestHandler {
  const adminHash = Buffer.from(hashToken(adminToken));
  const issuer = config.oidcIssuer === undefined ? undefined : new OidcIssuer(config, config.oidcIssuer, engine.logger);
  const adminsNetworks = new Recent<void>(1000);

  const identify = async (secret: string | undefined, network: string): Promise<Caller> => {
    if (!secret) throw new Unauthorized(NO_TOKEN.message, undefined, [NO_TOKEN]);
    if (timingSafeEqual(Buffer.from(hashToken(secret)), adminHash)) {
      // Valid tokens skip the limit, so one broken client cannot lock out its network. A guessable token does not.
      if (adminToken.length < UNGUESSABLE_LENGTH) adminsNetworks.get(network, () => failures.requireBelow(network));
      return ADMIN;
    }
    if (secret.startsWith(TOKEN_PREFIX)) return callerBySecret(engine.store, secret);
    if (issuer && secret.split(".").length === 3) return issuer.callerBy(secret);
    throw new Unauthorized("The token is wrong.");
  };

  return async (request, response, next) => {
    const network = networkOf(addressOf(request));
    try {
      response.locals.caller = await identify(
        /^Bearer +(\S+)$/i.exec(request.get("authorization") ?? "")?.[1],
        network,
      );
    } catch (error) {
      if (error instanceof Unauthorized) noteFailedLogin({ engine, failures }, request, response, error);
      throw error;
    }
    next();
  };
}

const LINK_MS = 15 * 60_000;
const TOKEN_MS = 7 * 86_400_000;

/** A one-time code that a local start prints. The admin token itself would stay in terminal and browser history. */
export class SignInCode {
  readonly text = randomBytes(24).toString("base64url");
  #expiry = Date.now() + LINK_MS;

  spend(given: string): boolean {
    const isRight = timingSafeEqual(Buffer.from(hashToken(given)), Buffer.from(hashToken(this.text)));
    if (!isRight || Date.now() > this.#expiry) return false;
    this.#expiry = 0;
    return true;
  }
}

/** Takes the code as a bearer token, once, and answers with a new admin's token. */
export function signIn(engine: Engine, code: SignInCode | undefined, failures: FailureLimit): RequestHandler {
  return async (request, response) => {
    if (!code?.spend(request.get("authorization")?.replace(/^Bearer /, "") ?? "")) {
      const error = new Unauthorized("This link has been used, or is more than 15 minutes old. Sign in with a token.");
      noteFailedLogin({ engine, failures }, request, response, error);
      throw error;
    }
    const metadata = { name: `console-${randomBytes(4).toString("hex")}` };
    const spec = { role: "admin" as const, expiresAt: new Date(engine.store.now() + TOKEN_MS).toISOString() };
    const token = await engine.store.transact((tx) => createToken(tx, ADMIN, { metadata, spec }, { isSession: true }));
    const subject = { namespace: token.head.metadata.namespace, resource: `tokens/${metadata.name}` };
    await audit(engine, {
      identity: ADMIN.identity,
      address: addressOf(request),
      action: "signIn",
      outcome: "done",
      ...subject,
    });
    response.status(201).json(presentToken(token, engine.store.now(), token.secret));
  };
}
