import { Router } from "express";
import { z } from "zod";
import { audit } from "../access/audit.ts";
import { FailureLimit } from "../access/failure-limit.ts";
import type { Receipt } from "../fleet/automations/status.ts";
import { receive, Unverified } from "../fleet/automations/webhooks/receive.ts";
import { nameSchema, namespaceSchema } from "../model/envelope.ts";
import { parse } from "../model/validation.ts";
import type { Service } from "../service/service.ts";
import { addressOf, networkOf } from "./authenticate.ts";
import { receiveBody } from "./body.ts";
import { refuseOtherMethods } from "./problems.ts";
import { REQUEST_ID } from "./request-log.ts";
import { expressPathOf } from "./route.ts";

export const HOOK_PATH = "/hooks/{namespace}/{automation}/{source}";

export const hookParams = z.object({ namespace: namespaceSchema, automation: nameSchema, source: nameSchema });

/** Webhooks are routed before the API's authentication: a sender authenticates with the event source's token. */
export function hooks({ engine, config }: Service): Router {
  const failures = new FailureLimit("webhooks", config.failuresPerMinute);

  const router = Router();
  router
    .route(expressPathOf(HOOK_PATH))
    .post(receiveBody(), async (request, response) => {
      response.locals.route = HOOK_PATH;
      const { namespace, automation, source } = parse(hookParams, { ...request.params });
      const hook = { id: { namespace, name: automation }, source };
      const address = addressOf(request);
      const network = networkOf(address);
      const body: unknown = request.body;
      const delivery = {
        header: (name: string) => request.get(name),
        body: Buffer.isBuffer(body) ? body : Buffer.alloc(0),
        requireChance: () => failures.requireBelow(network),
      };
      const receipt = await receive(engine, hook, delivery).catch((error: unknown) => {
        if (!(error instanceof Unverified)) throw error;
        failures.requireBelow(network);
        failures.count(network);
        const subject = { namespace, resource: `automations/${automation}` };
        const ending = { outcome: "refused", status: error.status, detail: `${source}: ${error.message}` } as const;
        const requestId = response.get(REQUEST_ID);
        void audit(engine, { action: "receiveWebhook", address, requestId, ...subject, ...ending });
        throw error;
      });
      response.status(mayRun(receipt) ? 202 : 200).json(receipt);
    })
    .all(refuseOtherMethods(["post"]));
  return router;
}

/** A flood can evict a firing from the record before its sender is answered. The delivery was still stored. */
function mayRun({ outcome, firings }: Receipt): boolean {
  const runs = (firing: Receipt["firings"][number]): boolean => ["Submitted", "Pending"].includes(firing.outcome);
  return outcome === "Accepted" && (firings.length === 0 || firings.some(runs));
}
