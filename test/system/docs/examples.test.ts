import { readdirSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { folderOf } from "../../support/folder.ts";
import { blockWith, fencesIn, PAGES, pageOf, ROOT } from "../../support/manual.ts";
import { hasAnsible } from "../../support/needs.ts";
import { hasTestbed } from "../../support/testbed.ts";
import { access } from "./examples/access.ts";
import { contributing } from "./examples/contributing.ts";
import { deployment } from "./examples/deployment.ts";
import { events } from "./examples/events.ts";
import { hosts } from "./examples/hosts.ts";
import { operating } from "./examples/operating.ts";
import { operations } from "./examples/operations.ts";
import { sources } from "./examples/sources.ts";
import { installerFolder, type Site, startSite, swap } from "./site.ts";

const EXAMPLES = [operations, hosts, sources, events, access, operating, deployment, contributing].flat();

/** Pages that one test runs from top to bottom. */
const WALKS: Record<string, string> = {
  "docs/getting-started.md": "test/system/story/week.test.ts",
  "docs/changes.md": "test/fleet/rollouts/guide.test.ts",
  "docs/fleet-upgrade.md": "test/fleet/rollouts/guide.test.ts",
  "docs/custom-resources.md": "test/custom-resources/conventions.ts",
  "docs/versions.md": "test/fleet/versions/versions.test.ts",
};

/** The page, a text that only that block has, and why no test here runs it. names.test.ts still checks its words. */
const NOT_RUN: [page: string, mark: string, reason: string][] = [
  ["README.md", "npm ci && npm link", "It needs a registry. test/system/deploy/package.test.ts installs the package."],
  ["README.md", "clusterops change start", "test/fleet/rollouts/guide.test.ts runs it, on a simulated cluster."],
  ["README.md", "npm run testbed", "It runs the suites themselves."],
  ["CONTRIBUTING.md", "npx vitest run FILE", "It runs the suites themselves."],
  ["CONTRIBUTING.md", "FUZZ_SEED=", "It runs the suites themselves."],
  ["CONTRIBUTING.md", "TEST_INSTALLER=", "It runs the suites themselves."],
  ["docs/guarantees.md", "npm run chaos", "It runs the fault suites."],
  ["docs/performance.md", "npm run bench", "It runs the benchmarks, for an hour."],
  ["docs/deployment.md", "npm pack", "It needs a registry. test/system/deploy/package.test.ts installs the tarball."],
  ["docs/deployment.md", "docker build", "It needs a Docker engine."],
  ["docs/hosted-redis.md", "ACL SETUSER", "test/service/hosted-redis.test.ts runs the service as this user."],
  ["docs/kubean.md", "helm install", "It needs a registry. test/system/deploy/install.test.ts installs the chart so."],
  [
    "docs/kubean.md",
    "scale deployment",
    "It needs kubean. test/custom-resources/takeover.ts does the same to a stand-in.",
  ],
  ["docs/kubean.md", "--force-conflicts", "It needs kubean's own definitions, which the project does not hold."],
  ["docs/architecture.md", "Express API", "It is a diagram."],
];

test("every block of the manual is run, or is listed with a reason", () => {
  const claims = [...EXAMPLES.flatMap(({ page, marks }) => marks.map((mark) => [page, mark] as const)), ...NOT_RUN];
  const claimed = new Set(claims.map(([page, mark]) => page + blockWith(page, mark)));
  const others = PAGES.flatMap(fencesIn).filter(({ page, text }) => !claimed.has(page + text) && !(page in WALKS));
  expect(others.map(({ place }) => place)).toEqual([]);
  for (const [page, path] of Object.entries(WALKS)) expect(pageOf(path)).toContain(page);
});

test("examples/ has no file but those that are run", () => {
  const files = readdirSync(join(ROOT, "examples"), { recursive: true, encoding: "utf8" });
  // The demo is run by the first block of docs/cli.md, all of its folder at once, and kubean's by docs/kubean.md.
  expect(files.filter((path) => /\.\w+$/.test(path) && !/^demo\/(mended\/)?[\w-]+\.yml$/.test(path)).sort()).toEqual([
    "kubean/install.yml",
    "playbook/check-disks.yml",
  ]);
});

describe("an example runs", () => {
  const installer = installerFolder();
  let site: Site;
  beforeAll(async () => {
    site = await startSite(installer);
  });
  afterEach(() => site.clear());
  afterAll(() => site.stop());

  for (const example of EXAMPLES) {
    const { page, marks, needs = true } = example;
    test.skipIf(!needs)(`${page}: ${marks.map((mark) => mark.trim()).join(", ")}`, async () => {
      expect.hasAssertions();
      await example.run(site, ...marks.map((mark) => blockWith(page, mark)));
    });
  }

  test.skipIf(!hasTestbed || !hasAnsible)("examples/playbook, over SSH", async () => {
    const { address } = await site.machine();
    await site.storeKey();
    const manifest = swap(pageOf("examples/playbook/check-disks.yml"), {
      "192.0.2.1": `${address} ansible_port=220`,
      "# sshAuthRef": "sshAuthRef",
      "least_free_gib: 20": "least_free_gib: 0",
    });
    await site.sh("clusterops apply -f . --wait", { cwd: folderOf({ "check-disks.yml": manifest }) });
    expect(await site.log("check-disks")).toMatch(/All assertions passed.*The workers of edge-1 have room/s);
  });
});
