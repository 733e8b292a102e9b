// Compiles the source into dist/, with the shell and Lua files that it reads at run time.
import { spawnSync } from "node:child_process";
import { chmodSync, cpSync, statSync } from "node:fs";

const compiler = spawnSync("node_modules/.bin/tsc", ["--noCheck"], { stdio: "inherit" });
if (compiler.status !== 0) process.exit(compiler.status ?? 1);
cpSync("src", "dist/src", {
  recursive: true,
  filter: (path) => statSync(path).isDirectory() || /\.(sh|lua)$/.test(path),
});
chmodSync("dist/src/cli/main.js", 0o755);
