import { advice } from "./advice.ts";
import { apply } from "./apply.ts";
import { client } from "./client.ts";
import { create } from "./create.ts";
import { get } from "./get.ts";
import { plan } from "./plan.ts";
import { prune } from "./prune.ts";
import { restart } from "./restart.ts";
import { run } from "./run.ts";
import { Workbench } from "./workbench.ts";

const bench = new Workbench();

// `get` comes first, since it lists all that the service has.
for (const suite of [get, apply, plan, prune, run, create, advice, client, restart]) suite(bench);
