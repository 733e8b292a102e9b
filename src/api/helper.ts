// Parsing, masking and planning a large inventory take seconds, and cannot be interrupted. So the API hands such requests
// to a process of its own, which serves the same routes on a loopback port.

import { type ChildProcess, fork } from "node:child_process";
import { randomBytes, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { pipeline } from "node:stream/promises";
import type { Request, RequestHandler, Response } from "express";
import type { Caller } from "../access/rights.ts";
import { hashToken } from "../access/token-kind.ts";
import { messageOf, Problem, unavailable } from "../model/problem.ts";
import { HttpClient, type Incoming } from "../platform/http/client.ts";
import type { Config } from "../service/config.ts";
import type { Service } from "../service/service.ts";
import { addressOf, callerIn } from "./authenticate.ts";
import { REQUEST_ID } from "./request-log.ts";

/** The helper exits after this long without a request, which gives its memory back. */
const IDLE_MS = 10 * 60_000;
const CALLER_HEADER = "clusterops-caller";
/** These describe one connection, or a body that has been decoded since. */
const NOT_PASSED_ON = /^(?:connection|keep-alive|upgrade|te|expect|host|(?:transfer|content)-encoding|content-length)$/;

/** The helper's first message from its parent. It answers with its port. */
export interface HelperStart {
  config: Config;
  secret: string;
}

interface Running {
  child: ChildProcess;
  secret: string;
  client: Promise<{ origin: string; http: HttpClient }>;
}

export class Helper {
  readonly #service: Service;
  readonly #program: URL;
  #running: Running | undefined;
  #inFlight = 0;
  #idleTimer: NodeJS.Timeout | undefined;

  constructor(service: Service, program: URL) {
    this.#service = service;
    this.#program = program;
  }

  /** Has the helper answer a request that has passed its guard. The helper audits it. */
  async forward(request: Request, response: Response): Promise<void> {
    this.#inFlight++;
    clearTimeout(this.#idleTimer);
    try {
      const { statusCode, headers, body } = await this.#send(request, response);
      response.locals.called = undefined;
      response.status(statusCode).set(passedOn(headers));
      if (headers["content-length"]) response.set("content-length", headers["content-length"]);
      // If either side goes, pipeline() closes the other, which is all there is to do.
      await pipeline(body, response).catch(() => undefined);
    } finally {
      if (--this.#inFlight === 0) this.#idleTimer = setTimeout(() => void this.stop(), IDLE_MS).unref();
    }
  }

  async stop(): Promise<void> {
    const child = this.#running?.child;
    this.#running = undefined;
    if (child?.kill("SIGKILL")) await once(child, "exit");
  }

  async #send(request: Request, response: Response): Promise<Incoming> {
    try {
      this.#running ??= this.#start();
      const { secret, client } = this.#running;
      const headers = {
        ...passedOn(request.headers),
        authorization: secret,
        [CALLER_HEADER]: Buffer.from(JSON.stringify(callerIn(response))).toString("base64"),
        [REQUEST_ID]: response.get(REQUEST_ID),
        "x-forwarded-for": addressOf(request),
      };
      const { origin, http } = await client;
      const url = Object.assign(new URL(origin), { pathname: request.path, search: searchOf(request) });
      return await http.send(url, { method: request.method, headers, body: request.body as Buffer | undefined });
    } catch (error) {
      this.#service.engine.logger.error({ cause: messageOf(error) }, "the helper process did not answer");
      const advice = "A write may have been stored. Repeat it with the same name or Idempotency-Key.";
      throw unavailable("HelperFailed", `The process that serves large requests did not answer. ${advice}`);
    }
  }

  #start(): Running {
    const { config, connection } = this.#service;
    // In a group of its own, it outlasts a Ctrl-C and finishes its requests. It exits as soon as its parent has gone.
    const child = fork(this.#program, { stdio: ["ignore", "ignore", "inherit", "ipc"], detached: true });
    const secret = randomBytes(32).toString("hex");
    const embedded = config.redisUrl ? {} : { redisUrl: `unix://${connection.path}`, redisPassword: undefined };
    const client = new Promise<Awaited<Running["client"]>>((resolve, reject) => {
      const forget = (cause: unknown): void => {
        if (this.#running?.child === child) this.#running = undefined;
        reject(new Error(`It ended before it was ready: ${messageOf(cause)}`));
      };
      child.on("error", forget).once("exit", (code, signal) => forget(code ?? signal));
      child.once("message", (port: number) => {
        const origin = `http://127.0.0.1:${port}`;
        resolve({ origin, http: new HttpClient(new URL(origin)) });
      });
    });
    child.send({ config: { ...config, ...embedded }, secret } satisfies HelperStart);
    return { child, secret, client };
  }
}

function searchOf({ originalUrl }: Request): string {
  return /\?[^#]*/.exec(originalUrl)?.[0] ?? "";
}

function passedOn(headers: Request["headers"]): Request["headers"] {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !NOT_PASSED_ON.test(name)));
}

/** In the helper, this takes the place of authentication. Only its parent knows the secret. */
export function trustParent(secret: string): RequestHandler {
  const hash = Buffer.from(hashToken(secret));
  return (request, response, next) => {
    if (!timingSafeEqual(Buffer.from(hashToken(request.get("authorization") ?? "")), hash))
      throw new Problem(401, "Unauthorized", "This port serves only the process that opened it.");
    response.locals.caller = JSON.parse(Buffer.from(request.get(CALLER_HEADER) ?? "", "base64").toString()) as Caller;
    response.set(REQUEST_ID, request.get(REQUEST_ID));
    next();
  };
}
