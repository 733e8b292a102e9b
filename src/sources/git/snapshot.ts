import type { ResourceId } from "../../model/envelope.ts";
import { Recent } from "../../model/recent.ts";
import { oncePerTransaction } from "../../store/once.ts";
import type { Store } from "../../store/store.ts";
import type { Transaction } from "../../store/transaction.ts";
import type { SourceReader } from "../source-reader.ts";
import { credentialFor } from "./credential.ts";
import { GitRefusal } from "./failures.ts";
import { allowingMirrors, type GitSettings, mirrored } from "./mirrors.ts";
import { type Remote, readRemote } from "./remote.ts";
import { findRevision, type Snapshot } from "./repository.ts";
import { COMMIT, type GitSource, repositoryPath } from "./schema.ts";
import { type Access, withSession } from "./session.ts";
import { fetchWithSubmodules } from "./submodules.ts";

export interface GitContext {
  settings: GitSettings;
  store: Store;
  tx: Transaction;
  reader: SourceReader;
}

/** A commit never changes, so one fetch serves a whole fleet. */
const snapshots = new Recent<Promise<Snapshot>>(24);

/** An incomplete snapshot is cached only this long, since a missing submodule may be available later. */
const INCOMPLETE_MS = 5000;

/** The steps and operations of one request get the same commit for a branch. The next request asks again. */
const pinOnce = oncePerTransaction<string>();

/** A revision as it is now. */
export interface Revision {
  /** A commit's id, or an annotated tag's. */
  id: string;
  fetch(folder: string): Promise<Snapshot>;
}

/** Pins the revision, and fetches the folder. Throws a `GitRefusal`, or a 503 Problem for an outage. */
export async function snapshotOf(context: GitContext, source: GitSource, owner: ResourceId): Promise<Snapshot> {
  return (await revisionOf(context, source, owner)).fetch(repositoryPath(source.path ?? "") ?? "");
}

export async function revisionOf(context: GitContext, source: GitSource, owner: ResourceId): Promise<Revision> {
  return pinRevision(context, source, owner, await accessTo(context, source, owner));
}

/** Like `snapshotOf`, for a repository that the files of the `first` one name. */
export async function snapshotBeside(
  context: GitContext,
  first: GitSource,
  other: GitSource,
  owner: ResourceId,
): Promise<Snapshot> {
  const source = { ...other, secretRef: first.secretRef };
  const home = await accessTo(context, first, owner);
  const access = await accessBeside(context, source, owner, home);
  const isSameServer = serverOf(access.remote) === serverOf(home.remote);
  const revision = await pinRevision(context, isSameServer ? source : other, owner, access);
  return revision.fetch(repositoryPath(other.path ?? "") ?? "");
}

async function pinRevision(
  context: GitContext,
  source: GitSource,
  owner: ResourceId,
  access: Access,
): Promise<Revision> {
  // The cache key includes the credential, so that a private snapshot is never served to a caller without it.
  const repository = context.store.hash(JSON.stringify([access.remote.address, access.credential]));
  const { revision = "HEAD" } = source;

  const find = (): Promise<string> => withSession(access, (session) => findRevision(session, revision));
  const id = COMMIT.test(revision)
    ? revision.toLowerCase()
    : await pinOnce(context.tx, `${repository} ${revision}`, find);
  const reach = (url: string): Promise<Access> => accessBeside(context, { ...source, url }, owner, access);
  const fetch = async (folder: string): Promise<Snapshot> => {
    const key = `${repository} ${id} ${folder}`;
    const snapshot = await snapshots
      .get(key, () => fetchWithSubmodules(access, reach, id, folder))
      .catch((error: unknown) => {
        snapshots.delete(key);
        throw error;
      });
    if (snapshot.leftOut.length > 0) setTimeout(() => snapshots.delete(key), INCOMPLETE_MS).unref();
    // An annotated tag has its own id, so cache the snapshot under the commit's id too.
    else void snapshots.get(`${repository} ${snapshot.commit} ${folder}`, () => Promise.resolve(snapshot));
    return snapshot;
  };
  return { id, fetch };
}

function remoteOf(settings: GitSettings, { url }: GitSource): Remote {
  const remote = readRemote(mirrored(settings, url));
  if ("unresolved" in remote) throw new GitRefusal("url", remote.unresolved);
  return remote;
}

async function accessTo({ settings, reader }: GitContext, source: GitSource, owner: ResourceId): Promise<Access> {
  const remote = remoteOf(settings, source);
  const secret = source.secretRef && (await reader.open("Secret", source.secretRef, owner));
  const credential = secret && "unresolved" in secret ? secret : await credentialFor(remote, secret);
  if ("unresolved" in credential) throw new GitRefusal("secretRef", credential.unresolved, credential.missing);
  return { settings: allowingMirrors(settings), remote, credential };
}

const serverOf = ({ place }: Remote): string => [place.scheme, place.host, place.port].join();

/** A repository's files choose this URL, so the credential is sent only if it is on the same server. */
async function accessBeside(context: GitContext, given: GitSource, owner: ResourceId, first: Access): Promise<Access> {
  const remote = remoteOf(context.settings, given);
  // Developers write SSH addresses, for which a service that reads the server with a token has no key.
  const { scheme, host } = first.remote.place;
  const takesHttp = remote.place.scheme === "ssh" && scheme !== "ssh" && remote.place.host === host;
  const source = takesHttp ? { ...given, url: new URL(first.remote.url).origin + new URL(remote.url).pathname } : given;
  const anonymous = (): Promise<Access> => accessTo(context, { ...source, secretRef: undefined }, owner);
  if (!takesHttp && serverOf(remote) !== serverOf(first.remote)) return anonymous();
  return accessTo(context, source, owner).catch((error: unknown) => {
    if (error instanceof GitRefusal) return anonymous();
    throw error;
  });
}
