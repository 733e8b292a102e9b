import { spawn } from "node:child_process";
import { LIMITS } from "../../model/limits.ts";

export interface GitCall {
  folder: string;
  /** Passed as environment variables, since any local user can read an argument list. */
  config: Record<string, string | undefined>;
  signal: AbortSignal;
}

type GitResult =
  { output: Buffer } | { failure: "absent" | "timedOut" | "tooMuchOutput" | "failed"; complaint: string };

/** Git cannot limit its download size, so ulimit does. POSIX counts `ulimit -f` in blocks of 512 bytes. */
const WITH_FILE_LIMIT = `ulimit -c 0 && ulimit -f ${LIMITS.gitFetchBytes / 512} && exec git "$@"`;

/** None of the machine's own Git settings, variables or credentials apply. */
function environmentOf({ folder, config }: GitCall): NodeJS.ProcessEnv {
  const settings = Object.entries(config).filter(([, value]) => value !== undefined);
  return {
    PATH: process.env.PATH,
    HOME: folder,
    LC_ALL: "C",
    GIT_DIR: `${folder}/repository`,
    GIT_CONFIG_NOSYSTEM: "1",
    GIT_TERMINAL_PROMPT: "0",
    GIT_LITERAL_PATHSPECS: "1",
    GIT_ALLOW_PROTOCOL: "https:http:ssh",
    GIT_CONFIG_COUNT: String(settings.length),
    ...Object.fromEntries(
      settings.flatMap(([key, value], index) => [
        [`GIT_CONFIG_KEY_${index}`, key],
        [`GIT_CONFIG_VALUE_${index}`, value],
      ]),
    ),
  };
}

export function runGit(call: GitCall, args: string[], mostBytes: number): Promise<GitResult> {
  return new Promise((resolve, reject) => {
    // Git gets its own process group, so that ssh and git's helpers are killed with it.
    const child = spawn("/bin/sh", ["-c", WITH_FILE_LIMIT, "git", ...args], {
      cwd: call.folder,
      env: environmentOf(call),
      stdio: ["ignore", "pipe", "pipe"],
      detached: true,
    });
    const chunks: Buffer[] = [];
    let [bytes, complaint] = [0, ""];
    let stoppedFor: "timedOut" | "tooMuchOutput" | undefined;
    const stop = (why: typeof stoppedFor): void => {
      stoppedFor ??= why;
      try {
        if (child.pid) process.kill(-child.pid, "SIGKILL");
      } catch {
        // The process has already exited.
      }
    };
    const onAbort = (): void => stop("timedOut");
    if (call.signal.aborted) onAbort();
    call.signal.addEventListener("abort", onAbort);
    child.stdout.on("data", (chunk: Buffer) => {
      bytes += chunk.length;
      if (bytes > mostBytes) stop("tooMuchOutput");
      else chunks.push(chunk);
    });
    child.stderr.on("data", (chunk: Buffer) => {
      complaint = (complaint + chunk.toString()).slice(-8192);
    });
    child.on("error", reject).on("close", (code) => {
      call.signal.removeEventListener("abort", onAbort);
      if (code === 0 && !stoppedFor) resolve({ output: Buffer.concat(chunks) });
      else resolve({ failure: stoppedFor ?? (code === 127 ? "absent" : "failed"), complaint });
    });
  });
}

/** Before 2.37, git cannot be told which address to connect to, so the allow-list would not hold. */
export function isRecentGit(version: string): boolean {
  const [, major = 0, minor = 0] = (/(\d+)\.(\d+)/.exec(version) ?? []).map(Number);
  return major > 2 || (major === 2 && minor >= 37);
}
