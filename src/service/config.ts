import { X509Certificate } from "node:crypto";
import { readFileSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { z } from "zod";
import { issuerUrlSchema, oidcComplaints } from "../access/oidc-settings.ts";
import { claimRuleSchema, GRANTS } from "../access/schema.ts";
import { actionFields } from "../actions/catalog.ts";
import { imageSchema, TAG } from "../clusters/image.ts";
import { securityContextSchema } from "../clusters/pod/schema.ts";
import { annotationsSchema, labelsSchema, nameSchema, namespaceSchema } from "../model/envelope.ts";
import { check } from "../model/validation.ts";
import { defaultAllowedAddresses } from "../platform/http/allow-list.ts";
import { PROXY_VARIABLES, proxiesIn, useNetwork } from "../platform/http/network.ts";
import { PROXY_FORM, readProxy } from "../platform/http/proxy.ts";
import { readRule } from "../platform/http/rules.ts";
import { RUNNER_NAMES } from "../runners/runner.ts";
import { VAULT_PATH } from "../sources/reference.ts";
import type { VaultSettings } from "../sources/vault/server.ts";
import { defaultDataDir } from "./data-folder.ts";
import { archiveComplaints, logArchiveSchema } from "./log-archive.ts";
import { flagOf, SETTINGS, type Setting, type SettingName, variableOf } from "./settings.ts";

const pathSchema = z.string().transform((path) => path.replace(/^\/+|\/+$/g, ""));

const vaultMountSchema = pathSchema.refine((path) => VAULT_PATH.test(path), "must be a path in Vault.");

/** {namespace} must be a whole segment: with "team-{namespace}-x", one namespace's folder could be another's. */
const vaultFolderSchema = pathSchema.refine(
  (path) => path.split("/").includes("{namespace}") && VAULT_PATH.test(path.replaceAll("{namespace}", "n")),
  "must be a path with the segment {namespace}, so that no namespace can read another's secrets.",
);

const vaultAddressSchema = z
  .string()
  .regex(/^https?:\/\/[^@?#]+$/, { error: "must be a URL such as https://vault.example.com:8200.", abort: true })
  .refine((address) => URL.canParse(address), "is not a valid URL.");

function vaultComplaints({ vaultAddress, vaultToken, vaultTokenFile, vaultRole }: VaultSettings): string[] {
  const logins = [vaultToken, vaultTokenFile, vaultRole].filter(Boolean).length;
  const choices = "one of --vault-token, --vault-token-file and --vault-role";
  if (vaultAddress) return logins === 1 ? [] : [`--vault-address needs exactly ${choices}.`];
  return logins === 0 ? [] : [`--vault-address is needed with ${choices}.`];
}

function whole(least: number, most = Number.MAX_SAFE_INTEGER): z.ZodType<number> {
  return z.string().regex(/^\d+$/, "must be a whole number.").transform(Number).pipe(z.number().min(least).max(most));
}

const split = (text: string): string[] =>
  text
    .split(",")
    .map((item) => item.trim())
    .filter(Boolean);

function list<Item extends string>(item: z.ZodType<Item, string>): z.ZodType<Item[]> {
  return z.string().transform(split).pipe(z.array(item));
}

function fromJson(text: string, context: z.RefinementCtx): unknown {
  try {
    return JSON.parse(text);
  } catch {
    context.addIssue({ code: "custom", message: "is not valid JSON." });
    return z.NEVER;
  }
}

function pairs(schema: z.ZodType<Record<string, string>>): z.ZodType<Record<string, string>> {
  const read = (text: string, context: z.RefinementCtx): unknown =>
    text.startsWith("{")
      ? fromJson(text, context)
      : Object.fromEntries(split(text).map((pair) => pair.split(/=(.*)/s)));
  return z.string().transform(read).pipe(schema).default({});
}

function path(kind: "file" | "folder"): z.ZodType<string> {
  const exists = (given: string): boolean =>
    statSync(given, { throwIfNoEntry: false })?.isDirectory() === (kind === "folder");
  return z
    .string()
    .refine(exists, `must be a ${kind} that exists.`)
    .transform((given) => resolve(given));
}

const tolerationSchema = z.strictObject({
  key: z.string().optional(),
  operator: z.enum(["Exists", "Equal"]).optional(),
  value: z.string().optional(),
  effect: z.enum(["", "NoSchedule", "PreferNoSchedule", "NoExecute"]).optional(),
  tolerationSeconds: z.int().optional(),
});

const addressRuleSchema = z
  .string()
  .refine(readRule, "must be public, private, loopback, none, a host, *.domain, a CIDR or the start of a URL.");

/** Node ignores a certificate that it cannot read, and every connection would then fail with no word of why. */
function holdsCertificates(file: string): boolean {
  try {
    const blocks = readFileSync(file, "utf8").match(/-----BEGIN CERTIFICATE-----[^-]*(?:-----END CERTIFICATE-----)?/g);
    return (blocks ?? []).map((pem) => new X509Certificate(pem)).length > 0;
  } catch {
    return false;
  }
}

function proxyComplaints(config: Config): string[] {
  if (config.noProxy === "*") return [];
  const isInvalid = (name: "httpsProxy" | "httpProxy"): boolean => Boolean(config[name] && !readProxy(config[name]));
  return (["httpsProxy", "httpProxy"] as const)
    .filter(isInvalid)
    .map((name) => `${PROXY_VARIABLES[name]} ${PROXY_FORM}`);
}
const mirrorSchema = z
  .string("must be pairs of PREFIX=MIRROR.")
  .regex(
    /^(?:https?:\/\/|ssh:\/\/(?:[\w.-]+@)?)[^/@?#\s]+\/[^@?#\s]*$/,
    "must be like https://host/path/, with no login.",
  );

const galaxyServerSchema = z
  .string()
  .refine(
    (url) => /^https?:\/\/[^@?#]+$/.test(url) && URL.canParse(url),
    "must be an http or https URL with no login.",
  );

function galaxyComplaints({ galaxyToken, galaxyServer }: Config): string[] {
  return galaxyToken && !galaxyServer ? ["CLUSTEROPS_GALAXY_TOKEN needs --galaxy-server."] : [];
}

const keySchema = z.string().min(16);

const configSchema = z.object({
  host: z.string(),
  port: whole(0, 65_535),
  tlsCert: path("file").optional(),
  tlsKey: path("file").optional(),
  metricsPort: whole(0, 65_535).optional(),
  logLevel: z.enum(["trace", "debug", "info", "warn", "error", "fatal", "silent"]),
  dataDir: z
    .string()
    .default(defaultDataDir)
    .transform((given) => resolve(given)),
  adminToken: z
    .string()
    .regex(/^[!-~]+$/, "must be printable ASCII, with no space.")
    .optional(),
  oidcIssuer: issuerUrlSchema.optional(),
  oidcAudience: list(z.string()).default([]),
  oidcUserClaim: z.string(),
  oidcRoles: z.string().transform(fromJson).pipe(z.array(claimRuleSchema)).default([]),
  oidcDiscoveryUrl: issuerUrlSchema.optional(),
  oidcCa: path("file").optional(),
  oidcTokenFile: path("file").optional(),
  failuresPerMinute: whole(1),
  trustedProxies: list(z.union([z.ipv4(), z.ipv6(), z.cidrv4(), z.cidrv6()], "must be addresses or CIDRs.")).default(
    [],
  ),
  auditEntries: whole(1, 1_000_000),
  encryptionKey: keySchema.optional(),
  otherEncryptionKeys: list(keySchema).default([]),
  redisUrl: z.string().optional(),
  redisPassword: z.string().optional(),
  redisCa: path("file").optional(),
  redisReplicas: whole(0).optional(),
  runner: z.enum(RUNNER_NAMES),
  maxRunning: whole(1),
  retention: whole(1),
  probeSeconds: whole(0),
  resyncSeconds: whole(1, 86_400),
  maxLogBytes: whole(4096),
  logArchive: logArchiveSchema.optional(),
  logArchiveRegion: z.string().regex(/^[\w-]+$/, "must be a region's name, such as eu-west-1."),
  logArchiveCa: path("file").optional(),
  logArchiveAccessKey: z.string().optional(),
  logArchiveSecretKey: z.string().optional(),
  artifactRetention: whole(1),
  artifactDays: whole(1),
  artifactRetrySeconds: whole(0),
  stopGraceSeconds: whole(1),
  startTimeoutSeconds: whole(1),
  extraPlaybooks: list(z.string().regex(/^\w[\w./-]*$/, "must be file names.")).default([]),
  installerDir: path("folder").optional(),
  ignoreImage: z.stringbool("must be true or false.").default(false),
  jobNamespace: namespaceSchema.optional(),
  sourceNamespaces: list(namespaceSchema).optional(),
  customResources: z.stringbool("must be true or false.").default(false),
  customResourceNamespaces: list(namespaceSchema).optional(),
  customResourceGrants: list(z.enum([...GRANTS, "none"]))
    .transform((grants) => grants.filter((grant) => grant !== "none"))
    .default([...GRANTS]),
  publishKubeconfigs: z.enum(["secret", "configmap", "none"]),
  allowedAddresses: list(addressRuleSchema).default([]),
  httpsProxy: z.string().optional(),
  httpProxy: z.string().optional(),
  noProxy: z.string().optional(),
  caFile: path("file").pipe(z.string().refine(holdsCertificates, "must hold certificates, as PEM.")).optional(),
  gitMirrors: pairs(z.record(z.string().min(1), mirrorSchema)),
  galaxyServer: galaxyServerSchema.optional(),
  galaxyToken: z.string().optional(),
  skipRequirements: z.stringbool("must be true or false.").default(false),
  trustKubeconfigs: z.stringbool("must be true or false.").default(false),
  vaultAddress: vaultAddressSchema.optional(),
  vaultCa: path("file").optional(),
  vaultNamespace: vaultMountSchema.optional(),
  vaultToken: z.string().optional(),
  vaultTokenFile: z.string().optional(),
  vaultRole: z.string().optional(),
  vaultAuthMount: vaultMountSchema,
  vaultJwtFile: z.string(),
  vaultMount: vaultMountSchema,
  vaultFolder: vaultFolderSchema,
  defaultImage: imageSchema.optional(),
  defaultImageTag: z.string().regex(new RegExp(`^${TAG}$`), "must be an image's tag."),
  toolsImage: imageSchema.optional(),
  imagePullGraceSeconds: whole(0),
  jobTtlSeconds: whole(0),
  podNodeSelector: pairs(labelsSchema),
  podTolerations: z.string().transform(fromJson).pipe(z.array(tolerationSchema)).default([]),
  podImagePullSecrets: list(nameSchema).default([]),
  podLabels: pairs(labelsSchema),
  podAnnotations: pairs(annotationsSchema),
  podServiceAccount: nameSchema.optional(),
  podSecurityContext: z.string().transform(fromJson).pipe(securityContextSchema).optional(),
} satisfies Record<SettingName, z.ZodType>);

export type Config = z.infer<typeof configSchema>;

export type Flags = Partial<Record<string, string | boolean>>;

export class InvalidConfig extends Error {
  readonly complaints: string[];
  /** The settings with invalid values. Empty if the settings only conflict with each other. */
  readonly settings: string[];

  constructor(complaints: string[], settings: string[]) {
    super(complaints.join("\n"));
    this.complaints = complaints;
    this.settings = settings;
  }
}

/** A flag beats its variable. An empty value counts as unset, as a chart or a compose file would mean it. */
export function readConfig(flags: Flags, environment: NodeJS.ProcessEnv): Config {
  const usual: Flags = { ...proxiesIn(environment), logArchiveRegion: environment.AWS_REGION?.trim() };
  const given = Object.entries<Setting>(SETTINGS).map(([name, setting]) => [
    name,
    String(flags[name] ?? "").trim() || environment[variableOf(name)]?.trim() || usual[name] || setting.default,
  ]);
  const { value, faults } = check(configSchema, Object.fromEntries(given));
  const complaints = value
    ? complaintsAbout(value)
    : (faults ?? []).map(({ path: field, message }) => `${field.replace(/^\w+/, flagOf)} ${message}`);
  if (!value || complaints.length > 0) throw new InvalidConfig(complaints, faults?.map((fault) => fault.path) ?? []);
  if (value.allowedAddresses.length === 0) value.allowedAddresses = defaultAllowedAddresses(value.host);
  return value;
}

/** Reads the settings, and makes this process's connections follow them. */
export function loadConfig(flags: Flags, environment: NodeJS.ProcessEnv): Config {
  const config = readConfig(flags, environment);
  useNetworkOf(config);
  return config;
}

export function useNetworkOf({ httpsProxy, httpProxy, noProxy, caFile }: Config): void {
  useNetwork({ httpsProxy, httpProxy, noProxy, ca: caFile && readFileSync(caFile, "utf8") });
}

/** The rules that span several settings. */
function complaintsAbout(config: Config): string[] {
  const lacksKey = config.redisUrl && !config.encryptionKey;
  return [
    ...(lacksKey
      ? ["--redis-url needs --encryption-key, the same for every process. Make one: openssl rand -hex 32"]
      : []),
    ...(Boolean(config.tlsCert) === Boolean(config.tlsKey) ? [] : ["--tls-cert and --tls-key go together."]),
    ...vaultComplaints(config),
    ...galaxyComplaints(config),
    ...oidcComplaints(config, actionFields),
    ...archiveComplaints(config),
    ...proxyComplaints(config),
  ];
}
