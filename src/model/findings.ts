import { z } from "zod";
import { advised, type Fault, REMEDIES } from "./problem.ts";

/** docs/guard-rails.md and docs/changes.md explain each. */
export const FINDING_CODES = [
  "NodeMissing",
  "NodeUnknown",
  "RemovesFirstControlPlane",
  "FirstControlPlaneChanged",
  "ScaleAddsControlPlane",
  "EtcdQuorumLost",
  "EtcdMembersChange",
  "EtcdMembersEven",
  "GroupMissing",
  "HostNameInvalid",
  "SettingRefused",
  "NodesNotReady",
  "NodesCordoned",
  "VersionSkipped",
  "VersionDowngraded",
  "VersionOutsideUpgrade",
  "VersionUnknown",
  "VersionSkew",
  "VersionUnpinned",
  "VersionMisspelt",
  "VersionNotOffered",
  "InstallerSkipped",
  "PromptUnanswered",
  "CheckModeFails",
  "LimitEmpty",
  "LimitUnknown",
  "NoHostsReached",
  "ExtraVarsMisread",
  "NotChecked",
  "UnquotedValue",
  "DuplicateAddress",
  "SharedHosts",
  "HostUnreachable",
  "DiskFull",
  "ApiUnreachable",
  "EtcdUnhealthy",
  "DrainBlocked",
  "RemovedApiInUse",
  "DownloadMissing",
  "NodesUnlisted",
  "SnapshotVersionDiffers",
  "EtcdQuorumAtRisk",
] as const;

export type FindingCode = (typeof FINDING_CODES)[number];

export const acknowledgeSchema = z.array(z.enum(FINDING_CODES)).max(100);

export const findingSchema = z
  .object({
    code: z.enum(FINDING_CODES),
    severity: z.enum(["danger", "warning"]).meta({ description: "A danger blocks until it is acknowledged." }),
    path: z.string(),
    message: z.string(),
    acknowledged: z.boolean().optional(),
  })
  .meta({ id: "Finding" });

export type Finding = z.infer<typeof findingSchema>;

/** A fault as a response shows it. A finding that blocks a request is one too. */
export const faultSchema = z.object({
  path: z.string(),
  message: z.string(),
  line: z.int().optional(),
  document: z.string().optional(),
  code: z.string().optional().meta({ description: "What to acknowledge, for a finding of the guard rails." }),
  remedy: z.enum(REMEDIES).optional().meta({ description: "What the message advises, for a client to word itself." }),
  cause: z.string().optional().meta({ description: "The message without its remedy, or its place within a text." }),
  textLine: z.int().optional().meta({ description: "The line within the text that the field holds." }),
});

export function danger(code: FindingCode, path: string, message: string): Finding {
  return { code, severity: "danger", path, message };
}

export function warning(code: FindingCode, path: string, message: string): Finding {
  return { code, severity: "warning", path, message };
}

export function asWarnings(findings: Finding[]): Finding[] {
  return findings.map((finding) => ({ ...finding, severity: "warning" }));
}

export function withAcknowledged(findings: Finding[], codes: readonly FindingCode[] = []): Finding[] {
  return findings.map((finding) => (codes.includes(finding.code) ? { ...finding, acknowledged: true } : finding));
}

export function blocks({ severity, acknowledged }: Finding): boolean {
  return severity === "danger" && !acknowledged;
}

export function blockingFaults(findings: Finding[]): Fault[] {
  return findings.filter(blocks).map(({ code, path, message }) => ({
    path,
    code,
    ...advised("Acknowledge", message, `To go ahead anyway, acknowledge ${code}.`),
  }));
}

/** Returns unacknowledged warnings and acknowledged dangers, which are still worth reporting. */
export function warningsAmong(findings: Finding[]): string[] {
  return findings
    .filter(({ severity, acknowledged = false }) => acknowledged === (severity === "danger"))
    .map(({ code, message, acknowledged }) => `${code}${acknowledged ? " (acknowledged)" : ""}: ${message}`);
}
