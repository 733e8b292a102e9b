import type { ApprovalRequest, OverrideRequest } from "../engine/record/approval.ts";
import type { AllowRequest, CancelChangeRequest, ChangeRequest, RetryChangeRequest } from "../fleet/changes/spec.ts";
import type { ChangePlan, ClusterChange } from "../fleet/changes/status.ts";
import { randomKey } from "./bytes.ts";
import { Collection } from "./collection.ts";
import type { CallOptions } from "./transport.ts";
import { deleted } from "./watch.ts";

export interface ChangeWaitOptions extends CallOptions {
  /** Called with the current state, and with each later one. */
  onChange?: (change: ClusterChange) => void;
}

export class Changes extends Collection<ClusterChange, ChangeRequest> {
  /** Repeats the request after a 503 or a cut connection. Its key keeps that from making a second change. */
  override async create(
    body: ChangeRequest | string,
    { signal, idempotencyKey = randomKey() }: CallOptions & { idempotencyKey?: string } = {},
  ): Promise<ClusterChange> {
    const headers = { "idempotency-key": idempotencyKey };
    return this.transport.json({ method: "POST", path: this.path, headers, body, signal, isRepeatable: true });
  }

  /** Returns the change's stages and findings. Nothing is stored. */
  async plan(body: ChangeRequest | string, { signal }: CallOptions = {}): Promise<ChangePlan> {
    const call = { path: this.path, query: { dryRun: true }, body, signal, isRepeatable: true };
    return this.transport.json({ method: "POST", ...call });
  }

  /** Waits until the change has ended or halted. It keeps waiting through a pause, and for an approval. */
  async wait(name: string, { onChange, signal }: ChangeWaitOptions = {}): Promise<ClusterChange> {
    for await (const { object } of this.watchOne(name, { signal })) {
      onChange?.(object);
      if (object.status.phase === "Halted" || this.isFinished(object)) return object;
    }
    throw deleted(name);
  }

  /** A stage that has begun goes on to its end. */
  pause(name: string, options: CallOptions = {}): Promise<ClusterChange> {
    return this.act(name, "pause", undefined, options);
  }

  /** Goes on after a pause, or with a plan that has changed. */
  resume(name: string, options: CallOptions = {}): Promise<ClusterChange> {
    return this.act(name, "resume", undefined, options);
  }

  /** Goes on after a failure. */
  retry(name: string, request: RetryChangeRequest = {}, options: CallOptions = {}): Promise<ClusterChange> {
    return this.act(name, "retry", request, options);
  }

  cancel(name: string, request: CancelChangeRequest = {}, options: CallOptions = {}): Promise<ClusterChange> {
    return this.act(name, "cancel", request, options);
  }

  approve(name: string, request: ApprovalRequest = {}, options: CallOptions = {}): Promise<ClusterChange> {
    return this.act(name, "approve", request, options);
  }

  reject(name: string, request: ApprovalRequest = {}, options: CallOptions = {}): Promise<ClusterChange> {
    return this.act(name, "reject", request, options);
  }

  overrideWindow(name: string, request: OverrideRequest, options: CallOptions = {}): Promise<ClusterChange> {
    return this.act(name, "override-window", request, options);
  }

  /** Lets a queued operation of the cluster run between the change's stages. */
  allow(name: string, request: AllowRequest, options: CallOptions = {}): Promise<ClusterChange> {
    return this.act(name, "allow", request, options);
  }

  /** A cancelled change ends only when its operation has. */
  protected override isFinished({ status }: ClusterChange): boolean {
    return status.endTime !== undefined;
  }
}
