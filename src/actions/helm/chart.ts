import type { ActionContext } from "../../engine/steps/action-type.ts";
import { Problem } from "../../model/problem.ts";
import { withUnixLines } from "../../model/text.ts";
import { placeOf } from "../../platform/http/place.ts";
import { isAtOrUnder } from "../../platform/http/rules.ts";
import type { Source } from "../../sources/source.ts";
import { type Chart, readChart } from "./charts/archive.ts";
import type { RepositoryAccess } from "./charts/download.ts";
import { ChartFault } from "./charts/fault.ts";
import { pullArchive, pullFromRepository } from "./charts/http-repository.ts";
import { pullFromRegistry } from "./charts/oci-registry.ts";
import { requireAllowedLinks } from "./charts/schema-links.ts";
import { fitsVersion, isExactVersion } from "./charts/versions.ts";
import { isAddress } from "./fields.ts";
import type { HelmAction, HelmSpec } from "./schema.ts";

/** The service fetches the chart, so its bytes are frozen and no step sees the login. Throws a `ChartFault`. */
export async function chartOf(
  action: HelmAction,
  helm: HelmSpec,
  archive: Source | undefined,
  context: ActionContext,
): Promise<Chart | undefined> {
  const { chart: name, version } = helm;
  // configure keeps the release's own version, so it fetches only an exact version, never the newest.
  const isFetched = (helm.repository ?? isAddress(name)) && (action !== "configure" || isExactVersion(version));
  let chart: Chart | undefined;
  if (archive) chart = await readChart(Buffer.from(await archive.load(), "base64"));
  else if (name && isFetched) chart = await pullChart(await accessOf(helm, context), { ...helm, chart: name });
  if (!chart) return undefined;
  if (version !== undefined && !fitsVersion(chart.version, version)) {
    throw new ChartFault("version", `is ${version}, but the archive holds ${chart.name} ${chart.version}.`);
  }
  await requireAllowedLinks(context.settings, chart.schemas);
  return chart;
}

async function accessOf(
  { secretRef, repository, chart = "" }: HelmSpec,
  { reader, cluster, settings }: ActionContext,
): Promise<RepositoryAccess> {
  if (!secretRef) return { settings };
  const secret = await reader.open("Secret", secretRef, cluster);
  if ("unresolved" in secret) throw new ChartFault("secretRef", secret.unresolved, secret.missing);
  const [username, password, ca, bound] = await Promise.all(
    ["username", "password", "ca.crt", "url"].map(async (key) => {
      const text = await secret.get(key)?.load();
      return text && withUnixLines(text).replace(/\n+$/, "");
    }),
  );
  const place = placeOf(repository ?? chart);
  if (bound && !(place && isAtOrUnder(place, bound))) {
    throw new ChartFault("secretRef", `${secret.label} is only for addresses at or under its key "url".`);
  }
  if (username ?? password ?? ca) return { settings, username, password, ca };
  throw new ChartFault("secretRef", `${secret.label} has none of the keys username, password and ca.crt.`);
}

interface WantedChart {
  chart: string;
  repository?: string;
  version?: string;
  plainHttp?: boolean;
}

/** How long a pulled chart is cached: enough for one request that plans it for many clusters. */
const SHARED_MS = 5_000;

const shared = new Map<string, Promise<Chart>>();

/** Throws a `ChartFault`, or a 503 Problem if the repository is down. A range is resolved again each time. */
function pullChart(access: RepositoryAccess, wanted: WantedChart): Promise<Chart> {
  const { chart, repository, version, plainHttp } = wanted;
  const { settings, username, password, ca } = access;
  const key = JSON.stringify([
    chart,
    repository,
    version,
    plainHttp,
    username,
    password,
    ca,
    settings.allowedAddresses,
  ]);
  const known = shared.get(key);
  if (known) return known;
  const pulled = pull(access, wanted).then(readChart, (error: unknown) => {
    const isRefusal = error instanceof Problem && error.status === 422;
    throw isRefusal ? new ChartFault(repository ? "repository" : "chart", error.message) : error;
  });
  const forget = (): void => void shared.delete(key);
  shared.set(key, pulled);
  pulled.then(() => (isExactVersion(version) ? setTimeout(forget, SHARED_MS).unref() : forget()), forget);
  return pulled;
}

async function pull(access: RepositoryAccess, wanted: WantedChart): Promise<Buffer> {
  const { chart, repository } = wanted;
  const url = new URL(repository ?? chart);
  if (url.protocol !== "oci:") return repository ? pullFromRepository(access, url, wanted) : pullArchive(access, url);
  if (repository) url.pathname = `${url.pathname.replace(/\/$/, "")}/${chart}`;
  return pullFromRegistry(access, url, wanted);
}
