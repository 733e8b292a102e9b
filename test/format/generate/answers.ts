import type { ResourceId } from "../../../src/model/envelope.ts";
import { caller, type TestService } from "../../support/service.ts";
import type { Answer } from "../fixture.ts";

interface List {
  items: { metadata: ResourceId }[];
  totalItems: number;
}

/** Each served kind, with what hangs under one of its objects. */
const PARTS: Record<string, string[]> = {
  operations: [],
  rollouts: [],
  changes: [],
  manifests: [],
  localartifactsets: [],
  automations: [],
  configmaps: [],
  secrets: [],
  tokens: [],
  clusters: [],
  notifiers: ["/deliveries"],
};

const SELECTIONS = [
  "/operations?fieldSelector=status.phase=Failed",
  "/operations?fieldSelector=spec.cluster=edge&sortBy=status.endTime",
  "/operations?labelSelector=clusterops.io/rollout=finished",
  "/clusters?labelSelector=tier=wave",
  "/namespaces/team-a/clusters",
];

const OTHERS = [
  ...["hosts", "inventory", "hostkeys", "precheck", "kubeconfig"].map((part) => `/clusters/edge/${part}`),
  ...["install", "disk-full"].flatMap((name) => [`/operations/${name}/results`, `/operations/${name}/hosts`]),
  "/operations/done/log?tail=3",
  "/operations/done/log?offset=100",
  "/installers?name=spray",
  "/operations/pruned",
  "/operations/deleted",
  ...["/operations/leaves", "/operations/pruned", "/clusters/files"].map((owner) => `${owner}/artifacts`),
];

export async function recordAnswers(service: TestService, tokens: Record<string, string>): Promise<Answer[]> {
  const answers: Answer[] = [];
  const ask = async (path: string, token?: string) => {
    const { status, body, text } = await caller(service.url, tokens[token ?? ""] ?? service.token)("GET", path);
    // A refusal's wording may change.
    const said = status === 200 ? { body, text: body ? undefined : text } : { body: { code: body.code } };
    answers.push({ path, token, status, ...said });
    return body;
  };
  // Each object is asked for by itself, so a list need only show who is in it, and in which order.
  const list = async (path: string) => {
    const { items, totalItems }: List = (await service.call("GET", path)).body;
    const named = items.map(({ metadata: { namespace, name } }) => ({ metadata: { namespace, name } }));
    answers.push({ path, status: 200, body: { totalItems, items: named } });
    return named.map(({ metadata }) => metadata);
  };

  for (const [plural, parts] of Object.entries(PARTS)) {
    for (const { namespace, name } of await list(`/${plural}`)) {
      const path = `${namespace === "default" ? "" : `/namespaces/${namespace}`}/${plural}/${name}`;
      const { status } = await ask(path);
      const attempts = plural === "operations" ? status.attempt : 0;
      const logs = Array.from({ length: attempts }, (_, index) => `/log?attempt=${index + 1}`);
      for (const part of [...parts, ...logs]) await ask(path + part);
    }
  }
  for (const path of SELECTIONS) await list(path);
  for (const path of OTHERS) await ask(path);
  for (const token of Object.keys(tokens)) await ask("/whoami", token);
  await ask("/clusters/edge", "viewer");

  // Reading adds entries, so the test asks for those up to this one.
  const [newest] = (await service.call("GET", "/audit?limit=1")).body.items;
  await ask(`/audit?limit=1000&before=${newest.id + 1}`);
  return answers;
}
