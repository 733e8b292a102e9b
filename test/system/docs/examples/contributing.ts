import { appendFileSync, cpSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { makeDataFolder, removeDataFolder } from "../../../support/data-folder.ts";
import { folderOf } from "../../../support/folder.ts";
import { pageOf, ROOT } from "../../../support/manual.ts";
import { startProcess } from "../../../support/process.ts";
import type { Example } from "../example.ts";
import { swap } from "../site.ts";

export const contributing: Example[] = [
  {
    page: "CONTRIBUTING.md",
    marks: ["export const delay =", "export { delay }", "actionType: delay"],
    async run(site, source, line, command) {
      const settings = JSON.parse(pageOf("tsconfig.json"));
      // Each of the compiler's four checkers would work out the shared types for itself.
      settings.compilerOptions.checkers = 1;
      const cwd = folderOf({ "src/actions/delay/delay.ts": source, "tsconfig.json": JSON.stringify(settings) });
      for (const path of ["src", "workers", "scripts", "package.json"]) {
        cpSync(join(ROOT, path), join(cwd, path), { recursive: true });
      }
      symlinkSync(join(ROOT, "node_modules"), join(cwd, "node_modules"));
      appendFileSync(join(cwd, "src/actions/types.ts"), line);
      await site.sh("npm run --silent typecheck && npm run --silent build || false", { cwd });

      const dataDir = makeDataFolder();
      onTestFinished(() => removeDataFolder(dataDir));
      const main = join(cwd, "dist/src/cli/main.js");
      const service = await startProcess(["serve", "--port", "0", "--data-dir", dataDir], {}, { main });
      onTestFinished(() => service.stop());
      const script = swap(command, { "npx clusterops": main });
      expect(await site.sh(script, { service: { url: service.url, dataDir } })).toMatch(/Succeeded after/);
    },
  },
];
