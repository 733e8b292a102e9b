import { defineConfig } from "vitest/config";
import { FiguresTable } from "./support/table.ts";

// Reading those certificates would add 50 ms to every start of Node, and so flatter each ratio to `node -e 0`.
delete process.env.NODE_EXTRA_CA_CERTS;

export default defineConfig({
  test: {
    include: ["bench/*.bench.ts"],
    globalSetup: "test/support/global-setup.ts",
    reporters: ["default", new FiguresTable()],
    // A real disk, so that every write pays for its fsync.
    env: { TEST_DATA_PARENT: process.env.TEST_DATA_PARENT ?? "/var/tmp" },
    disableConsoleIntercept: true,
    fileParallelism: false,
    testTimeout: 40 * 60_000,
    hookTimeout: 10 * 60_000,
  },
});
