import { InvalidArgumentError, Option } from "commander";
import type { Hook, Reference } from "../client/index.ts";
import { readReference } from "../resources/reference-text.ts";
import { addPair, readSecretReference, readValue } from "./flag-values.ts";
import { collect, parseSeconds, wholeNumberFrom } from "./flags.ts";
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
  set?: Record<string, string>;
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
    new Option("--set <path=value>", "one value, as JSON or else text; repeatable").argParser(addPair),
    new Option(
      "--values-from <source>",
      "configmap/NAME, secret/NAME or vault/PATH, then [:KEY[=PATH]]; repeatable",
    ).argParser(addSource),
    new Option("--drop-empty-values", "remove empty strings from the values"),
    new Option("--to-revision <number>", "for rollback (default: the last good one)").argParser(wholeNumberFrom(1)),
    new Option("--helm-timeout <duration>", "how long workloads may take (default: 5m)").argParser(parseSeconds),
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
    values: (flags.values ?? flags.set) && (await valuesOf(flags)),
    revision: flags.toRevision,
    timeoutSeconds: flags.helmTimeout && Math.ceil(flags.helmTimeout),
  };
  return { actionType: "helm", action, helm };
}

async function valuesOf({ values: paths = [], set = {} }: HelmFlags): Promise<Record<string, unknown>> {
  // Only this needs the YAML parser, which is slow to load.
  const { merge, placedAt, readLayer, UnreadableValues } = await import("../releases/values.ts");
  const files = (await Promise.all(paths.map((path) => readTextFile(path)))).map((file) => {
    try {
      return readLayer(file);
    } catch (error) {
      throw error instanceof UnreadableValues ? new Error(`${file.name}: ${error.message}`) : error;
    }
  });
  const singles = Object.entries(set).map(([path, text]) => {
    if (path.includes("[")) throw new Error(`--set ${path} cannot name a list's item. Give the whole list as JSON.`);
    return placedAt(path, readValue(`--set ${path}`, text));
  });
  return [...files, ...singles].reduce(merge, {});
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
