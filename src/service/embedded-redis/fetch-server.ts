import { mkdir, readdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { runProgram } from "./programs.ts";

/** A way to get Redis without root. It fills the folder `root`, and may leave anything in `scratch`. */
export interface Source {
  name: string;
  /** The program that it needs on PATH. */
  needs: string;
  fetch(root: string, scratch: string): Promise<void>;
}

export const SOURCES: readonly Source[] = [
  { name: "the system's packages", needs: "apt-get", fetch: unpackDebianPackages },
  { name: "conda-forge", needs: "micromamba", fetch: createCondaEnvironment },
];

async function unpackDebianPackages(root: string, scratch: string): Promise<void> {
  const apt = await privateApt(scratch);
  // One unreachable third-party source fails the update, though the lists that we need have arrived.
  const updateFailure: unknown = await apt("update").then(
    () => undefined,
    (error: unknown) => error,
  );
  const plan = await apt("install", "--simulate", "--no-install-recommends", "redis-tools").catch((error: unknown) => {
    throw updateFailure ?? error;
  });
  // An upgrade reads `Inst name [old] (new)`. Leave those out: the system's own C library must stay in use.
  const missingLibraries = plan.match(/(?<=^Inst )lib\S+(?= \()/gm) ?? [];
  await apt("download", "redis-server", "redis-tools", ...missingLibraries);
  for (const file of await readdir(scratch)) {
    if (file.endsWith(".deb")) await runProgram("dpkg", ["-x", join(scratch, file), root]);
  }
}

/** apt-get with the system's sources, but with lists of its own and none of the hooks that write elsewhere. */
async function privateApt(scratch: string): Promise<(...args: string[]) => Promise<string>> {
  await mkdir(join(scratch, "lists/partial"), { recursive: true });
  await mkdir(join(scratch, "cache/archives/partial"), { recursive: true });
  const hooks = ["Pre-Invoke", "Post-Invoke", "Post-Invoke-Success"].map((hook) => `#clear APT::Update::${hook};\n`);
  await writeFile(join(scratch, "apt.conf"), hooks.join(""));
  const settings = [
    `Dir::State::Lists=${join(scratch, "lists")}`,
    `Dir::Cache=${join(scratch, "cache")}`,
    `Dir::Log=${scratch}`,
    "Debug::NoLocking=true",
    "Acquire::Languages=none",
  ];
  const options = ["-q", "-c", join(scratch, "apt.conf"), ...settings.flatMap((setting) => ["-o", setting])];
  return (...args) => runProgram("apt-get", [...options, ...args], { cwd: scratch });
}

async function createCondaEnvironment(root: string, scratch: string): Promise<void> {
  const channel = ["--override-channels", "--channel", "conda-forge"];
  await runProgram("micromamba", ["create", "--yes", "--quiet", "--prefix", root, ...channel, "redis-server>=6.2"], {
    env: { MAMBA_ROOT_PREFIX: join(scratch, "mamba") },
  });
}
