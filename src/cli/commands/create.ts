import { isUtf8 } from "node:buffer";
import { readdirSync } from "node:fs";
import { basename, join } from "node:path";
import type { Command } from "commander";
import { ApiError, type ConfigMapRequest, type SecretRequest } from "../../client/index.ts";
import { type Context, contextOf } from "../context.ts";
import { acceptConnectionFlagsFirst, clientCommand, collect, outputOption } from "../flags.ts";
import { type AnyResource, qualifiedName } from "../kinds.ts";
import { isFile, isFolder, readBytes, textFileOf } from "../manifests.ts";
import { printResources } from "../output/data.ts";
import { unlessMissing } from "../output/errors.ts";
import { addCreateToken } from "./access.ts";

interface CreateFlags {
  fromFile: string[];
  replace?: boolean;
}

type Request = (ConfigMapRequest & { kind: "ConfigMap" }) | (SecretRequest & { kind: "Secret" });

export function addCreate(program: Command): void {
  const group = program.command("create").description("create a ConfigMap or a Secret from files, or a token");
  acceptConnectionFlagsFirst(group);
  const configMap = clientCommand(group, "configmap", {
    "Store a folder of playbooks, or store it again": "create configmap playbooks --from-file playbooks/ --replace",
    "Store a chart's archive": "create configmap web-chart --from-file web-1.2.0.tgz",
  });
  fromFiles(configMap.alias("cm").description("store playbooks, scripts, values or a chart")).action(
    async (name: string, flags: CreateFlags) => {
      const contents = configMapContents(await readDataFiles(flags.fromFile));
      await store(contextOf(configMap), name, { kind: "ConfigMap", metadata: { name }, ...contents }, flags);
    },
  );
  const secret = clientCommand(group, "secret", {
    "Store an SSH key, for a cluster's sshAuthRef": "create secret fleet-ssh --from-file ssh-privatekey=id_ed25519",
    "Take a value from standard input": "create secret fleet-hook --from-file token=- < token.txt",
  });
  fromFiles(secret.description("store keys and passwords, sealed")).action(async (name: string, flags: CreateFlags) => {
    // Keeps the exact bytes, since a password may hold anything.
    const data = encoded(await readDataFiles(flags.fromFile));
    await store(contextOf(secret), name, { kind: "Secret", metadata: { name }, data }, flags);
  });
  addCreateToken(group);
}

function fromFiles(command: Command): Command {
  const help = "a file, each file of a folder, or - for stdin; the key is the file's name by default; repeatable";
  return command
    .argument("<name>")
    .requiredOption("--from-file <[key=]path>", help, collect)
    .option("--replace", "if it exists, replace it whole")
    .addOption(outputOption());
}

async function store(context: Context, name: string, request: Request, { replace }: CreateFlags): Promise<void> {
  const { client, format } = context;
  const outcome = await (replace ? replaceWhole : create)(context, name, request);
  if (!format) return context.say(`${qualifiedName(request.kind, name)} ${outcome}`);
  return printResources(format, await (request.kind === "Secret" ? client.secrets : client.configMaps).get(name));
}

/** Sends the existing uid, so that apply treats the document as a full copy and removes the other keys. */
async function replaceWhole({ client }: Context, name: string, request: Request): Promise<string | undefined> {
  const collection = request.kind === "Secret" ? client.secrets : client.configMaps;
  const existing = await unlessMissing<AnyResource>(collection.get(name));
  const metadata = { ...request.metadata, uid: existing?.metadata.uid };
  return (await client.apply([{ ...request, metadata }], { track: false })).items[0]?.outcome;
}

async function create({ client }: Context, name: string, request: Request): Promise<"created"> {
  try {
    await (request.kind === "Secret" ? client.secrets.create(request) : client.configMaps.create(request));
    return "created";
  } catch (error) {
    if (!(error instanceof ApiError) || error.code !== "AlreadyExists") throw error;
    throw new Error(`${qualifiedName(request.kind, name)} already exists. To replace it, add --replace.`, {
      cause: error,
    });
  }
}

/** One key of a ConfigMap or a Secret. */
interface DataFile {
  key: string;
  path: string;
  bytes: Buffer;
}

/** Files with these names must decode as text, in any supported encoding. */
const TEXT_NAME = /\.(?:ya?ml|json|ini|sh)$/i;

/** Each source is `[KEY=]PATH`, as for kubectl. */
export async function readDataFiles(sources: string[]): Promise<DataFile[]> {
  const entries = sources.flatMap(entriesOf);
  if (entries.filter(({ path }) => path === "-").length > 1) throw new Error("Only one key can come from stdin.");
  const files: DataFile[] = [];
  for (const { key, path } of entries) {
    const earlier = files.find((file) => file.key === key);
    if (earlier) throw new Error(`${earlier.path} and ${path} both give the key "${key}". Rename one with KEY=PATH.`);
    files.push({ key, path, bytes: await readBytes(path) });
  }
  return files;
}

function entriesOf(source: string): Omit<DataFile, "bytes">[] {
  const [, key, path = source] = /^([^=/]+)=(.*)$/s.exec(source) ?? [];
  if (path === "" || (path === "-" && !key)) throw new Error("--from-file takes PATH, KEY=PATH, or KEY=- for stdin.");
  if (path === "-" || !isFolder(path)) return [{ key: key ?? basename(path), path }];
  if (key) throw new Error(`${path} is a folder, whose files give their own keys. Leave out "${key}=".`);

  const names = readdirSync(path).filter((name) => !name.startsWith(".") && isFile(join(path, name)));
  if (names.length === 0) throw new Error(`${path} holds no file. The folders within it are not read.`);
  return names.toSorted().map((name) => ({ key: name, path: join(path, name) }));
}

export function configMapContents(files: DataFile[]): Pick<ConfigMapRequest, "data" | "binaryData"> {
  const isText = ({ key, bytes }: DataFile): boolean => TEXT_NAME.test(key) || (isUtf8(bytes) && !bytes.includes(0));
  const textOf = ({ key, path, bytes }: DataFile): string =>
    TEXT_NAME.test(key) ? textFileOf(path, bytes).text : bytes.toString();
  const binaries = files.filter((file) => !isText(file));
  return {
    data: Object.fromEntries(files.filter(isText).map((file) => [file.key, textOf(file)])),
    binaryData: binaries.length > 0 ? encoded(binaries) : undefined,
  };
}

function encoded(files: DataFile[]): Record<string, string> {
  return Object.fromEntries(files.map(({ key, bytes }) => [key, bytes.toString("base64")]));
}
