import { defineConfig } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";
import { FiguresTable } from "./support/table.ts";

// Reading those certificates would add 50 ms to every start of Node, and so flatter each ratio to `node -e 0`.
delete process.env.NODE_EXTRA_CA_CERTS;

/** `running` comes last, since Kubernetes takes minutes to clear its pods away. */
class ByName extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    return files.toSorted((one, other) => one.moduleId.localeCompare(other.moduleId));
  }
}

export default defineConfig({
  test: {
    include: ["bench/*.bench.ts"],
    globalSetup: "test/support/global-setup.ts",
    reporters: ["default", new FiguresTable()],
    // A real disk, so that every write pays for its fsync.
    env: { TEST_DATA_PARENT: process.env.TEST_DATA_PARENT ?? "/var/tmp" },
    disableConsoleIntercept: true,
    sequence: { sequencer: ByName },
    fileParallelism: false,
    testTimeout: 40 * 60_000,
    hookTimeout: 10 * 60_000,
  },
});
