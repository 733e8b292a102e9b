export type { AuditEntry } from "../access/audit.ts";
export type { Actor, Grant, Role, WhoAmI } from "../access/schema.ts";
export type { Token, TokenRequest, TokenSpec } from "../access/token-kind.ts";
export type { KnownInstaller as Installer } from "../actions/ansible/installers/known.ts";
export type { ClusterNamespace } from "../actions/helm/inspect/namespaces.ts";
export type { ValidateRequest, Validation } from "../actions/helm/inspect/validate.ts";
export type { Release, ReleaseSummary } from "../actions/helm/live/schema.ts";
export type { ExportLine, ImportRequest, ImportResult } from "../admin/transfer/schema.ts";
export type { Artifact } from "../artifacts/record.ts";
export type { ClusterCondition, Node } from "../clusters/health/schema.ts";
export type { Host, HostKey, PinRequest } from "../clusters/hosts/schema.ts";
export type { InventoryDocument } from "../clusters/inventory/edit/schema.ts";
export type { Override, OverrideList, Setting } from "../clusters/inventory/overrides.ts";
export type { Precheck } from "../clusters/kept/precheck.ts";
export type { ClusterPod } from "../clusters/pod/schema.ts";
export type { Cluster, ClusterRequest, ClusterSpec } from "../clusters/schema.ts";
export type { Estimate } from "../engine/reading/estimate.ts";
export type {
  Approval as Verdict,
  ApprovalRequest as VerdictRequest,
  OverrideRequest,
  Signoff as Word,
} from "../engine/record/approval.ts";
export type { ResolveRequest, RetryRequest } from "../engine/record/spec.ts";
export type { AttemptStatus, OperationChanges, StepStatus } from "../engine/record/status.ts";
export type { HostResult, Play, TaskResult } from "../engine/reports/schemas.ts";
export type { AppliedItem, FieldDiff, NextChange } from "../fleet/apply-result.ts";
export type { AttentionItem, AttentionReason } from "../fleet/attention/schema.ts";
export type { AutomationRequest, AutomationSpec } from "../fleet/automations/spec.ts";
export type { Automation, FiringStatus as Firing } from "../fleet/automations/status.ts";
export type {
  AllowRequest,
  CancelChangeRequest,
  ChangeRequest,
  ChangeSpec,
  RetryChangeRequest,
} from "../fleet/changes/spec.ts";
export type { ChangePhase, ChangePlan, ChangeStage, ClusterChange } from "../fleet/changes/status.ts";
export type { Delivery, DeliveryList, Notifier, NotifierRequest, NotifierSpec } from "../fleet/notifiers/schema.ts";
export type {
  CancelRolloutRequest,
  ResumeRolloutRequest,
  RetryRolloutRequest,
  RolloutRequest,
  RolloutSpec,
} from "../fleet/rollouts/spec.ts";
export type { Rollout, RolloutCluster, RolloutCounts, RolloutPlan } from "../fleet/rollouts/status.ts";
export type {
  ClusterVersion,
  ClusterVersions,
  LocalArtifactSet,
  LocalArtifactSetRequest,
  Manifest,
  ManifestRequest,
} from "../fleet/versions/schema.ts";
export type { Metadata } from "../model/envelope.ts";
export type { ResourceEvent } from "../model/events.ts";
export type { Finding, FindingCode } from "../model/findings.ts";
export { type FinalPhase, isFinal, type Phase } from "../model/phases.ts";
export type { Fault } from "../model/problem.ts";
export type { ClusterImport, ImportedCluster } from "../service/apply/import-cluster.ts";
export type { Reference } from "../sources/reference.ts";
export type { ConfigMap, ConfigMapRequest, Secret, SecretRequest } from "../sources/schema.ts";
export type { ArtifactList, ArtifactOptions, DownloadOptions } from "./artifacts.ts";
export type { Attention, AttentionOptions } from "./attention.ts";
export type { Automations } from "./automations.ts";
export type { Changes, ChangeWaitOptions } from "./changes.ts";
export { type ApplyOptions, type AuditOptions, Client, type ClientOptions } from "./client.ts";
export type { Clusters, HostListOptions } from "./clusters.ts";
export type {
  Collection,
  DeleteOptions,
  JsonPatchOperation,
  List,
  ListAllOptions,
  ListOptions,
  Patch,
  PatchOptions,
  WatchOptions,
} from "./collection.ts";
export { ApiError, ConnectionError, IntegrityError } from "./errors.ts";
export type { LogOptions } from "./log.ts";
export type { DeliveryListOptions, Notifiers } from "./notifiers.ts";
export type {
  ActionType,
  ApplyResult,
  DryRun,
  Hook,
  Operation,
  OperationRequest,
  OperationSpec,
  Operations,
  PlanOptions,
  RepeatOptions,
  ResultList,
  ResultListOptions,
  Submission,
  SubmitOptions,
  WaitOptions,
} from "./operations.ts";
export type { Rollouts, RolloutWaitOptions } from "./rollouts.ts";
export type { CallOptions } from "./transport.ts";
export type { Resource, WatchEvent } from "./watch.ts";
