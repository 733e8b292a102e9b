import { expect, test } from "vitest";
import { parse } from "yaml";
import type { Rollout } from "../../src/client/index.ts";
import { whatNeedsAPerson } from "../../src/console/fleet/survey.ts";
import { BLANK_FORM, manifestOf } from "../../src/console/submit/manifest.ts";

test("a roll-out needs a person when a restore paused it, and not when a person did", () => {
  const paused = (name: string, reason?: string) =>
    ({ metadata: { namespace: "default", name }, status: { phase: "Paused", reason } }) as Rollout;
  const rollouts = [paused("by-hand"), paused("restored", "Restored")];
  const fleet = {
    clusters: [],
    running: [],
    stalled: [],
    recent: [],
    changes: [],
    rollouts,
    automations: [],
    resourceVersion: "1",
    time: 0,
  };
  expect(whatNeedsAPerson(fleet)).toMatchObject([{ word: "Restored", plural: "rollouts", id: { name: "restored" } }]);
});

test("the form takes a chart from a ConfigMap, and forgets a playbook's", () => {
  const fields = { actionType: "helm", action: "install", release: "web", chartRef: "charts/web ", configMap: "plays" };
  expect(parse(manifestOf({ ...BLANK_FORM, cluster: "default/edge", ...fields })).spec).toEqual({
    cluster: "edge",
    actionType: "helm",
    action: "install",
    helm: { release: "web", chartRef: { namespace: "charts", name: "web" } },
  });
});
