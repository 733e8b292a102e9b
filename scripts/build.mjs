// Compiles the source into dist/, with the scripts and playbooks that it reads at run time.
import { spawnSync } from "node:child_process";
import { chmodSync, cpSync, readdirSync, readFileSync, statSync } from "node:fs";
import { basename, relative, resolve } from "node:path";
import { build as bundle } from "esbuild";
import { build } from "vite";

/** A step program travels with its attempt, so each NAME.program.ts is bundled into one file. */
const PROGRAMS = readdirSync("src/actions", { recursive: true, encoding: "utf8" })
  .filter((path) => path.endsWith(".program.ts"))
  .map((path) => ({ in: `src/actions/${path}`, out: basename(path, ".program.ts") }));
const COMMAND_FOLDER = "dist/src/cli";
/**
 * These are hundreds of files each, and every service loads them. Add none that the source loads with import():
 * a library in CommonJS would then have only a default export.
 */
const BUNDLED_LIBRARIES = ["bullmq", "express", "ioredis", "jose", "pino", "prom-client", "semver", "zod"];
const { dependencies } = JSON.parse(readFileSync("package.json", "utf8"));
/** Libraries do without these. */
const NATIVE_PARTS = ["*.node", "cpu-features", "msgpackr-extract"];

/** A module finds its scripts beside itself, so in a bundle it keeps the URL that it was compiled to. */
function withOwnUrl(code, path) {
  const url = `new URL(${JSON.stringify(relative(COMMAND_FOLDER, path))}, import.meta.url)`;
  return code.replaceAll("import.meta.url", url);
}

const keepOwnUrls = {
  name: "keep-own-urls",
  setup({ onLoad }) {
    onLoad({ filter: /\.js$/ }, ({ path }) =>
      path.startsWith(resolve("dist")) ? { contents: withOwnUrl(readFileSync(path, "utf8"), path) } : undefined,
    );
  },
};

const compiler = spawnSync("node_modules/.bin/tsc", ["--noCheck", "--sourceMap"], { stdio: "inherit" });
if (compiler.status !== 0) process.exit(compiler.status ?? 1);
cpSync("src", "dist/src", {
  recursive: true,
  filter: (path) =>
    !path.startsWith("src/console") && (statSync(path).isDirectory() || /\.(sh|lua|py|yml)$/.test(path)),
});
// Node takes longer to find hundreds of modules than to run them.
await bundle({
  entryPoints: [`${COMMAND_FOLDER}/main.js`, `${COMMAND_FOLDER}/api-helper.js`],
  outdir: COMMAND_FOLDER,
  allowOverwrite: true,
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  external: [...NATIVE_PARTS, ...Object.keys(dependencies).filter((name) => !BUNDLED_LIBRARIES.includes(name))],
  // Libraries in CommonJS call require(), which an ES module lacks.
  banner: {
    js: 'import { createRequire as requireFrom } from "node:module"; const require = requireFrom(import.meta.url);',
  },
  // Node keeps each file's text, and at two bytes a character if one comment is not Latin-1.
  minifyWhitespace: true,
  lineLimit: 200,
  // These follow the compiler's maps back to the .ts files. Node reads them only with --enable-source-maps.
  sourcemap: true,
  sourcesContent: false,
  plugins: [keepOwnUrls],
});
chmodSync(`${COMMAND_FOLDER}/main.js`, 0o755);
await bundle({
  entryPoints: PROGRAMS,
  outdir: "dist/programs",
  outExtension: { ".js": ".cjs" },
  bundle: true,
  minify: true,
  platform: "node",
  target: "node20",
  external: NATIVE_PARTS,
});
await build({ configFile: "src/console/vite.config.mjs" });
