// What preflight.yml finds on each host. It only reports: a change judges the findings against its plan.
import { z } from "zod";
import { operations } from "../../engine/record/record.ts";
import { actionsOf } from "../../engine/record/spec.ts";
import { reportType } from "../../engine/reports/report-type.ts";
import { optionsOf } from "../../engine/steps/action.ts";
import type { ResourceId } from "../../model/envelope.ts";
import { LIMITS } from "../../model/limits.ts";
import { keys } from "../../store/keys.ts";
import type { Transaction } from "../../store/transaction.ts";
import type { LifecycleOptions } from "./schema.ts";

const nameSchema = z.string().max(600);
const faultSchema = z.object({ fault: z.string() });

const etcdSchema = z.object({
  members: z.array(z.object({ peerUrl: z.url().max(300), isHealthy: z.boolean(), isLocal: z.boolean() })).max(100),
  errors: z.array(nameSchema),
});

const apiSchema = z.object({
  /** Those that have all of their pods ready. */
  workloads: z.array(nameSchema),
  /** The disruption budgets that allow no eviction now. A permanent one never will, even with every pod ready. */
  budgets: z.array(z.object({ name: nameSchema, nodes: z.array(nameSchema), isPermanent: z.boolean() })),
  /** By node. */
  apiServers: z.record(nameSchema, z.string().max(20)),
});

const hostSchema = z.object({
  name: nameSchema,
  /** Why the host could not be surveyed. */
  fault: z.string().optional(),
  fullDisks: z.array(z.object({ mount: nameSchema, freeMiB: z.int() })).optional(),
  hasCluster: z.boolean().optional(),
  etcd: z.union([etcdSchema, faultSchema]).optional(),
  api: z.union([apiSchema, faultSchema]).optional(),
  deprecatedApis: z.array(z.object({ name: nameSchema, removedIn: z.string().max(20) })).optional(),
});

type SurveyedHost = z.infer<typeof hostSchema>;

export interface Survey {
  operation: string;
  unreachable: { host: string; cause: string }[];
  fullDisks: { host: string; mount: string; freeMiB: number }[];
  /** Some host has a kubeconfig that kubeadm wrote. */
  hasCluster: boolean;
  /** Absent if no control plane's API answered. */
  api?: Omit<z.infer<typeof apiSchema>, "workloads">;
  apiFault?: string;
  /** Absent if no member answered. A member's `host` is known only if it answered itself. */
  etcd?: { members: { peerUrl: string; isHealthy: boolean; host?: string }[]; errors: string[] };
  etcdFault?: string;
  deprecatedApis: NonNullable<SurveyedHost["deprecatedApis"]>;
  /** The workloads that the health gate expects to be ready. */
  workloads: string[];
}

export function readSurvey(tx: Transaction, cluster: ResourceId): Promise<Survey | undefined> {
  return tx.readCell<Survey>(keys.survey(cluster));
}

function etcdOf(hosts: SurveyedHost[]): Survey["etcd"] {
  const views = hosts.flatMap(({ name, etcd }) => (etcd && "members" in etcd ? { name, ...etcd } : []));
  const hostOf = (peerUrl: string): string | undefined =>
    views.find(({ members }) => members.some((member) => member.isLocal && member.peerUrl === peerUrl))?.name;
  const members = views[0]?.members.map(({ peerUrl, isHealthy }) => ({ peerUrl, isHealthy, host: hostOf(peerUrl) }));
  return members && { members, errors: [...new Set(views.flatMap(({ errors }) => errors))] };
}

export const surveyReport = reportType({
  schema: z.array(hostSchema).max(LIMITS.hosts),
  async apply(hosts, { tx, cluster, operation, step, mask }) {
    const faultIn = (part: "api" | "etcd"): string | undefined =>
      hosts.flatMap(({ name, [part]: found }) =>
        found && "fault" in found ? `${name}: ${mask(found.fault, 300)}` : [],
      )[0];
    const [api] = hosts.flatMap((host) => (host.api && "workloads" in host.api ? host.api : []));
    const id = { namespace: cluster.namespace, name: operation };
    const action = actionsOf(await tx.readShown(operations, id))[step.index];
    const kept =
      action && optionsOf<LifecycleOptions>(action)?.keepsWorkloads && (await readSurvey(tx, cluster))?.workloads;
    const survey: Survey = {
      operation,
      unreachable: hosts.flatMap(({ name, fault }) =>
        fault === undefined ? [] : { host: name, cause: mask(fault, 300) },
      ),
      fullDisks: hosts.flatMap(({ name, fullDisks = [] }) => fullDisks.map((disk) => ({ host: name, ...disk }))),
      hasCluster: hosts.some((host) => host.hasCluster),
      api: api && { budgets: api.budgets, apiServers: api.apiServers },
      apiFault: faultIn("api"),
      etcd: etcdOf(hosts),
      etcdFault: faultIn("etcd"),
      deprecatedApis: hosts.flatMap(({ deprecatedApis = [] }) => deprecatedApis),
      workloads: kept || (api?.workloads ?? []),
    };
    tx.writeCell(keys.survey(cluster), survey);
  },
});
