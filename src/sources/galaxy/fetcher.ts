import { posix } from "node:path";
import { promisify } from "node:util";
import { gzip } from "node:zlib";
import { own } from "../../model/json.ts";
import { formatBytes, LIMITS } from "../../model/limits.ts";
import { Problem, unavailable } from "../../model/problem.ts";
import { sha256Of } from "../../model/sha256.ts";
import { GitRefusal } from "../git/failures.ts";
import { allowingMirrors, mirrored } from "../git/mirrors.ts";
import type { Snapshot } from "../git/repository.ts";
import { type GitSource, gitSourceSchema } from "../git/schema.ts";
import { BadArchive, foldersOf, readTree, type Tree, tarOf } from "../git/tree.ts";
import { type Requirement, Unmet } from "./schema.ts";
import { download, GalaxyServer, type GalaxySettings } from "./server.ts";

/** A role or a collection, ready to be unpacked under roles/ or ansible_collections/. */
export interface Packed extends Requirement {
  /** Of its files. */
  digest: string;
  /** A gzipped tar, in base64. */
  archive: string;
}

interface Project {
  settings: GalaxySettings;
  /** The playbook's repository. */
  tree: Tree;
  /** The folder in which steps run. */
  home: string;
  /** The folders in which requirements are looked for. */
  folders: string[];
  pins: Record<string, string>;
  /** Fetches from another repository. */
  snapshotOf(source: GitSource): Promise<Snapshot>;
}

const MOST_SECONDS = 300;

/** Says which requirement an error is about. An outage stays a 503. */
export async function withLabel<Result>(label: string, work: () => Promise<Result>): Promise<Result> {
  try {
    return await work();
  } catch (error) {
    if (error instanceof Problem && error.status === 503) throw unavailable(error.code, `${label}: ${error.message}`);
    if (error instanceof BadArchive) throw new Unmet(`${label}: It ${error.message}.`);
    if (error instanceof GitRefusal) throw new Unmet(`${label}: ${asSentence(error)}`);
    throw error instanceof Unmet || error instanceof Problem ? new Unmet(`${label}: ${error.message}`) : error;
  }
}

/** Some refusals continue their field's name. */
function asSentence({ field, message }: GitRefusal): string {
  const subject = { url: "Its address", revision: "Its version", path: "Its folder", secretRef: "A credential" }[field];
  return /^(?:is|must|names) /.test(message) ? `${subject} ${message}` : message;
}

export async function packed(requirement: Requirement, tree: Tree): Promise<Packed> {
  for (const [path, { link }] of tree) {
    // Going up again after a name could go up from wherever another link leads.
    const leaves =
      link !== undefined &&
      (/^\/|(?:^|\/)(?!\.\.?\/)[^/]+\/(?:.*\/)?\.\.(?:\/|$)/.test(link) ||
        /^\.\.(?:\/|$)/.test(posix.join(path, "..", link)));
    if (leaves) throw new BadArchive(`has the link ${JSON.stringify(path)}, which leads out of it`);
    // Otherwise tar could write through a link.
    if (foldersOf(path).some((folder) => tree.has(folder))) throw new BadArchive("has a file under a file or a link");
  }
  const { type, name } = requirement;
  const tar = await tarOf(tree, type === "role" ? `roles/${name}` : `ansible_collections/${name.replace(".", "/")}`);
  return { ...requirement, digest: sha256Of(tar), archive: (await promisify(gzip)(tar)).toString("base64") };
}

/** Fetches one playbook's requirements within the limits, and notes what each of them resolved to. */
export class Fetcher {
  readonly project: Project;
  readonly pins: Record<string, string> = {};
  readonly items: Packed[] = [];
  readonly warnings: string[] = [];
  readonly #servers = new Map<string | undefined, GalaxyServer>();
  readonly #deadline = Date.now() + MOST_SECONDS * 1000;

  constructor(project: Project) {
    this.project = project;
  }

  add(item: Packed): void {
    this.requireRoom(this.items.push(item));
    const bytes = this.items.reduce((total, { archive }) => total + Buffer.byteLength(archive, "base64"), 0);
    if (bytes <= LIMITS.requirementBytes) return;
    throw new Unmet(`With it, the requirements pass the limit of ${formatBytes(LIMITS.requirementBytes)}, compressed.`);
  }

  requireRoom(count: number): void {
    if (count > LIMITS.requirements) throw new Unmet(`The limit is ${LIMITS.requirements} roles and collections.`);
    if (Date.now() > this.#deadline) throw unavailable("AddressUnreachable", `Fetching took over ${MOST_SECONDS} s.`);
  }

  /** Whether the repository itself has this folder, in a place where Ansible looks. */
  isVendored(folder: string): boolean {
    const starts = this.project.folders.map((place) => `${posix.join(place, folder)}/`);
    return [...this.project.tree.keys()].some((path) => starts.some((start) => path.startsWith(start)));
  }

  pinned(key: string): string | undefined {
    return own(this.project.pins, key);
  }

  pin(key: string, value: string): void {
    if ((this.pinned(key) ?? value) !== value) throw new Unmet("It has changed since git.pins was written.");
    this.pins[key] = value;
  }

  server(source?: string): GalaxyServer {
    const server = this.#servers.get(source) ?? new GalaxyServer(this.project.settings, source);
    this.#servers.set(source, server);
    return server;
  }

  async fromGit(key: string, { url, revision, path }: GitSource): Promise<{ tree: Tree; commit: string }> {
    const source = gitSourceSchema.safeParse({ url, revision: this.pinned(key) ?? revision, path });
    const [issue] = source.error?.issues ?? [];
    if (!source.data) throw new GitRefusal(issue?.path[0] as GitRefusal["field"], issue?.message ?? "");
    const { archive, commit, leftOut } = await this.project.snapshotOf(source.data);
    this.pins[key] ??= commit;
    this.warnings.push(...leftOut.map((why) => `In ${key}: ${why}`));
    return { tree: await readTree(Buffer.from(archive, "base64")), commit };
  }

  /** `key` pins the archive's bytes. */
  async fromArchive(key: string, bytes: Buffer | undefined): Promise<Tree> {
    if (!bytes) throw new Unmet("Its archive was not found.");
    this.pin(key, `sha256:${sha256Of(bytes)}`);
    return readTree(bytes);
  }

  download(address: string): Promise<Buffer | undefined> {
    const { settings } = this.project;
    const url = URL.parse(mirrored(settings, address));
    if (!url) throw new Unmet("Its address is not a URL.");
    return download(allowingMirrors(settings), url);
  }

  /** Returns a path from the repository's root. */
  localPath(source: string): string {
    return posix.join(this.project.home, source).replace(/\/$|^\.\/?$/, "");
  }
}
