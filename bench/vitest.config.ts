import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["bench/*.bench.ts"],
    globalSetup: "test/support/global-setup.ts",
    disableConsoleIntercept: true,
    fileParallelism: false,
    testTimeout: 30 * 60_000,
  },
});
