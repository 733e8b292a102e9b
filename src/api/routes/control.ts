// The routes that steer a change or a roll-out, such as pause, resume and approve.

import type { z } from "zod";
import type { View } from "../../engine/reading/view.ts";
import type { Order } from "../../fleet/order.ts";
import { parseOptionalBody } from "../body.ts";
import { actsOn } from "../guard.ts";
import { noQuery } from "../queries.ts";
import { jsonOrYaml, OPERATOR, type Route, type Rule, route } from "../route.ts";

interface ControlledKind<Changed> {
  plural: string;
  noun: string;
  schema: z.ZodType;
  operationIdOf: (verb: string) => string;
  present: (view: View, changed: Changed) => unknown;
}

type ControlRoute<Changed> = <Choices extends object>(
  verb: string,
  options: { summary: string; rule?: Rule; body: z.ZodType<Choices> },
  act: (order: Order, choices: Choices) => Promise<Changed>,
) => Route;

export function controlRouteOf<Changed extends { head: { state: { digest: string } } }>({
  plural,
  noun,
  schema,
  operationIdOf,
  present,
}: ControlledKind<Changed>): ControlRoute<Changed> {
  return (verb, { summary, rule = OPERATOR, body }, act) =>
    route({
      method: "post",
      path: `/${plural}/{name}/${verb}`,
      operationId: operationIdOf(verb.replace("-window", "WindowOf")),
      summary,
      rule,
      query: noQuery,
      body: { content: jsonOrYaml(body), isOptional: body.safeParse({}).success },
      replies: { 200: { description: `The ${noun} as it now is.`, schema } },
      async handle({ api, id, caller, request, response }) {
        const choices = await parseOptionalBody(request, body);
        const changed = await act({ engine: api.engine, id, caller }, choices);
        actsOn(response, plural, id, JSON.stringify({ ...choices, digest: changed.head.state.digest }));
        response.json(await present(api.view("shared"), changed));
      },
    });
}
