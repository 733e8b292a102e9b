import { createHash, timingSafeEqual } from "node:crypto";
import type { RequestHandler } from "express";
import { Problem } from "../resources/problem.ts";

const fingerprint = (token: string): Buffer => createHash("sha256").update(token).digest();

export function requireToken(adminToken: string): RequestHandler {
  const expected = fingerprint(adminToken);
  return (request, response, next) => {
    const given = /^Bearer +(\S+)$/i.exec(request.get("authorization") ?? "")?.[1];
    if (given && timingSafeEqual(fingerprint(given), expected)) return next();
    response.set("WWW-Authenticate", "Bearer");
    const advice = "Send the admin token as Authorization: Bearer TOKEN.";
    throw new Problem(401, "Unauthorized", given ? "The token is wrong." : `There is no token. ${advice}`);
  };
}
