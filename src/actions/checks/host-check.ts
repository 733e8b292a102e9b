import { readFileSync } from "node:fs";
import { z } from "zod";
import { checkResultSchema, stampOf, writeCheck } from "../../clusters/hosts/last-checks.ts";
import { reportType } from "../../engine/reports/report-type.ts";
import { optionsOf } from "../../engine/steps/action.ts";
import type { ActionContext, ActionInput, ActionType, PlannedAction } from "../../engine/steps/action-type.ts";
import { NO_SCOPE } from "../../engine/steps/scope.ts";
import { guardRails } from "../kubespray/review.ts";
import { pinFileAtStart } from "../ssh/pins.ts";
import { connectTimeoutSchema, hostsSchema } from "../ssh/schema.ts";
import { chooseTargets, loginStep, reachOf } from "../ssh/targets.ts";
import type { HostCheckJob } from "./host-check.program.ts";

const hostCheckSchema = z
  .strictObject({
    hosts: hostsSchema.optional().meta({ description: "An Ansible pattern. By default, all." }),
    parallel: z.int().min(1).max(500).optional().meta({ description: "Hosts at once. 50 by default." }),
    connectTimeoutSeconds: connectTimeoutSchema,
  })
  .meta({ id: "HostCheckAction" });
type HostCheckOptions = z.infer<typeof hostCheckSchema>;

const GATHER_FACTS = readFileSync(new URL("gather-facts.sh", import.meta.url), "utf8");

/** What a check found, which becomes each host's last check. */
const hostChecksReport = reportType({
  schema: z.array(checkResultSchema),
  apply(results, { tx, cluster, operation, isLate, mask }) {
    // A late report is ignored, since a newer check may have been stored.
    if (isLate) return;
    const time = new Date().toISOString();
    for (const { message, ...result } of results) {
      writeCheck(tx, cluster, { ...result, message: message && mask(message, 500), operation, time });
    }
  },
});

export const hostCheck = {
  takes: "nothing",
  options: hostCheckSchema,
  plan: planHostCheck,
  aimOf: (action) => optionsOf<HostCheckOptions>(action)?.hosts,
  reviewer: guardRails,
  filesAtStart: pinFileAtStart,
  tools: ["node"],
  reports: { hostChecks: hostChecksReport },
} satisfies ActionType<HostCheckOptions>;

function planHostCheck(
  { index, options, action, words }: ActionInput<HostCheckOptions>,
  context: ActionContext,
): PlannedAction {
  const { hosts = "all", parallel = 50, connectTimeoutSeconds } = options ?? {};
  const { logins, ...targets } = chooseTargets(context, "hostCheck.hosts", hosts);
  const job: HostCheckJob = {
    ...reachOf(context, connectTimeoutSeconds),
    hosts: logins.map((login) => ({
      ...login,
      stamp: stampOf(
        context.store,
        login.unusable ? context.openedInventory.variablesOf(login.name) : login,
        context.credentialsVersion,
      ),
    })),
    parallel,
    gatherFacts: GATHER_FACTS,
  };
  const strays = [...(action ? ["action"] : []), ...(words.length > 0 ? ["extraArgs"] : [])];
  const message = "has no meaning for a host check. Choose its hosts with hostCheck.hosts.";
  return {
    ...targets,
    ...loginStep("host-check", job, { index, context }),
    faults: [...targets.faults, ...strays.map((field) => ({ field, message }))],
    command: `check SSH, host keys and sudo on ${[hosts].flat().join(",")}`,
    identity: { hosts: targets.hosts },
    scope: NO_SCOPE,
    isReadOnly: true,
  };
}
