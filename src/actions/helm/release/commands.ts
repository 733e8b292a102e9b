import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Chart } from "../charts/archive.ts";
import { requireAllowedLinks } from "../charts/schema-links.ts";
import { fitsVersion } from "../charts/versions.ts";
import type { ClusterApi, RevisionRef, StoredRelease } from "../live/stored.ts";
import { ReleaseFailure } from "./failure.ts";
import type { Helm } from "./helm-cli.ts";
import { secretPathsOf } from "./hiding.ts";
import { splitIntegers } from "./integers.ts";
import type { ReleaseRequest } from "./job.ts";
import { idOf, readKeptChart, rebuildChart } from "./live-chart.ts";
import { LABELS, marksOf } from "./marks.ts";
import { valuesText } from "./values.ts";

export interface Command {
  words: string[];
  input?: string;
}

/** A release's latest revision. */
export interface Live {
  api: ClusterApi;
  ref: RevisionRef;
  stored: StoredRelease;
}

/** A chart on disk. A chart that was rebuilt from a release has no archive. */
interface PlacedChart {
  path: string;
  archive?: Chart;
}

export async function placeChart(helm: Helm, request: ReleaseRequest, live?: Live): Promise<PlacedChart> {
  const configured = request.action === "configure" ? live : undefined;
  if (configured) requireSameChart(request, configured.stored);
  const kept = configured && !request.chart && (await readKeptChart(configured.api, configured.ref, configured.stored));
  if (kept) await requireAllowedLinks(request.settings, kept.schemas);
  const archive = kept || request.chart;
  const path = join(helm.folder, archive ? "chart.tgz" : "chart");
  if (archive) {
    await writeFile(path, archive.bytes);
    return { path, archive };
  }
  if (!configured) throw new ReleaseFailure("ChartUnavailable", "The release's chart is not known until it exists.");
  await requireAllowedLinks(request.settings, [(await rebuildChart(configured.stored, path)) ?? ""]);
  return { path };
}

function requireSameChart({ chart, expects }: ReleaseRequest, stored: StoredRelease): void {
  const live = { name: "", version: "", ...stored.chart?.metadata };
  const { name = live.name, version = live.version } = chart ?? expects ?? {};
  if (name === live.name && fitsVersion(live.version, version)) return;
  const fact = `The release runs ${live.name} ${live.version}, not ${name} ${version}, and configure keeps the chart.`;
  throw new ReleaseFailure("ChartDiffers", `${fact} Upgrade it, or leave the chart out.`);
}

/** All values except integers go through stdin, so they are in no argument list and never on disk. */
export function renderCommand(
  verb: string,
  { release, values, integers }: ReleaseRequest,
  chart: PlacedChart,
): Command {
  const words = [verb, release.name, chart.path, "--namespace", release.namespace, "--values", "-"];
  const split = splitIntegers(values.merged, integers);
  return { words: [...words, ...split.words], input: valuesText(split.values) };
}

/** Installs, or upgrades from `live`. Without --reset-values, an upgrade with no values would keep the old ones. */
export function applyCommand(helm: Helm, request: ReleaseRequest, chart: PlacedChart, live?: Live): Command {
  const { words, input } = renderCommand(live ? "upgrade" : "install", request, chart);
  const own = live
    ? ["--reset-values", ...helm.overwriting(live.stored.apply_method)]
    : [...(request.createNamespace ? ["--create-namespace"] : []), ...helm.overwriting("ssa")];
  return { words: [...words, ...own], input };
}

export function labelWords(request: ReleaseRequest, { archive }: PlacedChart, revision: number): string[] {
  const labels = {
    ...marksOf(request.author, revision),
    [LABELS.secretPaths]: secretPathsOf(request.values),
    ...(archive && { [LABELS.chart]: idOf(archive) }),
  };
  return Object.entries(labels).flatMap(([key, value]) => ["--labels", `${key}=${value}`]);
}
