import { expect } from "vitest";
import { type site, submit } from "../../admin/site.ts";
import { metricOf } from "../../support/metrics.ts";

export type Served = Awaited<ReturnType<ReturnType<typeof site>["open"]>>;

export async function backlogOf({ metricsUrl }: Served) {
  return {
    unarchived: await metricOf(metricsUrl, "clusterops_logs_unarchived"),
    loose: await metricOf(metricsUrl, "clusterops_log_objects_loose"),
  };
}

/** Runs a script on the cluster `one`, and returns its whole log. */
export async function run({ client }: Served, name: string, script: string) {
  await submit(client, name, "one", script);
  return client.operations.log(name, { follow: true });
}

export function expectAllArchived(service: Served) {
  return expect.poll(() => backlogOf(service)).toMatchObject({ unarchived: 0 });
}
