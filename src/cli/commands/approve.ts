import type { Command } from "commander";
import type { Client, ClusterChange, Operation, Rollout } from "../../client/index.ts";
import { type Context, contextOf } from "../context.ts";
import { clientCommand, outputOption } from "../flags.ts";
import { bareName, CHANGE, isOfKind, OPERATION, qualifiedName, ROLLOUT } from "../kinds.ts";
import { printResources } from "../output/data.ts";
import { describe } from "../output/description.ts";
import { reportFailure } from "../output/failure.ts";
import { describeChanges } from "../output/plan.ts";
import { confirm } from "../output/terminal.ts";

interface VerdictFlags {
  digest?: string;
  comment?: string;
  yes?: boolean;
}

type Subject = { collection: Client["operations" | "rollouts" | "changes"]; name: string };

function subjectOf({ client }: Context, word: string): Subject {
  if (isOfKind(word, ROLLOUT)) return { collection: client.rollouts, name: bareName(word, ROLLOUT) };
  if (isOfKind(word, CHANGE)) return { collection: client.changes, name: bareName(word, CHANGE) };
  return { collection: client.operations, name: bareName(word, OPERATION) };
}

/** Returns the digest of what was shown, so that the approval holds for nothing else. */
async function review(context: Context, { collection, name }: Subject, { yes }: VerdictFlags): Promise<string> {
  const shown = await collection.get(name);
  const { digest } = shown.status;
  context.say(await describe(context, shown));
  const changes = "changes" in collection && describeChanges(await collection.changes(name));
  if (changes) context.say(`\n${changes}`);
  if (yes) return digest;
  if (!process.stdin.isTTY) throw new Error(`To approve what is shown, add --digest ${digest}`);
  if (await confirm("Approve it?")) return digest;
  throw new Error("It was not approved.");
}

function onSubject<Flags>(
  command: Command,
  done: string,
  act: (subject: Subject, flags: Flags, context: Context) => Promise<Operation | Rollout | ClusterChange>,
): void {
  command
    .argument("<name>", "an operation, change/NAME or rollout/NAME")
    .addOption(outputOption())
    .action(async (word: string, flags: Flags) => {
      const context = contextOf(command);
      const changed = await act(subjectOf(context, word), flags, context);
      if (context.format) await printResources(context.format, changed);
      else context.say(`${qualifiedName(changed.kind, changed.metadata.name)} ${done}`);
    });
}

export function addApprove(program: Command): void {
  onSubject<VerdictFlags>(
    clientCommand(program, "approve", {
      "Review an operation, and approve it": "approve reset-edge-1",
      "Review the stages of a change, and approve them": "approve change/to-1.34",
      "Approve a whole roll-out, as its plan showed it": "approve rollout/to-1.33 --digest DIGEST",
    })
      .description("let another person's protected operation, change or roll-out start")
      .option("--digest <digest>", "the one that you reviewed; without it, it is shown and you are asked")
      .option("-y, --yes", "show it, and approve it without asking")
      .option("--comment <text>", "for the record"),
    "approved",
    async (subject, flags, context) => {
      const digest = flags.digest ?? (await review(context, subject, flags));
      const approved = await subject.collection.approve(subject.name, { digest, comment: flags.comment });
      if (approved.kind === "ClusterOperation" && approved.status.phase === "Failed") {
        process.exitCode = 1;
        await reportFailure(context, approved, { showsLog: false });
      }
      return approved;
    },
  );
  onSubject<VerdictFlags>(
    clientCommand(program, "reject", { "Say why not": "reject reset-edge-1 --comment 'It still serves traffic'" })
      .description("cancel an operation, a change or a roll-out that awaits approval")
      .option("--comment <text>", "for the record"),
    "rejected",
    ({ collection, name }, { comment }) => collection.reject(name, { comment }),
  );
  onSubject<{ comment: string }>(
    clientCommand(program, "override-window", { "Start it now": "override-window renew --comment 'Expires at noon'" })
      .description("let an operation, a change or a roll-out start outside maintenance windows")
      .requiredOption("--comment <text>", "why it cannot wait, for the record"),
    "may start outside maintenance windows",
    ({ collection, name }, { comment }) => collection.overrideWindow(name, { comment }),
  );
}
