// Runs examples/demo on a service of its own: it fails, is mended, and succeeds on a retry.
// Exits 0 only if all of that happened.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { constants, tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { setTimeout as pause } from "node:timers/promises";
import { fileURLToPath } from "node:url";

const ROOT = fileURLToPath(new URL("..", import.meta.url));
const OPERATION = "hosts-file";
// The first start may have to fetch Redis.
const START_MS = 600_000;
const COMMAND_MS = 120_000;
const STOP_MS = 30_000;

const interrupted = new AbortController();
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => interrupted.abort(signal));
process.stdout.on("error", () => interrupted.abort("SIGPIPE"));

const dataDir = mkdtempSync(join(tmpdir(), "clusterops-demo-"));
const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("CLUSTEROPS_"));
const env = { ...Object.fromEntries(inherited), CLUSTEROPS_DATA_DIR: dataDir };

function launch(args, options) {
  const stdio = ["ignore", "pipe", "pipe"];
  return spawn(process.execPath, ["dist/src/cli/main.js", ...args], { cwd: ROOT, env, stdio, ...options });
}

/** Runs a client command, and unless `isQuiet` shows it as if it were typed. */
async function clusterops(line, { isQuiet = false, exitCode = 0 } = {}) {
  interrupted.signal.throwIfAborted();
  if (!isQuiet) console.log(`\n$ clusterops ${line}`);
  const child = launch(line.split(" "), { signal: interrupted.signal, timeout: COMMAND_MS });
  if (!isQuiet)
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (data) => process.stdout.write(data));
  const [[code], stdout, stderr] = await Promise.all([once(child, "close"), text(child.stdout), text(child.stderr)]);
  check(code === exitCode, `"clusterops ${line}" to exit with ${exitCode}, not ${code}${isQuiet ? `: ${stderr}` : ""}`);
  return stdout;
}

async function readStatus() {
  return JSON.parse(await clusterops(`get operation ${OPERATION} -o json`, { isQuiet: true })).status;
}

function check(holds, expectation) {
  if (!holds) throw new Error(`Expected ${expectation}.`);
}

function checkSteps(status, expected) {
  const phases = status.steps.map(({ phase }) => phase).join(" ");
  check(phases === expected, `the steps of attempt ${status.attempt} to be ${expected}, not ${phases}`);
}

function startService() {
  // In its own process group, so that Ctrl-C reaches it once, through `stop`.
  const child = launch(["serve", "--port", "0"], { detached: true });
  const service = { child, output: "", closed: once(child, "exit") };
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (data) => (service.output += data));
  // A first start would otherwise be silent for as long as the download takes.
  createInterface(child.stderr).on("line", (line) => {
    if (line.includes('"msg":"Fetching Redis')) console.log(JSON.parse(line).msg);
  });
  return service;
}

async function urlOf(service) {
  const urlFile = join(dataDir, "url");
  for (const deadline = Date.now() + START_MS; !existsSync(urlFile); ) {
    const isAlive = service.child.exitCode === null && service.child.signalCode === null;
    check(isAlive && Date.now() < deadline, "the service to start");
    await pause(50, undefined, { signal: interrupted.signal });
  }
  return readFileSync(urlFile, "utf8").trim();
}

/** An attempt outlives its service by design, so one that may still run is stopped first. */
async function stopAttempts() {
  if (!existsSync(join(dataDir, "url"))) return;
  const args = ["delete", "operation", OPERATION, "--cancel", "--wait"];
  await once(launch(args, { stdio: "ignore", timeout: STOP_MS }), "close");
}

async function stop({ child, closed }) {
  child.kill("SIGTERM");
  const timer = setTimeout(() => process.kill(-child.pid, "SIGKILL"), STOP_MS);
  const [code] = await closed;
  clearTimeout(timer);
  return code;
}

async function showFailure() {
  console.log(
    "\n== 2. Apply a cluster, a ConfigMap of hooks and an operation. Two hosts share an address, so it fails.",
  );
  await clusterops("apply -f examples/demo --wait", { exitCode: 1 });
  const status = await readStatus();
  check(status.phase === "Failed" && status.steps[1]?.exitCode === 3, "the main step to fail with exit code 3");
  checkSteps(status, "Succeeded Failed Skipped Succeeded");
}

async function showRetry() {
  console.log("\n== 3. Correct the inventory, and retry with the inputs as they are now.");
  await clusterops("apply -f examples/demo/mended/cluster.yml");
  await clusterops(`retry ${OPERATION} --inputs current --wait`);
  const status = await readStatus();
  check(status.phase === "Succeeded" && status.attempt === 2, "attempt 2 to succeed");
  checkSteps(status, "Succeeded Succeeded Succeeded Skipped");
}

async function showLogs() {
  console.log("\n== 4. Both attempts keep their logs.");
  const first = await clusterops(`logs ${OPERATION} --attempt 1`);
  check(first.includes("node3 and node2 both have the address"), "the first log to name the cause");
  const second = await clusterops(`logs ${OPERATION} --attempt 2`);
  check(second.includes("192.0.2.13 node3 node3.demo.internal"), "the second log to show the hosts file");
  await clusterops("get operations");
}

console.log("== 1. Start the service, with its embedded Redis, in a temporary folder.");
const service = startService();
try {
  console.log(`It listens at ${await urlOf(service)}`);
  await showFailure();
  await showRetry();
  await showLogs();
  check((await stop(service)) === 0, "the service to stop cleanly");
  console.log("\nThe demo passed. To keep a service running: npm start");
} catch (error) {
  const { aborted, reason } = interrupted.signal;
  process.exitCode = aborted ? 128 + constants.signals[reason] : 1;
  await stopAttempts();
  await stop(service);
  if (!aborted) console.error(`\nThe demo failed. ${error.message}\nThe service printed:\n${service.output}`);
} finally {
  await rm(dataDir, { recursive: true, force: true, maxRetries: 5 });
}
