import { defineConfig } from "vitest/config";

export default defineConfig({ test: { include: ["test/format/generate/write.ts"], testTimeout: 600_000 } });
