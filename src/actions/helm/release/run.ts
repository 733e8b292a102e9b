import { messageOf } from "../../../model/problem.ts";
import { abbreviate } from "../../../model/text.ts";
import { pause } from "../../../platform/time/pause.ts";
import type { Chart } from "../charts/archive.ts";
import { listRevisions } from "../live/stored.ts";
import { applyCommand, type Command, labelWords, placeChart } from "./commands.ts";
import { type Decision, decide, isPending, type Revision } from "./decide.ts";
import { ReleaseFailure } from "./failure.ts";
import { labelRevision, markFailed, readHistory } from "./history.ts";
import type { ReleaseRequest } from "./job.ts";
import { keepCharts } from "./live-chart.ts";
import { isBy, LABELS, marksOf } from "./marks.ts";
import { asFailure, openRevision, POLL_MS, type Session, withRetries } from "./session.ts";
import { notReady, requireGone, WorkloadWatcher } from "./waiting.ts";

/** A purge takes two runs, and each lost connection one more. */
const MOST_HELM_RUNS = 5;
const HISTORY_LIMIT = 10;
const INTERRUPTED = "The attempt that made this revision was interrupted.";

type Work = Exclude<Decision, { kind: "settled" | "repair" | "refuse" }>;

/** Observes, decides and acts, until nothing is left to do. */
class Run {
  hasActed = false;
  target: number | undefined;
  readonly #session: Session;
  readonly #request: ReleaseRequest;
  readonly #watcher: WorkloadWatcher;
  #archive: Chart | undefined;
  #hasSeenCluster = false;

  constructor(session: Session, request: ReleaseRequest) {
    this.#session = session;
    this.#request = request;
    this.#watcher = new WorkloadWatcher(session);
    this.#archive = request.chart;
  }

  async toEnd(): Promise<void> {
    const [session, request] = [this.#session, this.#request];
    for (let helmRuns = 0; ; ) {
      const history = await withRetries(session, () => readHistory(session.api, request));
      this.#hasSeenCluster = true;
      const decision = decide(request, history);
      if (decision.kind === "refuse") throw new ReleaseFailure(decision.reason, decision.message);
      if (decision.kind === "settled") return this.#confirm(history.at(-1));
      if (decision.kind === "repair") await this.#repair(decision.pending);
      else if (++helmRuns <= MOST_HELM_RUNS) await this.#act(decision, history.at(-1));
      else throw new ReleaseFailure("ClusterUnreachable", "Helm lost the cluster again and again.");
    }
  }

  /** A stopped Helm may leave its revision pending, which would block others until our next attempt. */
  async tidy(): Promise<void> {
    const { api, say } = this.#session;
    const { release, author } = this.#request;
    if (!this.#hasSeenCluster) return;
    try {
      const last = (await listRevisions(api, release)).at(-1);
      if (last && isPending(last) && isBy(last, author)) await markFailed(api, last, INTERRUPTED);
      // Someone else's Helm may be at work, and nothing is urgent.
      else if (last && isPending(last)) return;
      await keepCharts(api, release, this.#archive);
    } catch (error) {
      say(`Could not tidy up, which the release's next operation will do. ${messageOf(error)}`);
    }
  }

  async #repair(pending: Revision): Promise<void> {
    this.#session.say(`Revision ${pending.revision} was left ${pending.status} by our own Helm. Marking it as failed.`);
    await withRetries(this.#session, () => markFailed(this.#session.api, pending, INTERRUPTED));
  }

  async #confirm(last: Revision | undefined): Promise<void> {
    const session = this.#session;
    if (!last) return;
    const stored = await withRetries(session, () => openRevision(session, last));
    if (last.status === "uninstalled") return requireGone(session, stored);
    const unready = await this.#watcher.untilReady(stored);
    if (unready.length === 0) return;
    this.hasActed = true;
    // Mark it as failed, or a later rollback would take it for a good revision.
    await withRetries(session, () => markFailed(session.api, last, "Its workloads did not become ready."));
    throw notReady(unready);
  }

  async #act(work: Work, last: Revision | undefined): Promise<void> {
    const session = this.#session;
    const next = (last?.revision ?? 0) + 1;
    const { words, input } = await withRetries(session, () => this.#commandFor(work, last, next));
    const seconds = Math.max(1, Math.ceil((session.deadline - Date.now()) / 1000));
    const isRemoval = work.kind === "uninstall" || work.kind === "forget";
    const waits = ["--wait", ...(isRemoval ? [] : ["--wait-for-jobs"]), "--timeout", `${seconds}s`];
    session.say(describeWork(work, next));
    session.progress(describeWork(work, next));

    const done = new AbortController();
    if (!isRemoval) void this.#watcher.follow(this.#request.release, next, done.signal);
    this.hasActed = true;
    // Its standard output is left out: a chart's notes often hold passwords.
    const { error } = await session.helm
      .run([...words, ...waits], { input, signal: session.abort, onErrorLine: session.say })
      .finally(() => done.abort());
    if (error === undefined) return;
    if (session.abort.aborted) throw new ReleaseFailure("HelmFailed", "Helm was stopped.");
    if (!this.#lostCluster(error) || Date.now() >= session.deadline) throw await this.#explain(error, next);
    session.say("Helm lost its connection to the cluster. It runs again once the cluster answers.");
    await pause(POLL_MS, session.abort);
  }

  async #commandFor(work: Work, last: Revision | undefined, next: number): Promise<Command> {
    const [session, request] = [this.#session, this.#request];
    const { api, helm } = session;
    const { name, namespace } = request.release;
    const live = last && { api, ref: last, stored: await openRevision(session, last) };
    const limit = ["--history-max", String(HISTORY_LIMIT)];
    if (work.kind === "uninstall") return { words: ["uninstall", name, "--namespace", namespace, "--keep-history"] };
    if (work.kind === "forget") {
      // A retry needs the history to know which objects are left, so the history is deleted last.
      if (live) await requireGone(session, live.stored);
      return { words: ["uninstall", name, "--namespace", namespace] };
    }
    if (work.kind === "rollback") {
      const { apply_method: method } = await openRevision(session, work.to);
      this.target = work.to.revision;
      await labelRevision(api, work.to, { ...marksOf(request.author, next), [LABELS.rollbackTo]: String(this.target) });
      const words = ["rollback", name, String(this.target), "--namespace", namespace];
      return { words: [...words, ...limit, ...helm.overwriting(method)] };
    }
    const from = work.kind === "upgrade" ? live : undefined;
    const chart = await placeChart(helm, request, from);
    this.#archive = chart.archive;
    const { words, input } = applyCommand(helm, request, chart, from);
    const own = work.kind === "upgrade" ? limit : work.replaces ? ["--replace"] : [];
    return { words: [...words, ...own, ...labelWords(request, chart, next)], input };
  }

  /** An unreachable webhook gives a similar error, so this checks for the API server's address. */
  #lostCluster(error: string): boolean {
    return /cluster unreachable/i.test(error) || error.includes(`"${this.#session.api.server}/`);
  }

  async #explain(error: string, revision: number): Promise<ReleaseFailure> {
    const session = this.#session;
    const isAboutHook = /\b(?:pre|post)-(?:install|upgrade|rollback|delete)\b/.test(error);
    const isAboutWait = /deadline exceeded|timed out|not ready|job .* failed/i.test(error) && !isAboutHook;
    const made =
      isAboutWait && (await withRetries(session, () => listRevisions(session.api, this.#request.release))).at(-1);
    if (made && made.status === "uninstalled") await requireGone(session, await openRevision(session, made));
    if (made && made.revision === revision) {
      const unready = await this.#watcher.unready(await openRevision(session, made));
      if (unready.length > 0) return notReady(unready);
    }
    const words = abbreviate(session.hider.hide(error).replace(/\s*\n\s*/g, " "), 1000);
    const reason = this.#lostCluster(error) ? "ClusterUnreachable" : "HelmFailed";
    return new ReleaseFailure(
      / is forbidden: User /.test(error) ? "ClusterForbidden" : reason,
      `Helm failed: ${words.replace(/\.?$/, ".")}`,
    );
  }
}

function describeWork(work: Work, next: number): string {
  if (work.kind === "uninstall") return "Removing its objects.";
  if (work.kind === "forget") return "Removing its history.";
  if (work.kind === "rollback") return `Rolling back to revision ${work.to.revision}, as revision ${next}.`;
  return `${work.kind === "install" ? "Installing" : "Upgrading to"} revision ${next}.`;
}

/** Brings a release to the requested state, or throws a `ReleaseFailure`. It is safe to call again. */
export async function perform(session: Session, request: ReleaseRequest): Promise<void> {
  const run = new Run(session, request);
  try {
    await run.toEnd();
  } catch (error) {
    const failure = asFailure(error);
    throw request.rollbackOnFailure && run.hasActed && !session.abort.aborted
      ? await undo(session, request, failure)
      : failure;
  } finally {
    await run.tidy();
  }
}

/** Helm's own rollback flag ignores a workload that only we find unready, and its rollback is not marked as ours. */
async function undo(outer: Session, request: ReleaseRequest, failure: ReleaseFailure): Promise<ReleaseFailure> {
  const session = { ...outer, deadline: Date.now() + request.timeoutSeconds * 1000 };
  const withSequel = (text: string): ReleaseFailure => new ReleaseFailure(failure.reason, `${failure.message} ${text}`);
  try {
    const { owner, step } = request.author;
    const history = await withRetries(session, () => listRevisions(session.api, request.release));
    const last = history.at(-1);
    if (!last || !isBy(last, { owner, step })) return failure;
    const isInstall = history.every((each) => isBy(each, { owner, step }) && !/deployed|superseded/.test(each.status));
    session.say(`${failure.message} Undoing it.`);
    // Each failure is undone to the revision that was good then, so each undo gets its own step label.
    const author = { ...request.author, step: `${step}-undo-${last.revision}` };
    const run = new Run(session, { ...request, action: isInstall ? "purge" : "rollback", author, chart: undefined });
    await run.toEnd().finally(() => run.tidy());
    return withSequel(isInstall ? "It was purged." : `It was rolled back to revision ${run.target}.`);
  } catch (error) {
    return withSequel(`Undoing it failed too: ${messageOf(error)}`);
  }
}
