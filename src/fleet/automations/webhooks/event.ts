import { isObject, own } from "../../../model/json.ts";

export const PROVIDERS = ["github", "gitlab", "webhook"] as const;

export type Provider = (typeof PROVIDERS)[number];

export interface Delivery {
  header(name: string): string | undefined;
  body: Buffer;
}

/** A delivery's content, in the same form for every provider. */
export interface WebhookEvent {
  name: string;
  /** Such as `opened`. */
  action?: string;
  /** In full: refs/heads/main. For a merge request, the branch that it would change. */
  ref?: string;
  commit?: string;
  /** Why no source may fire for this event. */
  whyIgnored?: string;
  /** A minor event, such as a new label. Only a source that names the action fires for it. */
  isMinor?: boolean;
  body: unknown;
}

/** Reads a path such as `commits[0].id`. */
export function valueAt(body: unknown, path: string): unknown {
  const step = (value: unknown, key: string): unknown => {
    if (Array.isArray(value)) return /^\d+$/.test(key) ? value[Number(key)] : undefined;
    return isObject(value) ? own(value, key) : undefined;
  };
  return (path.match(/[^.[\]]+/g) ?? []).reduce(step, body) ?? undefined;
}

/** The first of the paths that holds text. */
function textAt(body: unknown, ...paths: string[]): string | undefined {
  return paths
    .map((path) => valueAt(body, path))
    .find((value): value is string => typeof value === "string" && !!value);
}

function fullRef(name: string | undefined, isTag = false): string | undefined {
  return name === undefined || name.startsWith("refs/") ? name : `refs/${isTag ? "tags" : "heads"}/${name}`;
}

type Facts = Omit<WebhookEvent, "name" | "body">;

const DELETED = "The branch or tag was deleted.";
const FORK = "It comes from a fork.";

/** For an annotated tag, `after` names the tag and not its commit. */
function pushFacts(body: unknown): Facts {
  const ref = fullRef(textAt(body, "ref"), valueAt(body, "ref_type") === "tag");
  const isDeleted = ref && (/^0+$/.test(textAt(body, "after") ?? "") || valueAt(body, "deleted") === true);
  return {
    ref,
    commit: textAt(body, "checkout_sha", "head_commit.id", "after", "commit"),
    whyIgnored: isDeleted ? DELETED : undefined,
  };
}

function githubFacts(name: string, body: unknown): Facts {
  const action = textAt(body, "action");
  if (name === "pull_request") {
    const [head, base] = ["head", "base"].map((side) => valueAt(body, `pull_request.${side}.repo.id`));
    return {
      action,
      ref: fullRef(textAt(body, "pull_request.base.ref")),
      commit: textAt(body, "pull_request.head.sha"),
      whyIgnored: head === base ? undefined : FORK,
      isMinor: !["opened", "reopened", "synchronize"].includes(action ?? ""),
    };
  }
  if (name === "release") {
    return { action, ref: fullRef(textAt(body, "release.tag_name"), true), isMinor: action !== "published" };
  }
  if (name === "deployment") {
    return { action, ref: fullRef(textAt(body, "deployment.ref")), commit: textAt(body, "deployment.sha") };
  }
  return { action, ...pushFacts(body) };
}

function gitlabFacts(name: string, body: unknown): Facts {
  const at = (path: string): unknown => valueAt(body, `object_attributes.${path}`);
  const text = (path: string): string | undefined => textAt(body, `object_attributes.${path}`);
  if (name === "merge_request") {
    const action = text("action");
    return {
      action,
      ref: fullRef(text("target_branch")),
      commit: text("last_commit.id"),
      whyIgnored: at("source_project_id") === at("target_project_id") ? undefined : FORK,
      // An update has `oldrev` only when it brings commits.
      isMinor: !["open", "reopen"].includes(action ?? "open") && !text("oldrev"),
    };
  }
  if (name === "pipeline") {
    const [action, from] = [text("status"), valueAt(body, "merge_request.source_project_id")];
    return {
      action,
      ref: fullRef(text("ref"), at("tag") === true),
      commit: text("sha"),
      whyIgnored: from === valueAt(body, "merge_request.target_project_id") ? undefined : FORK,
      isMinor: action !== "success",
    };
  }
  if (name !== "release") return pushFacts(body);
  const action = textAt(body, "action");
  const ref = fullRef(textAt(body, "tag"), true);
  return { action, ref, commit: textAt(body, "commit.id"), isMinor: action !== "create" };
}

/** `Tag Push Hook` in a header and `tag_push_events` in GitLab's API both mean `tag_push`. */
export function gitlabEventName(given: string): string {
  return given
    .toLowerCase()
    .replaceAll(" ", "_")
    .replace(/s?_(?:hook|events)(?=\.|$)/, "");
}

export function readEvent(provider: Provider, delivery: Pick<Delivery, "header">, body: unknown): WebhookEvent {
  if (provider === "github") {
    const name = delivery.header("X-GitHub-Event") ?? "";
    return { name, body, ...githubFacts(name, body) };
  }
  if (provider === "gitlab") {
    const name = gitlabEventName(delivery.header("X-Gitlab-Event") ?? textAt(body, "object_kind") ?? "");
    return { name, body, ...gitlabFacts(name, body) };
  }
  return { name: delivery.header("X-Clusterops-Event") ?? textAt(body, "event") ?? "", body, ...pushFacts(body) };
}
