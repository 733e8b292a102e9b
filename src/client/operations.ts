import type { z } from "zod";
import type * as schemas from "../actions/catalog.ts";
import type { Artifact } from "../artifacts/record.ts";
import type { Estimate } from "../engine/reading/estimate.ts";
import type { Found } from "../engine/reading/results.ts";
import type { ApprovalRequest, OverrideRequest } from "../engine/record/approval.ts";
import type { ResolveRequest, RetryRequest } from "../engine/record/spec.ts";
import type { OperationChanges } from "../engine/record/status.ts";
import type { HostResult, TaskResult } from "../engine/reports/schemas.ts";
import type { applyResultSchema } from "../fleet/apply-result.ts";
import type { FindingCode } from "../model/findings.ts";
import { isFinal } from "../model/phases.ts";
import { type ArtifactList, type ArtifactOptions, type DownloadOptions, readArtifact } from "./artifacts.ts";
import { randomKey } from "./bytes.ts";
import { Collection, type ListOptions } from "./collection.ts";
import { type LogOptions, readLog } from "./log.ts";
import type { CallOptions } from "./transport.ts";
import { deleted } from "./watch.ts";

// An operation's types, with the fields that each action type adds.
export type Hook = z.infer<typeof schemas.hookSchema>;
export type OperationSpec = z.infer<typeof schemas.operationSpecSchema>;
export type OperationRequest = z.infer<typeof schemas.operationRequestSchema>;
export type Operation = z.infer<typeof schemas.operationSchema>;
export type DryRun = z.infer<typeof schemas.dryRunSchema>;
export type ApplyResult = z.infer<typeof applyResultSchema>;
export type ActionType = z.infer<typeof schemas.actionTypeSchema>;

export interface RepeatOptions extends CallOptions {
  /** Run an unnamed operation even if nothing has changed since the cluster's latest. */
  force?: boolean;
  /** Skip a repeat of the cluster's last success, even of a script or of your own playbook. */
  onlyIfChanged?: boolean;
}

export interface PlanOptions extends RepeatOptions {
  /** Guard rail findings to acknowledge, in addition to those in the spec. */
  acknowledge?: FindingCode[];
}

export interface SubmitOptions extends PlanOptions {
  /** A random one by default. Pass your own to be safe across restarts of your program too. */
  idempotencyKey?: string;
}

export interface Submission {
  operation: Operation;
  /** With "unchanged" nothing new runs, and `operation` is the earlier one. A "recorded" one is history. */
  outcome: "created" | "unchanged" | "recorded";
  warnings: string[];
}

export interface WaitOptions extends CallOptions {
  /** Called with the current state, and with each later one. */
  onChange?: (operation: Operation) => void;
}

export type ResultListOptions = Omit<ListOptions, "labelSelector"> & { attempt?: number };

export interface ResultList<Item> extends Found<Item> {
  totalItems: number;
}

export class Operations extends Collection<Operation, OperationRequest> {
  /** Repeats the request after a 503 or a cut connection. Its key keeps that from starting a second run. */
  async submit(body: OperationRequest | string, options: SubmitOptions = {}): Promise<Submission> {
    const { force, onlyIfChanged, acknowledge, signal, idempotencyKey = randomKey() } = options;
    const answer = await this.transport.call<Operation>({
      method: "POST",
      path: this.path,
      query: { force, onlyIfChanged, acknowledge: acknowledge?.join() },
      headers: { "idempotency-key": idempotencyKey },
      body,
      signal,
      isRepeatable: true,
    });
    const outcome = (answer.headers["clusterops-outcome"] ?? "created") as Submission["outcome"];
    return { operation: answer.body, outcome, warnings: answer.warnings };
  }

  override async create(body: OperationRequest | string, options: SubmitOptions = {}): Promise<Operation> {
    return (await this.submit(body, options)).operation;
  }

  /** Returns what submitting the operation would do. Nothing is stored. */
  async plan(body: OperationRequest | string, options: PlanOptions = {}): Promise<DryRun> {
    const { force, onlyIfChanged, acknowledge, signal } = options;
    const query = { dryRun: true, force, onlyIfChanged, acknowledge: acknowledge?.join() };
    const call = { path: this.path, query, body, signal, isRepeatable: true };
    return this.transport.json({ method: "POST", ...call });
  }

  /** Returns the operation once it has finished, whether it succeeded or not. */
  async wait(name: string, { onChange, signal }: WaitOptions = {}): Promise<Operation> {
    for await (const { object } of this.watchOne(name, { signal })) {
      onChange?.(object);
      if (this.isFinished(object)) return object;
    }
    throw deleted(name);
  }

  /** The log as text, in one piece. */
  async log(name: string, options: LogOptions = {}): Promise<string> {
    let text = "";
    for await (const lines of this.streamLog(name, options)) text += lines;
    return text;
  }

  /** The log as it comes, in runs of whole lines. */
  streamLog(name: string, options: LogOptions = {}): AsyncGenerator<string> {
    return readLog(this.transport, `${this.pathOf(name)}/log`, options);
  }

  /** One page of what each task did on each host. The `name` option matches a substring of the task's name. */
  async results(name: string, { signal, ...query }: ResultListOptions = {}): Promise<ResultList<TaskResult>> {
    const path = `${this.pathOf(name)}/results`;
    return this.transport.json({ path, query, signal });
  }

  /** One page of how far each host got. */
  async hosts(
    name: string,
    { signal, ...query }: Omit<ResultListOptions, "sortBy" | "ascending"> = {},
  ): Promise<ResultList<HostResult>> {
    const path = `${this.pathOf(name)}/hosts`;
    return this.transport.json({ path, query, signal });
  }

  /** How long it has left, judged by earlier runs of the same job. */
  async estimate(name: string, { signal }: CallOptions = {}): Promise<Estimate> {
    return this.transport.json({ path: `${this.pathOf(name)}/estimate`, signal });
  }

  /** The files that an attempt left, by path. */
  async artifacts(name: string, { signal, attempt }: ArtifactOptions = {}): Promise<Artifact[]> {
    const call = { path: `${this.pathOf(name)}/artifacts`, query: { attempt }, signal };
    return (await this.transport.json<ArtifactList>(call)).items;
  }

  /** One file's bytes as they come. The loop ends with an error if the file is cut short, or has another hash. */
  streamArtifact(name: string, path: string, options: DownloadOptions = {}): AsyncGenerator<Uint8Array> {
    return readArtifact(this.transport, `${this.pathOf(name)}/artifacts`, path, options);
  }

  /** Deletes the files of all its attempts, and returns them. */
  async deleteArtifacts(name: string, { signal }: CallOptions = {}): Promise<Artifact[]> {
    const path = `${this.pathOf(name)}/artifacts`;
    return (await this.transport.json<ArtifactList>({ method: "DELETE", path, signal })).items;
  }

  /** What has changed since it was submitted, for whoever approves or retries it. */
  async changes(name: string, { signal }: CallOptions = {}): Promise<OperationChanges> {
    return this.transport.json({ path: `${this.pathOf(name)}/changes`, signal });
  }

  retry(name: string, request: RetryRequest = {}, options: CallOptions = {}): Promise<Operation> {
    return this.act(name, "retry", request, options);
  }

  /** Asks it to stop. It is Cancelled only once the work has stopped. */
  cancel(name: string, options: CallOptions = {}): Promise<Operation> {
    return this.act(name, "cancel", undefined, options);
  }

  /** Ends a Lost attempt with the outcome that the caller states. */
  resolve(name: string, request: ResolveRequest, options: CallOptions = {}): Promise<Operation> {
    return this.act(name, "resolve", request, options);
  }

  /** Lets an operation that a restore held back take its turn. */
  resume(name: string, options: CallOptions = {}): Promise<Operation> {
    return this.act(name, "resume", undefined, options);
  }

  /** Lets another person's protected operation start. Give the digest that you reviewed. */
  approve(name: string, request: ApprovalRequest = {}, options: CallOptions = {}): Promise<Operation> {
    return this.act(name, "approve", request, options);
  }

  reject(name: string, request: ApprovalRequest = {}, options: CallOptions = {}): Promise<Operation> {
    return this.act(name, "reject", request, options);
  }

  overrideWindow(name: string, request: OverrideRequest, options: CallOptions = {}): Promise<Operation> {
    return this.act(name, "override-window", request, options);
  }

  protected override isFinished(operation: Operation): boolean {
    return isFinal(operation.status.phase);
  }
}
