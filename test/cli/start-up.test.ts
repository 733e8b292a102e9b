import { build } from "esbuild";
import { expect, test } from "vitest";

test("the command line loads no large library before it knows its command", async () => {
  const { metafile } = await build({
    entryPoints: ["src/cli/main.ts"],
    bundle: true,
    write: false,
    metafile: true,
    format: "esm",
    platform: "node",
    packages: "external",
  });
  // A set's iterator also visits what is added meanwhile.
  const loaded = new Set(["src/cli/main.ts"]);
  for (const file of loaded) {
    for (const { path, kind } of metafile.inputs[file]?.imports ?? [])
      if (kind === "import-statement") loaded.add(path);
  }
  const libraries = [...loaded].filter((path) => !/^(src\/|node:|\.)/.test(path));
  expect(libraries.sort()).toEqual(["commander", "env-paths", "fastest-levenshtein"]);
});
