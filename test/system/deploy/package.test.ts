import { chmodSync, chownSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { makeDataFolder } from "../../support/data-folder.ts";
import { removeFolder } from "../../support/folder.ts";
import { startProcess } from "../../support/process.ts";
import { CHECKOUT, install, pack, run } from "./installed.ts";

const NOBODY = 65_534;

const PROGRAM = `
import { Client, type Operation } from "clusterops";

const [url = "", token = ""] = process.argv.slice(2);
const client = new Client({ url, token });
await client.clusters.create({ metadata: { name: "edge" }, spec: { vars: { greeting: "hello" } } });
const action = "cat $CONF_DIR/group_vars.yml; echo user $(id -u)";
await client.operations.submit({ metadata: { name: "one" }, spec: { cluster: "edge", actionType: "shell", action } });
const { status }: Operation = await client.operations.wait("one");
console.log(status.phase, await client.operations.log("one"));

// @ts-expect-error A type that had decayed to any would let this through.
export const phase: typeof status.phase = "Unheard of";
`;

let folder: string;
let project: string;
let main: string;

beforeAll(async () => {
  folder = makeDataFolder();
  chmodSync(folder, 0o755);
  project = join(folder, "project");
  main = await install(await pack(folder), project);
  writeFileSync(join(project, "program.mts"), PROGRAM);
}, 600_000);
afterAll(() => removeFolder(folder));

const filesIn = (root: string) =>
  readdirSync(root, { recursive: true, encoding: "utf8" }).filter((path) => statSync(join(root, path)).isFile());

test("the tarball has every script and program that the service reads, and no source or test", () => {
  const home = join(project, "node_modules/clusterops");
  const scripts = filesIn(join(CHECKOUT, "src")).filter((path) => !/^console\/|\.ts$|\.pyc$/.test(path));
  const programs = readdirSync(join(CHECKOUT, "dist/programs")).map((name) => `programs/${name}`);
  expect(scripts).toEqual(expect.arrayContaining(["runners/entrypoint.sh", "store/commit.lua"]));
  expect(filesIn(join(home, "dist"))).toEqual(
    expect.arrayContaining([...scripts.map((path) => `src/${path}`), ...programs]),
  );
  expect(readdirSync(home).sort()).toEqual(["LICENSE", "README.md", "dist", "package.json"]);
  expect(readFileSync(main, "utf8")).toMatch(/^#!\/usr\/bin\/env node\n/);
  expect(statSync(main).mode & 0o111).toBe(0o111);
});

test("a user who is not root serves the console, and runs an operation from a typed program", async () => {
  const compiler = join(CHECKOUT, "node_modules/.bin/tsc");
  await run(
    project,
    compiler,
    "--strict",
    "--module",
    "nodenext",
    "--target",
    "es2023",
    "--types",
    "node",
    "program.mts",
  );

  const home = makeDataFolder();
  const user = process.getuid() === 0 ? { uid: NOBODY, gid: NOBODY } : {};
  if (user.uid) chownSync(home, NOBODY, NOBODY);
  const dataDir = join(home, "data");
  const env = user.uid ? { HOME: home } : {};
  onTestFinished(() => removeFolder(home));
  const service = await startProcess(["serve", "--port", "0", "--data-dir", dataDir], env, {
    main,
    cwd: project,
    ...user,
  });
  onTestFinished(() => service.stop());

  const token = readFileSync(join(dataDir, "admin-token"), "utf8").trim();
  const printed = await run(project, process.execPath, "program.mjs", service.url, token);
  expect(printed).toMatch(new RegExp(`^Succeeded .*greeting: "hello"\nuser ${user.uid ?? process.getuid()}\n`, "s"));

  const page = await (await fetch(service.url)).text();
  const assets = page.match(/assets\/[\w.-]+/g);
  expect(assets).toContainEqual(expect.stringMatching(/\.js$/));
  const statuses = await Promise.all(
    [...assets, "openapi.json"].map(async (path) => (await fetch(`${service.url}/${path}`)).status),
  );
  expect(new Set(statuses)).toEqual(new Set([200]));
}, 600_000);
