import { spawn } from "node:child_process";
import { once } from "node:events";
import { homedir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { readGate, readManifest } from "./attempt-folder.ts";
import { SUPERVISOR } from "./prepare.ts";

async function isGated(path: string, instance: string): Promise<boolean> {
  const gate = await readGate(path);
  return gate?.state === "gate" && gate.instance === instance;
}

/** Returns once the gate is claimed, by this call's supervisor or by another's. */
export async function startAttempt(path: string, instance: string, graceSeconds: number): Promise<void> {
  const manifest = await readManifest(path);
  if (!manifest || !(await isGated(path, instance))) return;
  const limits = [graceSeconds, manifest.deadlineSeconds].flatMap((seconds) =>
    seconds === undefined ? [] : [String(Math.ceil(seconds))],
  );
  const supervisor = spawn("bash", [join(path, SUPERVISOR), path, ...limits], {
    cwd: "/",
    detached: true,
    stdio: ["ignore", "ignore", "pipe"],
    // Nothing else of the service's environment, which holds its keys, reaches a step.
    env: {
      PATH: process.env.PATH,
      HOME: process.env.HOME ?? homedir(),
      USER: process.env.USER ?? process.env.LOGNAME,
      LANG: "C.UTF-8",
      ANSIBLE_SSH_CONTROL_PATH_DIR: manifest.socketFolder,
      CLUSTEROPS_ATTEMPT: instance,
      CLUSTEROPS_NODE: process.execPath,
    },
  });
  supervisor.unref();
  await once(supervisor, "spawn");
  const complaint = await text(supervisor.stderr);
  if (await isGated(path, instance)) throw new Error(`The supervisor could not claim ${path}. ${complaint}`.trim());
}
