import { readdirSync } from "node:fs";

/** Imports run only down this list, and never between folders that share a line. `workers` is beside `src`. */
const LAYERS = [
  ["cli", "console"],
  ["api", "client"],
  ["workers"],
  ["admin"],
  ["custom-resources"],
  ["service"],
  ["fleet"],
  ["actions"],
  ["engine"],
  ["access"],
  ["clusters"],
  ["sources"],
  ["runners"],
  ["logs", "artifacts"],
  ["store"],
  ["platform"],
  ["model"],
];

/** These lie below the engine, but only action types have a use for them. */
const NOT_FOR_THE_ENGINE = [
  "platform/ansible/",
  "platform/kubespray/",
  "platform/ssh/",
  "clusters/inventory/kubespray",
];

const FOLDERS = LAYERS.flat();

for (const entry of readdirSync(new URL("src", import.meta.url), { withFileTypes: true })) {
  if (entry.isDirectory() && !FOLDERS.includes(entry.name)) {
    throw new Error(`Give src/${entry.name} its place in the layers of oxlint.config.mjs.`);
  }
}

function importRuleOf(folder) {
  // These are loaded by users' programs and browsers: they take types from anywhere, but no code of the service.
  const isClient = folder === "client" || folder === "console";
  const below = LAYERS.slice(LAYERS.findIndex((layer) => layer.includes(folder)) + 1).flat();
  const allowed = [folder, ...(isClient ? ["client", "platform", "model"] : below)];
  const barred = [
    ...FOLDERS.filter((other) => !allowed.includes(other)).map((other) => `${other}/`),
    ...(folder === "engine" ? NOT_FOR_THE_ENGINE : []),
    ...(isClient ? ["platform/(http|kubernetes|secrets|ssh)/"] : []),
  ];
  const patterns = [{ regex: `^(\\.\\./)+(src/)?(${barred.join("|")})`, allowTypeImports: isClient }];
  return {
    files: [folder === "workers" ? "workers/**" : `src/${folder}/**`],
    rules: { "no-restricted-imports": ["error", { patterns }] },
  };
}

const plugins = ["eslint", "typescript", "unicorn", "oxc", "import"];

export default {
  plugins,
  options: { typeAware: true },
  categories: { correctness: "error" },
  rules: {
    complexity: ["error", 15],
    "import/no-cycle": ["error", { ignoreTypes: false }],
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
