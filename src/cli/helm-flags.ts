import { isUtf8 } from "node:buffer";
import { existsSync, readFileSync } from "node:fs";
import { InvalidArgumentError, Option } from "commander";
import type { Hook, Reference } from "../client/index.ts";
import { isObject, type JsonObject, parseJson } from "../model/json.ts";
import { readReference } from "../model/reference-text.ts";
import { collect, readSecretReference, wholeNumberFrom, wholeSeconds } from "./flags.ts";
import { assign, BadAssignment, SET_FLAGS } from "./helm-set.ts";
import { readTextFile } from "./manifests.ts";

type HelmSpec = NonNullable<Hook["helm"]>;
type ValuesSource = NonNullable<HelmSpec["valuesFrom"]>[number];

export interface HelmFlags {
  helm?: string;
  release?: Reference;
  chart?: string;
  repo?: string;
  repoSecret?: Reference;
  plainHttp?: boolean;
  chartConfigmap?: Reference;
  chartVersion?: string;
  values?: string[];
  set?: string[];
  setString?: string[];
  setJson?: string[];
  setFile?: string[];
  setLiteral?: string[];
  valuesFrom?: ValuesSource[];
  dropEmptyValues?: boolean;
  toRevision?: number;
  helmTimeout?: number;
  createNamespace?: boolean;
  installIfMissing?: boolean;
  rollbackOnFailure?: boolean;
}

export function helmOptions(): Option[] {
  const options = [
    new Option("--helm <action>", "what to do with a release")
      .choices(["install", "upgrade", "configure", "rollback", "uninstall", "purge"])
      .conflicts(["playbook", "shell"]),
    new Option("--release <[namespace/]name>", "the release, in the managed cluster").argParser(readReference),
    new Option("--chart <name>", "a chart in --repo, a key of --chart-configmap, or an address"),
    new Option("--repo <url>", "an https:// repository or an oci:// registry"),
    new Option("--repo-secret <[namespace/]name>", "a Secret with its login; vault:PATH for one in Vault").argParser(
      readSecretReference,
    ),
    new Option("--plain-http", "the registry has no TLS"),
    new Option("--chart-configmap <[namespace/]name>", "a ConfigMap with the chart's archive").argParser(readReference),
    new Option("--chart-version <range>", "a version or a range (default: the newest)"),
    new Option("--values <file>", "values in YAML or JSON; repeatable").argParser(collect),
    new Option("--set <path=value,...>", "values, typed as Helm types them; repeatable").argParser(collect),
    new Option("--set-string <path=value,...>", "values that are text; repeatable").argParser(collect),
    new Option("--set-json <path=json,...>", "values in JSON, or one JSON object; repeatable").argParser(collect),
    new Option("--set-file <path=file,...>", "values that are the texts of files; repeatable").argParser(collect),
    new Option("--set-literal <path=value>", "one text, with no escapes; repeatable").argParser(collect),
    new Option(
      "--values-from <source>",
      "configmap/NAME, secret/NAME or vault/PATH, then [:KEY[=PATH]]; repeatable",
    ).argParser(addSource),
    new Option("--drop-empty-values", "remove empty strings from the values"),
    new Option("--to-revision <number>", "for rollback (default: the last good one)").argParser(wholeNumberFrom(1)),
    new Option("--helm-timeout <duration>", "how long workloads may take (default: 5m)").argParser(wholeSeconds),
    new Option("--create-namespace", "create the release's namespace if it is absent"),
    new Option("--install-if-missing", "let upgrade install a release that is absent"),
    new Option("--rollback-on-failure", "undo it if it fails"),
  ];
  return options.map((option) => option.helpGroup("A Helm release:"));
}

export async function helmActionFrom(flags: HelmFlags): Promise<Hook | undefined> {
  const { helm: action, release } = flags;
  if (action === undefined) {
    const stray = helmOptions().find((option) => flags[option.attributeName() as keyof HelmFlags] !== undefined);
    if (stray) throw new Error(`${stray.long} needs --helm, with an action such as install.`);
    return undefined;
  }
  if (!release) throw new Error("Name the release with --release [NAMESPACE/]NAME.");
  const { chart, plainHttp, valuesFrom, dropEmptyValues, createNamespace, installIfMissing, rollbackOnFailure } = flags;
  if (chart && /^[./~]/.test(chart)) {
    throw new Error(
      `--chart ${chart} is a path, which the service cannot read. Store the archive that "helm package" makes with ` +
        '"clusterops create configmap NAME --from-file ARCHIVE", and give --chart-configmap NAME.',
    );
  }
  const helm: HelmSpec = {
    chart,
    plainHttp,
    valuesFrom,
    dropEmptyValues,
    createNamespace,
    installIfMissing,
    rollbackOnFailure,
    release: release.name,
    namespace: release.namespace,
    repository: flags.repo,
    secretRef: flags.repoSecret,
    chartRef: flags.chartConfigmap,
    version: flags.chartVersion,
    ...(await valuesOf(flags)),
    revision: flags.toRevision,
    timeoutSeconds: flags.helmTimeout,
  };
  return { actionType: "helm", action, helm };
}

export async function valuesOf(flags: HelmFlags): Promise<Pick<HelmSpec, "values" | "integers">> {
  const { values: paths = [], set, setString, setJson, setFile, setLiteral } = flags;
  const given = { set, "set-string": setString, "set-json": setJson, "set-file": setFile, "set-literal": setLiteral };
  if (paths.length === 0 && !Object.values(given).some(Boolean)) return {};
  // Only this needs the YAML parser, which is slow to load.
  const { merge, readLayer, UnreadableValues } = await import("../actions/helm/release/values.ts");
  const { withIntegersNamed } = await import("../actions/helm/release/integers.ts");
  let values: JsonObject = {};
  // As in Helm, a comma in --values separates two files.
  for (const file of await Promise.all(paths.flatMap((path) => path.split(",")).map((path) => readTextFile(path)))) {
    try {
      // Copies the values: YAML aliases share a mapping, and --set changes mappings in place.
      values = merge(values, JSON.parse(JSON.stringify(readLayer(file))) as JsonObject);
    } catch (error) {
      throw error instanceof UnreadableValues ? new Error(`${file.name}: ${error.message}`) : error;
    }
  }
  for (const [flag, text] of SET_FLAGS.flatMap((each) => (given[each] ?? []).map((one) => [each, one] as const))) {
    try {
      if (flag === "set-json" && text.trimStart().startsWith("{")) values = merge(values, objectIn(text));
      else assign(values, flag, text, readValueFile);
    } catch (error) {
      throw error instanceof BadAssignment ? new Error(`--${flag} ${error.message}`) : error;
    }
  }
  return withIntegersNamed(values);
}

function objectIn(text: string): JsonObject {
  const value = parseJson(text);
  if (isObject(value)) return value;
  throw new BadAssignment("starts like an object, but is not JSON.");
}

/** Reads the file unchanged, as Helm does. */
function readValueFile(path: string): string {
  if (path !== "-" && !existsSync(path)) throw new BadAssignment(`names ${path}, and there is no such file.`);
  const bytes = readFileSync(path === "-" ? process.stdin.fd : path);
  if (!isUtf8(bytes)) throw new BadAssignment(`names ${path}, which is not UTF-8. Give it in base64.`);
  return bytes.toString();
}

function addSource(text: string, earlier: ValuesSource[] = []): ValuesSource[] {
  const [, kind, name = "", key, targetPath] =
    /^(secret|configmap|vault)\/([^:]+)(?::([^=]+)(?:=(.+))?)?$/i.exec(text) ?? [];
  if (!kind) throw new InvalidArgumentError("It must be like configmap/web or secret/db:password=auth.password.");
  if (/configmap/i.test(kind)) return [...earlier, { configMapRef: readReference(name), key, targetPath }];
  return [
    ...earlier,
    { secretRef: readSecretReference(/vault/i.test(kind) ? `vault:${name}` : name), key, targetPath },
  ];
}
