// Chooses one version of each collection: the newest with which every range can be met.
import { Recent } from "../../model/recent.ts";
import { sha256Of } from "../../model/sha256.ts";
import { listSome } from "../../model/text.ts";
import { repositoryPath } from "../git/schema.ts";
import { readTree, subtree, type Tree } from "../git/tree.ts";
import { collectionsIn } from "./collection-folder.ts";
import { type Fetcher, type Packed, packed, withLabel } from "./fetcher.ts";
import { readCollection, shownSource, type WantedCollection } from "./requirements-file.ts";
import { Unmet } from "./schema.ts";
import type { GalaxyServer, Release } from "./server.ts";
import { exactVersionIn, releasesAmong, satisfies } from "./versions.ts";

interface Candidate {
  name: string;
  version: string;
  dependencies: Record<string, string>;
  /** Absent for one from Galaxy. */
  from?: string;
  pack(): Promise<Packed>;
}

type Chosen = Map<string, Candidate>;

/** `blames` are the collections of which another version might help. */
interface Conflict {
  message: string;
  blames: Set<string | undefined>;
}

const MOST_TRIES = 500;

/** By the archive's checksum, so that one download serves a whole fleet. The server is still asked for the checksum. */
const releases = new Recent<Packed | undefined>(32);

const labelOf = (source: string): string => `The collection "${shownSource(source)}"`;

export async function fetchCollections(fetcher: Fetcher, wanted: WantedCollection[]): Promise<void> {
  const chosen = await new Resolver(fetcher).resolve(wanted, new Map());
  if ("blames" in chosen) throw new Unmet(chosen.message);
  for (const candidate of chosen.values()) {
    await withLabel(labelOf(candidate.name), async () => {
      if (!candidate.from) fetcher.pin(`collection ${candidate.name}`, candidate.version);
      fetcher.add(await candidate.pack());
    });
  }
}

function dependenciesOf({ name: by, dependencies }: Candidate): WantedCollection[] {
  return Object.entries(dependencies).map(([name, version]) => ({ ...readCollection({ name, version }), by }));
}

function conflictOver(name: string, wants: WantedCollection[], cause: string): Conflict {
  const ranges = wants.map(({ version, by }) => `${version} (${by ?? "requirements.yml"})`);
  return {
    message: `${labelOf(name)} is wanted as ${listSome([...new Set(ranges)])}, but ${cause}.`,
    blames: new Set([name, ...wants.map(({ by }) => by)]),
  };
}

class Resolver {
  readonly #fetcher: Fetcher;
  readonly #fixed = new Map<string, Candidate[]>();
  #tries = 0;

  constructor(fetcher: Fetcher) {
    this.#fetcher = fetcher;
  }

  async resolve(wanted: WantedCollection[], chosen: Chosen): Promise<Chosen | Conflict> {
    if (++this.#tries > MOST_TRIES) throw new Unmet("Too many versions conflict. Narrow the collections' ranges.");
    this.#fetcher.requireRoom(chosen.size);
    const fixed = wanted.find(({ type }) => type !== "galaxy");
    if (fixed) return this.#withFixed(fixed, wanted, chosen);
    const wantsOf = (name: string): WantedCollection[] => wanted.filter(({ source }) => source === name);
    for (const { name, version } of chosen.values()) {
      if (wantsOf(name).every((want) => satisfies(version, want.version))) continue;
      return conflictOver(name, wantsOf(name), `${version} is the version at hand`);
    }
    const isVendored = (name: string): boolean =>
      this.#fetcher.isVendored(`collections/ansible_collections/${name.replace(".", "/")}`);
    const next = wanted.find(({ source }) => !chosen.has(source) && !isVendored(source));
    return next ? this.#withRelease(next.source, wantsOf(next.source), wanted, chosen) : chosen;
  }

  /** A repository or an archive leaves no choice, so these come first. */
  async #withFixed(want: WantedCollection, wanted: WantedCollection[], chosen: Chosen): Promise<Chosen | Conflict> {
    const from = `${want.source} ${want.version}`;
    const found = this.#fixed.get(from) ?? (await withLabel(labelOf(want.source), () => this.#read(want, from)));
    this.#fixed.set(from, found);
    const added = found.filter(({ name }) => !chosen.get(name)?.from);
    const clash = found.find(({ name, version }) => chosen.get(name)?.from && chosen.get(name)?.version !== version);
    if (clash) throw new Unmet(`${labelOf(clash.name)} comes from two places, in different versions.`);
    return this.resolve(
      [...wanted.filter((other) => other !== want), ...added.flatMap(dependenciesOf)],
      new Map([...chosen, ...added.map((candidate) => [candidate.name, candidate] as const)]),
    );
  }

  async #read(want: WantedCollection, from: string): Promise<Candidate[]> {
    const { tree, commit } = await this.#filesOf(want);
    return Promise.all(
      collectionsIn(tree).map(async ({ tree: files, ...found }) => {
        const item = await packed({ type: "collection", name: found.name, version: found.version, commit }, files);
        return { ...found, from, pack: () => Promise.resolve(item) };
      }),
    );
  }

  async #filesOf({ type, source, version }: WantedCollection): Promise<{ tree: Tree; commit?: string }> {
    const fetcher = this.#fetcher;
    // A query is not shown, but it may be all that tells two downloads apart.
    const query = source.includes("?") ? ` ${sha256Of(source).slice(0, 8)}` : "";
    const key = `collection ${shownSource(source)}${query}`;
    if (type === "url") return { tree: await fetcher.fromArchive(key, await fetcher.download(source)) };
    if (type === "git") {
      const [url = "", path = ""] = source.split("#");
      const revision = version === "*" ? undefined : version;
      const { tree, commit } = await fetcher.fromGit(key, { url, revision, path });
      return { tree: subtree(tree, repositoryPath(path) ?? ""), commit };
    }
    const [{ tree: repository }, path] = [fetcher.project, fetcher.localPath(source)];
    const archive = repository.get(path);
    const tree = archive ? await readTree(archive.content) : subtree(repository, path);
    if (tree.size === 0) throw new Unmet("It is neither NAMESPACE.NAME, an address, nor a path in the fetched folder.");
    return { tree };
  }

  async #withRelease(
    name: string,
    wants: WantedCollection[],
    wanted: WantedCollection[],
    chosen: Chosen,
  ): Promise<Chosen | Conflict> {
    const server = this.#fetcher.server(wants.find((want) => want.server)?.server);
    const versions = await withLabel(labelOf(name), async () => {
      const exact =
        this.#fetcher.pinned(`collection ${name}`) ?? wants.map(({ version }) => exactVersionIn(version)).find(Boolean);
      const all = exact ? [exact] : releasesAmong(await server.versionsOf(name));
      return all.filter((version) => wants.every((want) => satisfies(version, want.version)));
    });
    const none = conflictOver(name, wants, `${server.url.host} has no such version`);
    let first: Conflict | undefined;
    for (const version of versions) {
      const release = await withLabel(labelOf(name), () => server.release(name, version));
      if (!release) continue;
      const pack = (): Promise<Packed> => packRelease(server, name, version, release);
      const candidate = { name, version, dependencies: release.dependencies, pack };
      const result = await this.resolve(
        [...wanted, ...dependenciesOf(candidate)],
        new Map(chosen).set(name, candidate),
      );
      if (!("blames" in result && result.blames.has(name))) return result;
      first ??= result;
      for (const other of result.blames) none.blames.add(other);
    }
    return { ...none, message: first?.message ?? none.message };
  }
}

async function packRelease(server: GalaxyServer, name: string, version: string, release: Release): Promise<Packed> {
  const key = [release.url.origin, name, version, release.sha256].join();
  const known = releases.get(key, () => undefined);
  if (known) return known;
  const archive = await server.download(release.url);
  if (!archive) throw new Unmet("Its archive was not found.");
  if (sha256Of(archive) !== release.sha256) throw new Unmet("Its archive does not have the checksum that is listed.");
  const item = await packed({ type: "collection", name, version }, await readTree(archive));
  releases.set(key, item);
  return item;
}
