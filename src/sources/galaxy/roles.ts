import { posix } from "node:path";
import { isObject } from "../../model/json.ts";
import { listSome } from "../../model/text.ts";
import { mirrored } from "../git/mirrors.ts";
import { subtree, type Tree } from "../git/tree.ts";
import { type Fetcher, packed, withLabel } from "./fetcher.ts";
import { listOf, readRole, readYamlIn, shownSource, type WantedRole } from "./requirements-file.ts";
import { Unmet } from "./schema.ts";
import { newestTag } from "./versions.ts";

interface FetchedRole {
  tree: Tree;
  version?: string;
  commit?: string;
}

const FOLDER_NAME = /^\w[\w.+-]{0,99}(?:\/\w[\w.+-]{0,99})?$/;
const GALAXY_NAME = /^[\w-]+\.[\w-]+$/;
const META = /(?:^|\/)meta\/main\.ya?ml$/;

/** As with ansible-galaxy, the first mention of a name decides its version, and dependencies come last. */
export async function fetchRoles(fetcher: Fetcher, given: WantedRole[]): Promise<void> {
  const [wanted, seen] = [[...given], new Set<string>()];
  // An array's iterator also visits what is added meanwhile.
  for (const role of wanted) {
    const { name } = role;
    if (seen.has(name) || fetcher.isVendored(`roles/${name}`)) continue;
    seen.add(name);
    await withLabel(`The role "${shownSource(name)}"`, async () => {
      if (!FOLDER_NAME.test(name)) throw new Unmet('Give it a "name" that can be a folder\'s.');
      const { tree: whole, ...found } = await fetchRole(fetcher, role);
      const [meta] = [...whole.keys()].filter((path) => META.test(path)).toSorted((a, b) => a.length - b.length);
      if (!meta) throw new Unmet("It has no meta/main.yml.");
      const tree = subtree(whole, meta.replace(META, ""));
      fetcher.add(await packed({ type: "role", name, ...found }, tree));
      wanted.push(...dependenciesOf(tree, `meta/${posix.basename(meta)}`));
    });
  }
}

async function fetchRole(fetcher: Fetcher, { name, source, isGit, version }: WantedRole): Promise<FetchedRole> {
  const key = `role ${name}`;
  if (isGit) return { ...(await fetcher.fromGit(key, { url: source, revision: version })), version };
  const local = fetcher.project.tree.get(fetcher.localPath(source));
  if (local ?? source.includes("://")) {
    return { tree: await fetcher.fromArchive(key, local?.content ?? (await fetcher.download(source))) };
  }
  if (!/^[\w.-]+\.[\w-]+$/.test(source)) {
    throw new Unmet('Its source must be OWNER.NAME on Galaxy, the URL of an archive, or a repository with "scm: git".');
  }
  return fromGalaxy(fetcher, key, source, fetcher.pinned(`${key} version`) ?? version);
}

async function fromGalaxy(fetcher: Fetcher, key: string, source: string, wanted?: string): Promise<FetchedRole> {
  const server = fetcher.server();
  const role = await server.role(source);
  if (!role) throw new Unmet(`${server.url.host} has no role "${source}".`);
  const tags = role.versions.map(({ name }) => name);
  const version = wanted ?? newestTag(tags) ?? role.branch;
  if (tags.length > 0 && ![...tags, "master", role.branch].includes(version)) {
    throw new Unmet(`It has no version "${version}", only ${listSome(tags)}.`);
  }
  fetcher.pin(`${key} version`, version);
  const listed = role.versions.find(({ name }) => name === version)?.download_url;
  const url = server.link(listed ?? `${role.repository}/archive/${version}.tar.gz`);
  // Galaxy leaves a role's files on GitHub, and a mirror of GitHub may serve nothing but Git.
  if (url.host === "github.com" && mirrored(fetcher.project.settings, role.repository) !== role.repository) {
    return { ...(await fetcher.fromGit(key, { url: role.repository, revision: version })), version };
  }
  return { tree: await fetcher.fromArchive(key, await server.download(url)), version };
}

function dependenciesOf(tree: Tree, meta: string): WantedRole[] {
  const own = ["meta/requirements.yml", "meta/requirements.yaml"].find((path) => tree.has(path));
  const [main, further] = [readYamlIn(tree, meta), own && readYamlIn(tree, own)];
  const entries = [
    ...listOf(isObject(main) ? main.dependencies : undefined, "Its dependencies"),
    ...listOf(isObject(further) ? further.roles : further, "Its requirements"),
  ];
  // Any other name is a role of the playbook's, the installer's or a collection's.
  return entries
    .map(readRole)
    .filter(({ source, isGit }) => isGit || source.includes("://") || GALAXY_NAME.test(source));
}
