import { type Command, Option } from "commander";
import type { AuditEntry, AuditOptions, Hook, Token, TokenRequest } from "../../client/index.ts";
import { type Context, contextOf } from "../context.ts";
import {
  type CommonFlags,
  clientCommand,
  collect,
  collectList,
  outputOption,
  timeFrom,
  wholeNumberFrom,
} from "../flags.ts";
import { documentsIn, readTextFile, sendManifests } from "../manifests.ts";
import { addHook } from "../operation-flags.ts";
import { printData, printResources } from "../output/data.ts";
import { formatFields, printTable } from "../output/fields.ts";
import { credentialOf, describePlaces, rightsFields } from "../output/rights.ts";
import { printLine } from "../output/terminal.ts";

export function addWhoAmI(program: Command): void {
  clientCommand(program, "whoami", { "See what your token may do": "whoami" })
    .description("show who the service takes you for, and your rights")
    .addOption(outputOption())
    .action(async (_flags: unknown, command: Command) => {
      const { client, format } = contextOf(command);
      const me = await client.whoAmI();
      if (format) return printData(format, me, [me.user]);
      const rights = me.rights.length > 0 ? me.rights.map(rightsFields) : [{ Role: "none" }];
      const identity = { User: me.user, "Known by": credentialOf(me), Expires: me.expiresAt };
      printLine([identity, ...rights].map(formatFields).join("\n"));
    });
}

type Spec = TokenRequest["spec"];

interface TokenFlags extends Partial<Pick<Spec, "role" | "user" | "description" | "namespaces">> {
  filename?: string;
  allNamespaces?: boolean;
  expires?: string;
  grant?: Spec["grants"];
  allowAction?: Hook[];
  allowImage?: string[];
  allowVariable?: string[];
}

const SPEC_FLAGS = "role user description namespaces allNamespaces expires grant allowAction allowImage allowVariable";

export function addCreateToken(group: Command): void {
  clientCommand(group, "token", {
    "Let a dashboard read everything": "create token dashboard --role viewer -A --user dashboard",
    "Let Alice upgrade her team's clusters for 90 days":
      "create token alice -n team-a --role operator --user alice --expires 90d --allow-variable kube_version",
    "Let a pipeline run one script of a ConfigMap":
      "create token ci --role operator --user ci --allow-action shell@hooks:drain.sh",
    "Revoke one": "delete token alice -n team-a",
  })
    .description("create a token, and print its secret this once")
    .argument("[name]")
    .option("--role <role>", "viewer, operator or admin")
    .option("--user <name>", "who holds it (default: you)")
    .option("--namespaces <names>", "where it has that role (default: that of -n)", collectList)
    .addOption(new Option("-A, --all-namespaces", "give it that role everywhere").conflicts("namespaces"))
    .option("--expires <when>", "a time, or a duration from now such as 90d (default: never)", (text) => timeFrom(text))
    .option("--grant <grants>", "image, script, arguments, variables, inventory, helm or secrets", collectList)
    .option("--allow-action <action>", "written as a hook of run is; repeatable", addHook)
    .option("--allow-image <pattern>", "repeatable", collect)
    .option("--allow-variable <names>", "which it may set to plain values", collectList)
    .option("--description <text>", "what it is for")
    .addOption(
      new Option("-f, --filename <path>", "a Token's manifest, or - for stdin").conflicts(SPEC_FLAGS.split(" ")),
    )
    .addOption(outputOption().choices(["json", "yaml"]))
    .action(async (name: string | undefined, flags: TokenFlags, command: Command) => {
      const context = contextOf(command);
      const token = await (flags.filename === undefined
        ? context.client.tokens.create({ metadata: { name }, spec: specOf(flags) })
        : createFromFile(context, flags.filename, name));
      await printToken(context, token);
    });
}

function specOf(flags: TokenFlags): Spec {
  const { role, user, description, allowAction: actions, allowImage: images, allowVariable: variables } = flags;
  if (!role) throw new Error("Give --role viewer, operator or admin.");
  const namespaces = flags.allNamespaces ? ["*"] : flags.namespaces;
  const allow = (actions ?? images ?? variables) && { actions, images, variables };
  return { role, user, description, namespaces, expiresAt: flags.expires, grants: flags.grant, allow };
}

async function createFromFile({ client }: Context, path: string, name: string | undefined): Promise<Token> {
  if (name !== undefined) throw new Error("Give a name or -f, not both.");
  const file = await readTextFile(path);
  if ((await documentsIn(file)).length !== 1) throw new Error(`${file.name} must hold one Token, and nothing else.`);
  return sendManifests([file], (text) => client.tokens.create(text));
}

/** The secret is alone on stdout, for `TOKEN=$(clusterops create token ...)`. */
async function printToken({ format }: Context, token: Token): Promise<void> {
  const { metadata, spec, status } = token;
  if (format) return printResources(format, token);
  const until = spec.expiresAt ? `until ${spec.expiresAt}` : "until it is revoked";
  const rights = `${spec.user} is ${spec.role} in ${describePlaces(spec.namespaces)}, ${until}`;
  printLine(`token/${metadata.name} created: ${rights}. Keep its secret now. It cannot be read again.`, process.stderr);
  printLine(status.token ?? "");
}

const AUDIT_HEADINGS = ["TIME", "USER", "VIA", "ADDRESS", "ACTION", "NAMESPACE", "RESOURCE", "OUTCOME", "DETAIL"];

export function addAudit(program: Command): void {
  clientCommand(program, "audit", {
    "See what Alice did today, with any of her tokens": "audit --user alice --since 24h",
    "See who was refused, and why": "audit --outcome refused",
    "See who changed a cluster": "audit -n team-a --resource clusters/edge-1",
  })
    .description("show who did what, newest first, in every namespace unless -n names one")
    .option("--user <name>", "across all of their tokens")
    .option("--action <name>", "such as submitOperation or login")
    .option("--resource <path>", "such as operations, or operations/add-node4")
    .addOption(
      new Option("--outcome <outcome>", "refused is for want of a right").choices(["done", "failed", "refused"]),
    )
    .option("--since <when>", "a time, or a duration ago such as 24h", (text) => timeFrom(text, -1))
    .option("--until <when>", "likewise, for the newest entry", (text) => timeFrom(text, -1))
    .option("--limit <count>", "only the newest", wholeNumberFrom(1), 100)
    .addOption(outputOption().choices(["json", "yaml"]))
    .action(async (flags: AuditOptions & CommonFlags, command: Command) => {
      const { client, format } = contextOf(command);
      const { user, action, resource, outcome, since, until, limit } = flags;
      const items = await client
        .inNamespace(flags.namespace || undefined)
        .audit({ user, action, resource, outcome, since, until, limit });
      if (format) return printData(format, { items }, []);
      return printTable({ headers: true }, AUDIT_HEADINGS, items.map(cellsOf), "No entries found.");
    });
}

function cellsOf({ time, actor, address, action, namespace, resource, outcome, detail }: AuditEntry): string[] {
  const via = actor?.through ?? actor?.token ?? actor?.via;
  const cells = [time.replace(/\.\d+/, ""), actor?.user, via, address, action, namespace, resource, outcome, detail];
  return cells.map((cell) => cell || "-");
}
