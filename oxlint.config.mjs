import { readdirSync } from "node:fs";

/** Imports run only down this list, and never between folders that share a line. `workers` is beside `src`. */
const LAYERS = [
  ["cli", "console"],
  ["api", "client"],
  ["workers"],
  ["service"],
  ["transfer"],
  ["automations", "notifiers"],
  ["rollouts"],
  ["operations"],
  ["access"],
  ["guards"],
  ["actions"],
  ["programs"],
  ["releases"],
  ["clusters"],
  ["sources"],
  ["runners"],
  ["logs", "queue", "kubernetes", "ssh"],
  ["store"],
  ["secrets", "addresses"],
  ["resources"],
];

const FOLDERS = LAYERS.flat();

for (const folder of readdirSync(new URL("src", import.meta.url))) {
  if (!FOLDERS.includes(folder)) throw new Error(`Give src/${folder} its place in the LAYERS of oxlint.config.mjs.`);
}

function importRuleOf(folder) {
  const below = LAYERS.slice(LAYERS.findIndex((layer) => layer.includes(folder)) + 1).flat();
  // These are loaded by users' programs and browsers: they take types from anywhere, but no code of the service.
  const isClient = folder === "client" || folder === "console";
  const allowed = [folder, ...(isClient ? ["client", "resources"] : below)];
  const barred = FOLDERS.filter((other) => !allowed.includes(other));
  // A program's reports are typed by the schemas that the service checks them against.
  const allowTypeImports = isClient || folder === "programs";
  const pattern = { regex: `^(\\.\\./)+(src/)?(${barred.join("|")})/`, allowTypeImports };
  return {
    files: [folder === "workers" ? "workers/**" : `src/${folder}/**`],
    rules: { "no-restricted-imports": ["error", { patterns: [pattern] }] },
  };
}

const plugins = ["eslint", "typescript", "unicorn", "oxc", "import"];

export default {
  plugins,
  options: { typeAware: true },
  categories: { correctness: "error" },
  rules: {
    complexity: ["error", 15],
    "import/no-cycle": "error",
    "typescript/no-explicit-any": "error",
    "typescript/no-floating-promises": "error",
    "typescript/no-misused-promises": "error",
  },
  overrides: [
    {
      files: ["src/**", "workers/**"],
      rules: { "typescript/explicit-function-return-type": ["error", { allowExpressions: true }] },
    },
    {
      files: ["src/console/**"],
      plugins: [...plugins, "react", "jsx-a11y"],
      rules: { "react/no-danger": "error", "react/rules-of-hooks": "error" },
    },
    {
      files: ["test/**"],
      plugins: [...plugins, "vitest"],
      rules: {
        "vitest/expect-expect": ["error", { assertFunctionNames: ["expect", "expect*", "expect.**", "fc.assert"] }],
        "vitest/no-focused-tests": "error",
      },
    },
    ...LAYERS.slice(1).flat().map(importRuleOf),
  ],
};
