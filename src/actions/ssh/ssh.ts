import { readFileSync } from "node:fs";
import type { z } from "zod";
import { optionsOf } from "../../engine/steps/action.ts";
import type { ActionContext, ActionInput, ActionType, PlannedAction } from "../../engine/steps/action-type.ts";
import { joinWords } from "../../model/shell-words.ts";
import { withFinalNewline, withUnixLines } from "../../model/text.ts";
import { argumentsMasking } from "../../platform/secrets/mask-arguments.ts";
import { scriptMasking } from "../../platform/secrets/masks.ts";
import { namesDestructivePlaybook } from "../ansible/playbook-options.ts";
import { guardRails } from "../kubespray/review.ts";
import { hostKeysReport, pinFileAtStart } from "./pins.ts";
import { sshSchema } from "./schema.ts";
import type { SshJob } from "./ssh.program.ts";
import { chooseTargets, loginStep, reachOf } from "./targets.ts";

const KEEPER = readFileSync(new URL("run-command.sh", import.meta.url), "utf8");

type SshOptions = z.infer<typeof sshSchema>;

export const ssh = {
  takes: "script",
  options: sshSchema,
  plan: planSsh,
  aimOf: (action) => optionsOf<SshOptions>(action)?.hosts,
  grant: "script",
  protectedAs: ["ssh"],
  isDestructive: namesDestructivePlaybook,
  reviewer: guardRails,
  filesAtStart: pinFileAtStart,
  tools: ["node"],
  reports: { hostKeys: hostKeysReport },
  takesRetryLimit: true,
} satisfies ActionType<SshOptions>;

function planSsh(input: ActionInput<SshOptions>, context: ActionContext): PlannedAction {
  const { index, options, action, words, content } = input;
  const {
    hosts,
    batchSize = 10,
    maxFailures = 0,
    become = true,
    timeoutSeconds,
    ...link
  } = options ?? { hosts: "all" };
  const { logins, ...targets } = chooseTargets(context, "ssh.hosts", hosts, become);
  const job: SshJob = {
    ...reachOf(context, link.connectTimeoutSeconds, link.silenceSeconds),
    hosts: logins,
    usesSudo: become,
    batchSize,
    maxFailures,
    task: action,
    command: { keeper: KEEPER, script: withFinalNewline(withUnixLines(content ?? action)), words, timeoutSeconds },
  };
  const shownWords = joinWords([argumentsMasking.mask(words)].flat());
  const how = `on ${[hosts].flat().join(",")}, ${batchSize} at a time${become ? "" : ", without sudo"}`;
  return {
    ...targets,
    ...loginStep("ssh", job, { index, context }),
    faults: [...(options ? targets.faults : []), ...faultsOf(input)],
    command: `${how}: ${scriptMasking.mask(withUnixLines(action))} ${shownWords}`.trimEnd(),
    identity: { hosts: targets.hosts, batchSize, maxFailures, become },
    scope: "cluster",
    isReadOnly: false,
  };
}

function faultsOf({ options, words, content = "" }: ActionInput): PlannedAction["faults"] {
  const faults: PlannedAction["faults"] = [];
  if (!options) faults.push({ field: "ssh", message: "is required, to say where it runs: such as {hosts: all}." });
  if (argumentsMasking.secrets(words).length > 0) {
    const message = "holds a secret that would show in each host's process list. Put it in the command's text.";
    faults.push({ field: "extraArgs", message });
  }
  if (content.includes("\0")) faults.push({ field: "action", message: "must be a script, but holds a NUL character." });
  return faults;
}
