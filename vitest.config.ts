import { defineConfig } from "vitest/config";
import { LongestFirst } from "./test/support/longest-first.ts";
import { SkippedSuites } from "./test/support/skipped-suites.ts";

/** These stop parts of the testbed, so they run last. They mostly wait, and one of them for its turn. */
const DISRUPTIVE = "test/**/*.disruptive.test.ts";
/** These never use the testbed, so they have the processor meanwhile. */
const BESIDE_THEM = [
  "test/{clusters,format,logs,model,platform,service,store,api/conformance,fleet/notifiers,system/fuzz}/**/*.test.ts",
  "test/engine/*.test.ts",
];

export default defineConfig({
  test: {
    projects: [
      { extends: true, test: { name: "main", include: ["test/**/*.test.ts"], exclude: [DISRUPTIVE, ...BESIDE_THEM] } },
      {
        extends: true,
        test: { name: "last", include: [DISRUPTIVE, ...BESIDE_THEM], maxWorkers: 4, sequence: { groupOrder: 1 } },
      },
    ],
    // The tests start hundreds of short-lived processes, in which optimising and collecting garbage do not pay.
    // A bucket with no keys must never send a test to the machine's metadata address.
    env: { TEST_NODE_FLAGS: "--no-opt --no-memory-reducer", GOGC: "400", AWS_EC2_METADATA_DISABLED: "true" },
    globalSetup: "test/support/global-setup.ts",
    reporters: ["default", new SkippedSuites()],
    sequence: { sequencer: LongestFirst },
    // More than the cores of a small machine: most tests spend their time waiting for pods and processes.
    maxWorkers: 3,
    // A process runs one file after another, since loading the libraries anew would cost each a second.
    isolate: false,
    // Generous on purpose: tests wait on conditions, and a busy machine must not fail them.
    testTimeout: 180_000,
    hookTimeout: 180_000,
    expect: { poll: { timeout: 60_000, interval: 100 } },
  },
});
