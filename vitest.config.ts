import { defineConfig } from "vitest/config";
import { LongestFirst } from "./test/support/longest-first.ts";
import { SkippedSuites } from "./test/support/skipped-suites.ts";

const DISRUPTIVE = "test/**/*.disruptive.test.ts";

export default defineConfig({
  test: {
    projects: [
      { extends: true, test: { name: "main", include: ["test/**/*.test.ts"], exclude: [DISRUPTIVE] } },
      // These stop parts of the testbed, so they run last, and one at a time.
      {
        extends: true,
        test: { name: "disruptive", include: [DISRUPTIVE], maxWorkers: 1, sequence: { groupOrder: 1 } },
      },
    ],
    globalSetup: "test/support/global-setup.ts",
    reporters: ["default", new SkippedSuites()],
    sequence: { sequencer: LongestFirst },
    // More than the cores of a small machine: most tests spend their time waiting for pods and processes.
    maxWorkers: 3,
    // Generous on purpose: tests wait on conditions, and a busy machine must not fail them.
    testTimeout: 180_000,
    hookTimeout: 180_000,
    expect: { poll: { timeout: 60_000, interval: 50 } },
  },
});
