import type { Command } from "commander";
import type { AttentionItem } from "../../client/index.ts";
import { abbreviate } from "../../model/text.ts";
import { type Context, contextOf } from "../context.ts";
import { clientCommand } from "../flags.ts";
import { qualifiedName } from "../kinds.ts";
import { printItems } from "../output/data.ts";
import { elapsed, printTable } from "../output/fields.ts";

const HEADINGS = ["ID", "REASON", "SUBJECT", "CLUSTER", "AGE", "MESSAGE"];

interface AttentionFlags {
  allNamespaces?: boolean;
  cluster?: string;
  selector?: string;
  fieldSelector?: string;
  watch?: boolean;
  limit?: number;
  headers: boolean;
}

const subjectOf = ({ kind, name }: AttentionItem): string => qualifiedName(kind, name);

export async function getAttention(context: Context, flags: AttentionFlags, names: string[]): Promise<void> {
  const { allNamespaces, cluster, limit, headers } = flags;
  if (names.length > 0 || flags.selector || flags.fieldSelector || flags.watch) {
    throw new Error("get attention takes no names, selectors or --watch. Narrow it with --cluster.");
  }
  const client = allNamespaces ? context.client.inNamespace(undefined) : context.client;
  const items = (await client.attention.list({ cluster })).slice(0, limit);
  if (context.format) return printItems(context.format, items, subjectOf);
  const rows = items.map((item) => [
    ...(allNamespaces ? [item.namespace] : []),
    item.id,
    item.reason,
    subjectOf(item),
    item.cluster ?? "-",
    elapsed(item.time),
    abbreviate(item.message, 120),
  ]);
  const none = `Nothing needs a person${allNamespaces ? "" : ` in the namespace "${context.namespace}"`}.`;
  return printTable({ headers }, allNamespaces ? ["NAMESPACE", ...HEADINGS] : HEADINGS, rows, none);
}

export function addDismiss(program: Command): void {
  clientCommand(program, "dismiss", {
    "Take a failure that you have dealt with off the list": "dismiss operation/add-node4",
    "Dismiss one of a cluster's several items, by its id": "dismiss 5d41402abc4b",
  })
    .description('take items off the list of "get attention", and change nothing else')
    .argument("<items...>", "each an id, or a subject such as operation/NAME or cluster/NAME")
    .action(async (wanted: string[], _flags: unknown, command: Command) => {
      const { client, namespace, say } = contextOf(command);
      const listed = await client.attention.list();
      const chosen = wanted.flatMap((word) => {
        const items = listed.filter((item) => [item.id, item.name, subjectOf(item)].includes(word));
        if (items.length === 0) throw new Error(`"${word}" does not need a person in the namespace "${namespace}".`);
        return items;
      });
      for (const item of new Set(chosen)) {
        await client.attention.dismiss(item.id);
        say(`${subjectOf(item)} dismissed: ${item.reason}`);
      }
    });
}
