// What a restore and an import are documented to change in a recorded answer. All else must read the same.
import { isFinal, type Phase } from "../../src/model/phases.ts";
import type { Answer } from "./fixture.ts";
import type { Form } from "./open.ts";

interface Body {
  kind?: string;
  status?: { phase?: string; latestOperation?: { phase: Phase }; follow?: object };
}

const NOT_EXPORTED = /^\/(tokens|audit|installers)\b|\/deliveries$/;
const PROBED = ["version", "reachable", "certificateExpiry", "probe"];

/** A copy without these fields, each a path with dots. A `*` stands for every item of a list. */
function without<Value>(value: Value, ...paths: string[]): Value {
  const copy = structuredClone(value);
  const drop = (from: unknown, [name = "", ...rest]: string[]) => {
    if (typeof from !== "object" || !from) return;
    if (rest.length === 0) Reflect.deleteProperty(from, name);
    else for (const inner of name === "*" ? Object.values(from) : [Reflect.get(from, name)]) drop(inner, rest);
  };
  for (const path of paths) drop(copy, path.split("."));
  return copy;
}

/** A field of its status that is given as undefined may now hold anything. */
function withStatus(body: Body, changes: Record<string, string | undefined>): Body {
  const kept = without(body, "metadata.resourceVersion", ...Object.keys(changes).map((name) => `status.${name}`));
  const changed = Object.entries(changes).filter(([, value]) => value !== undefined);
  return { ...kept, status: { ...kept.status, ...Object.fromEntries(changed) } };
}

const anyOf = (...names: string[]) => Object.fromEntries(names.map((name) => [name, undefined]));

function operation(body: Body, form: Form): Body {
  const phase = body.status?.phase as Phase;
  if (isFinal(phase)) return body;
  if (form === "export") {
    const ended = { phase: "Cancelled", reason: "Exported" };
    const waiting = anyOf("message", "queuePosition", "windowOpensAt");
    return withStatus(without(body, "status.steps.*.phase"), { ...waiting, ...ended });
  }
  const held = phase === "Queued" ? { reason: "Restored" } : { phase: "Lost" };
  return withStatus(body, { ...anyOf("reason", "message"), ...held });
}

function cluster(body: Body, form: Form): Body {
  const latest = body.status?.latestOperation;
  const isBusy = latest && !isFinal(latest.phase);
  const changed = isBusy ? ["status.latestOperation.phase", "status.latestOperation.reason"] : [];
  const stopped = { phase: "Stopped", reason: "Restored" };
  const kept = without(body, ...changed, ...(body.status?.follow ? ["metadata.resourceVersion"] : []));
  const held = body.status?.follow ? { ...kept, status: { ...kept.status, follow: stopped } } : kept;
  if (form === "backup") return held;
  const phase = body.status?.phase === "Paused" ? "Paused" : "Idle";
  return withStatus(held, { ...anyOf("running", "queued", ...PROBED), phase });
}

function pausedIfUnfinished(body: Body): Body {
  const hasEnded = body.status?.phase === "Succeeded" || body.status?.phase === "Cancelled";
  return hasEnded ? body : withStatus(body, { phase: "Paused", reason: "Restored", message: undefined });
}

const BY_KIND: Record<string, (body: Body, form: Form) => Body> = {
  ClusterOperation: operation,
  Cluster: cluster,
  Rollout: pausedIfUnfinished,
  ClusterChange: pausedIfUnfinished,
  Automation: (body) =>
    without(
      body,
      "metadata.resourceVersion",
      "status.conditions",
      "status.nextFiring",
      "status.eventSources.*.nextFiring",
    ),
  Notifier: (body, form) => (form === "export" ? without(body, "status") : body),
};

/** 0.1.0 did not recognise this secret in a script, and answered with it. The script's manifest must still be known. */
function withLeakMasked(answers: Answer[]): Answer[] {
  return JSON.parse(JSON.stringify(answers).replaceAll("throw-away-credential", "********"));
}

export function carriedOver(recorded: Answer[], form: Form): Answer[] {
  const answers = withLeakMasked(recorded);
  if (form === "store") return answers;
  const kept = answers.filter(({ path, token }) => form === "backup" || !(token ?? NOT_EXPORTED.test(path)));
  return kept.map((answer) => {
    const body = answer.body as Body | undefined;
    if (!body) return answer;
    const changed = BY_KIND[body.kind ?? ""]?.(body, form) ?? body;
    const renumbered = form === "export" ? ["metadata.resourceVersion"] : [];
    return { ...answer, body: without(changed, "resourceVersion", ...renumbered) };
  });
}
