import { DEFAULT_NAMESPACE } from "../model/envelope.ts";
import { messageOf } from "../model/problem.ts";
import type { Standing } from "./conditions.ts";
import type { Context } from "./context.ts";
import type { KubeObject, Tracked } from "./object.ts";

const MOST_CHARACTERS = 1000;

/** Never throws, since an event is only a courtesy. Kubernetes keeps those of cluster-scoped objects in `default`. */
export async function recordEvent(
  { api, engine }: Context,
  { kind, key }: Tracked,
  { metadata: { name, namespace, uid } }: KubeObject,
  { state, reason, message }: Standing,
): Promise<void> {
  const time = new Date().toISOString();
  const body = {
    metadata: { generateName: `${name.slice(0, 50).replace(/[.-]+$/, "")}-` },
    involvedObject: { apiVersion: `${kind.group}/${kind.version}`, kind: kind.kind, name, namespace, uid },
    type: state === "Stalled" ? "Warning" : "Normal",
    reason,
    message: message.slice(0, MOST_CHARACTERS),
    source: { component: "clusterops" },
    firstTimestamp: time,
    lastTimestamp: time,
    count: 1,
  };
  await api
    .request({ method: "POST", path: `/api/v1/namespaces/${namespace ?? DEFAULT_NAMESPACE}/events`, body })
    .catch((error: unknown) => engine.logger.warn({ object: key, cause: messageOf(error) }, "an event was not stored"));
}
