// How the command line and the console word artifacts.
import { formatBytes } from "./limits.ts";

interface Attempt {
  attempt: number;
  artifacts?: { count: number; bytes: number };
  steps: { fromAttempt?: number }[];
}

export function formatSize(bytes: number): string {
  return bytes < 1024 ? `${bytes} B` : formatBytes(bytes);
}

/** Such as "2 files (3 MiB)". */
export function describeFiles(count: number, bytes: number): string {
  return `${count} ${count === 1 ? "file" : "files"} (${formatSize(bytes)})`;
}

/** What an attempt left, and the `earlier` ones that it carried steps over from. Returns "" if they left nothing. */
export function describeKept(shown: Attempt, earlier: Attempt[]): string {
  const carried = earlier.filter(({ attempt }) => shown.steps.some(({ fromAttempt }) => fromAttempt === attempt));
  const parts = [shown, ...carried].flatMap(({ attempt, artifacts }) => {
    const origin = attempt === shown.attempt ? "" : ` from attempt ${attempt}`;
    return artifacts?.count ? describeFiles(artifacts.count, artifacts.bytes) + origin : [];
  });
  return parts.join(", and ");
}

interface Artifact {
  operation: string;
  attempt: number;
  path: string;
}

/** A name that `--artifact` reads back. */
export function artifactName({ operation, attempt, path }: Artifact): string {
  return `${operation}@${attempt}/${path}`;
}

export function describeInput(input: Artifact & { as: string; size: number }): string {
  return `$INPUTS_DIR/${input.as}: ${artifactName(input)} (${formatSize(input.size)})`;
}
