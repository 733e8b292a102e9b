// A fixture is a folder that one release wrote, and that nobody changes afterwards. docs/format.md describes it.
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type { Job } from "../../src/runners/kubernetes/marks.ts";
import type { AttemptRef } from "../../src/runners/runner.ts";
import type { StoredFile } from "./files.ts";
import type { Command } from "./redis-commands.ts";

export const FIXTURES = fileURLToPath(new URL("fixtures", import.meta.url));

/** What the API said to a GET. */
export interface Answer {
  path: string;
  /** The name of the token that asked, if it was not the admin's. */
  token?: string;
  status: number;
  body?: unknown;
  /** In place of a body that is not JSON. */
  text?: string;
}

export interface Webhook {
  path: string;
  headers: Record<string, string>;
  body: string;
}

/** What the service's users held at the time. */
export interface Facts {
  /** When the fixture was written. */
  time: string;
  /** Where the clusters' kubeconfig points. */
  clusterUrl: string;
  tokens: Record<string, string>;
  notifierToken: string;
  webhooks: { taken: Webhook; unsent: Webhook };
  /** Each operation's spec as it was sent, by name. */
  specs: Record<string, object>;
  /** The SHA-256 of secrets that no answer shows. */
  hashes: { sshKey: string; password: string; credential: string };
  /** The watch that was cut off: its place, and the ConfigMap that it had still to hear of. */
  watch: { resourceVersion: string; name: string };
}

/** What the release left in Kubernetes, where a later one has to find it. */
export interface Marks {
  job: Job;
  ref: AttemptRef;
  jobAnnotations: object;
  releaseLabels: object;
}

interface Tables {
  redis: Command;
  "data-folder": StoredFile;
  export: StoredFile;
  answers: Answer;
  facts: Facts;
  marks: Marks;
}

export function readTable<Name extends keyof Tables>(folder: string, name: Name): Tables[Name][] {
  const lines = readFileSync(join(folder, `${name}.jsonl`), "utf8").split("\n");
  return lines.filter(Boolean).map((line) => JSON.parse(line));
}

export function writeTable<Name extends keyof Tables>(folder: string, name: Name, rows: Tables[Name][]) {
  writeFileSync(join(folder, `${name}.jsonl`), rows.map((row) => `${JSON.stringify(row)}\n`).join(""));
}

export function readFixture(release: string) {
  const folder = join(FIXTURES, release);
  const files = readTable(folder, "data-folder");
  const lineOf = (name: string) => files.find(({ path }) => path === name)?.text?.trim() ?? "";
  return {
    release,
    folder,
    files,
    commands: readTable(folder, "redis"),
    answers: readTable(folder, "answers"),
    facts: readTable(folder, "facts")[0] as Facts,
    marks: readTable(folder, "marks")[0] as Marks,
    backup: join(folder, "backup.gz"),
    exported: readTable(folder, "export"),
    adminToken: lineOf("admin-token"),
    encryptionKey: lineOf("encryption-key"),
  };
}

export type Fixture = ReturnType<typeof readFixture>;

export function allFixtures(): Fixture[] {
  return readdirSync(FIXTURES)
    .filter((name) => existsSync(join(FIXTURES, name, "redis.jsonl")))
    .map(readFixture);
}
