import { posix } from "node:path";
import type { ResourceId } from "../../model/envelope.ts";
import { canonicalJson } from "../../model/json.ts";
import { oncePerTransaction } from "../../store/once.ts";
import type { Snapshot } from "../git/repository.ts";
import type { GitSource } from "../git/schema.ts";
import { type GitContext, snapshotBeside } from "../git/snapshot.ts";
import { readTree } from "../git/tree.ts";
import { fetchCollections } from "./collections.ts";
import { Fetcher } from "./fetcher.ts";
import { readRequirements } from "./requirements-file.ts";
import { fetchRoles } from "./roles.ts";

type Fetched = Pick<Fetcher, "items" | "pins" | "warnings">;

interface Playbook {
  git: GitSource & { pins?: Record<string, string> };
  snapshot: Snapshot;
  /** From the repository's root. */
  path: string;
  owner: ResourceId;
}

const PLACES = ["requirements", "roles/requirements", "collections/requirements"].flatMap((name) => [
  `${name}.yml`,
  `${name}.yaml`,
]);

/** The steps and operations of one request get the same versions. The next request asks again. */
const fetchOnce = oncePerTransaction<Fetched>();

/** Returns undefined if the playbook has no requirements.yml. Throws `Unmet`, or a 503 Problem for an outage. */
export function fetchRequirements(context: GitContext, playbook: Playbook): Promise<Fetched> | undefined {
  const { git, snapshot, path, owner } = playbook;
  const folders = [...new Set([posix.dirname(path), snapshot.folder || "."])];
  const files = folders
    .flatMap((folder) => PLACES.map((place) => posix.join(folder, place)))
    .filter((file) => snapshot.files.includes(file));
  if (files.length === 0) return undefined;

  const fetchAll = async (): Promise<Fetched> => {
    const [tree, home] = [await readTree(Buffer.from(snapshot.archive, "base64")), snapshot.folder];
    const wanted = files.map((file) => readRequirements(tree, file, home));
    const snapshotOf = (other: GitSource): Promise<Snapshot> => snapshotBeside(context, git, other, owner);
    const fetcher = new Fetcher({ settings: context.settings, tree, home, folders, pins: git.pins ?? {}, snapshotOf });
    const [roles, collections] = [wanted.flatMap((file) => file.roles), wanted.flatMap((file) => file.collections)];
    fetcher.requireRoom(new Set([...roles, ...collections].map(({ source }) => source)).size);
    await fetchRoles(fetcher, roles);
    await fetchCollections(fetcher, collections);
    return fetcher;
  };
  return fetchOnce(context.tx, canonicalJson([git, snapshot.commit, folders, owner.namespace]), fetchAll);
}
