// Shows that the suite can fail: takes one safeguard out of a temporary copy, and runs the short suite on that.
//
// usage: node test/system/chaos/weaken.mjs compare-and-set | local-gate | pod-gate
// It exits 0 if the judge finds the harm that the safeguard prevents.
import { spawnSync } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";

const STARTED_TWICE = /^\+\s+"op-\d+ started \d+ times in/m;

const WEAKENINGS = {
  "compare-and-set": {
    test: "local",
    // A frozen worker's admission lands after the operation has ended, or two workers begin the same stage of a change.
    harm: /^\+\s+"(?:op-\d+ is still Starting|startedTwice": \[$)/m,
    edits: [["src/store/commit.lua", "ipairs(transaction.guards)", "ipairs({})"]],
  },
  "local-gate": {
    test: "local",
    harm: STARTED_TWICE,
    edits: [
      ["src/runners/local/start.ts", "!manifest || !(await isGated(path, instance))", "!manifest"],
      ["src/runners/local/supervisor.sh", '.$birth" || exit 0', '.$birth"'],
      // The entrypoint's marker would stand in for the gate.
      ["src/runners/entrypoint.sh", "[[ -e $disk/started ]]", "false"],
    ],
  },
  "pod-gate": {
    test: "kubernetes",
    harm: STARTED_TWICE,
    edits: [
      ["src/runners/kubernetes/manifests.ts", "schedulingGates: [{ name: GATE }],", ""],
      // This fault would wait for a write that is never made, and end the run.
      ["test/system/chaos/scenarios.ts", 'atWrite("SIGKILL", after("lift gate")),', ""],
    ],
  },
};

const PARTS = ["src", "workers", "test", "scripts", "package.json", "tsconfig.json", "vitest.config.ts"];

const weakening = WEAKENINGS[process.argv[2]];
if (!weakening) throw new Error(`Name one of: ${Object.keys(WEAKENINGS).join(", ")}.`);

const copy = mkdtempSync(join(tmpdir(), "clusterops-weakened-"));
try {
  for (const part of PARTS) cpSync(part, join(copy, part), { recursive: true });
  symlinkSync(resolve("node_modules"), join(copy, "node_modules"));
  for (const [file, from, to] of weakening.edits) {
    const text = readFileSync(join(copy, file), "utf8");
    if (!text.includes(from)) throw new Error(`${file} no longer holds: ${from}`);
    writeFileSync(
      join(copy, file),
      text.replace(from, () => to),
    );
  }
  const env = { ...process.env, NO_COLOR: "1" };
  const run = spawnSync("npm", ["test", "--", `test/system/chaos/${weakening.test}`], {
    cwd: copy,
    env,
    encoding: "utf8",
  });
  const output = run.stdout + run.stderr;
  // Not any failure will do: a mishap of the rig also leaves operations stuck.
  const hasObjected = weakening.harm.test(output);
  console.log(output, hasObjected ? "The judge objected." : "The judge did not object.");
  process.exitCode = hasObjected ? 0 : 1;
} finally {
  rmSync(copy, { recursive: true, force: true });
}
