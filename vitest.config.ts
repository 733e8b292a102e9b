import { defineConfig } from "vitest/config";
import { SkippedSuites } from "./test/support/skipped-suites.ts";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    globalSetup: "test/support/global-setup.ts",
    reporters: ["default", new SkippedSuites()],
    maxWorkers: 2,
    // Generous on purpose: tests wait on conditions, and a busy machine must not fail them.
    testTimeout: 120_000,
    hookTimeout: 180_000,
    expect: { poll: { timeout: 60_000, interval: 50 } },
  },
});
