// The pull side of the OCI distribution specification, with Docker's token login.
import { z } from "zod";
import { parseJson } from "../../../model/json.ts";
import { LIMITS } from "../../../model/limits.ts";
import { sha256Of } from "../../../model/sha256.ts";
import type { AddressSettings } from "../../../platform/http/allow-list.ts";
import { type Answer, basicLogin, download, type RepositoryAccess, requireFound } from "./download.ts";
import { ChartFault } from "./fault.ts";
import { chooseVersion, isExactVersion } from "./versions.ts";

const MANIFEST = "application/vnd.oci.image.manifest.v1+json";
const CHART_LAYERS = ["application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"];
const REFERENCE = /^\/([a-z0-9][\w./-]*?)\/?(?::(\w[\w.+-]*))?(?:@(sha256:[0-9a-f]{64}))?$/;
const MOST_JSON_BYTES = 4 * 1024 * 1024;
const MOST_TAG_PAGES = 100;

const manifestSchema = z.object({
  layers: z.array(z.object({ mediaType: z.string(), digest: z.string().regex(/^sha256:[0-9a-f]{64}$/) })),
});
const tagsSchema = z.object({ tags: z.array(z.string()) });
const tokenSchema = z.object({ token: z.string().optional(), access_token: z.string().optional() });

class Repository {
  readonly #access: RepositoryAccess;
  readonly #name: string;
  readonly #root: URL;
  #authorization: string | undefined;

  constructor(access: RepositoryAccess, host: string, name: string, scheme: string) {
    const isDockerHub = host === "docker.io";
    this.#access = { ...access, settings: overHttp(access.settings, scheme) };
    this.#name = name;
    this.#root = new URL(`${scheme}://${isDockerHub ? "registry-1.docker.io" : host}/v2/${name}/`);
  }

  async tags(): Promise<string[]> {
    const tags: string[] = [];
    let path: string | undefined = "tags/list";
    for (let pages = 0; path && pages < MOST_TAG_PAGES; pages++) {
      const answer: Answer = await this.#get(path, { mostBytes: MOST_JSON_BYTES });
      const absent = new ChartFault("chart", `"${this.#name}" is not in the registry.`);
      tags.push(...(tagsSchema.safeParse(this.#json(answer, absent)).data?.tags ?? []));
      path = /<([^>]+)>;\s*rel="?next/.exec(String(answer.headers.link))?.[1];
    }
    return tags;
  }

  async chart(reference: string): Promise<Buffer> {
    const answer = await this.#get(`manifests/${reference}`, { accept: MANIFEST, mostBytes: MOST_JSON_BYTES });
    const absent = new ChartFault("version", `The registry has no "${this.#name}" at ${reference}.`);
    const { data } = manifestSchema.safeParse(this.#json(answer, absent));
    if (reference.startsWith("sha256:")) requireDigest(answer.body, reference);
    const layer = data?.layers.find(({ mediaType }) => CHART_LAYERS.includes(mediaType));
    if (!layer) throw new ChartFault("chart", `"${this.#name}" at ${reference} is not a Helm chart.`);
    const blob = await this.#get(`blobs/${layer.digest}`, { mostBytes: LIMITS.chartBytes });
    return requireDigest(requireFound(blob, this.#access, absent), layer.digest);
  }

  #json(answer: Answer, absent: ChartFault): unknown {
    return parseJson(requireFound(answer, this.#access, absent).toString());
  }

  async #get(path: string, request: { accept?: string; mostBytes: number }): Promise<Answer> {
    const url = new URL(path, this.#root);
    if (url.origin !== this.#root.origin) throw new ChartFault("repository", "lists its tags on another host.");
    const first = await download(this.#access, url, { ...request, authorization: this.#authorization });
    if (first.status !== 401 || first.url.origin !== url.origin) return first;
    this.#authorization = await this.#logIn(first.headers["www-authenticate"] ?? "");
    return this.#authorization
      ? download(this.#access, url, { ...request, authorization: this.#authorization })
      : first;
  }

  async #logIn(challenge: string): Promise<string | undefined> {
    const authorization = basicLogin(this.#access);
    if (!/^bearer /i.test(challenge)) return authorization;
    const field = (name: string): string => new RegExp(`\\b${name}="([^"]*)"`).exec(challenge)?.[1] ?? "";
    const realm = URL.parse(field("realm"));
    const unusable = new ChartFault("repository", "names a login service that gives no token over TLS.");
    if (!realm || ![this.#root.protocol, "https:"].includes(realm.protocol)) throw unusable;
    if (field("service")) realm.searchParams.set("service", field("service"));
    realm.searchParams.set("scope", `repository:${this.#name}:pull`);
    const answer = await download(this.#access, realm, { authorization, mostBytes: MOST_JSON_BYTES });
    const { data } = tokenSchema.safeParse(this.#json(answer, unusable));
    const token = data?.token ?? data?.access_token;
    if (!token) throw unusable;
    return `Bearer ${token}`;
  }
}

/** Translates each `oci://host/path` entry of the allow-list into the registry's matching HTTP URL. */
function overHttp({ allowedAddresses }: AddressSettings, scheme: string): AddressSettings {
  const translated = allowedAddresses.flatMap((entry) => {
    const [, host, path = ""] = /^oci:\/\/([^/]+)(\/.*)?$/.exec(entry) ?? [];
    if (!host) return [];
    return path === "" || /^\/\d+$/.test(path) ? `${scheme}://${host}${path}` : `${scheme}://${host}/v2${path}`;
  });
  return { allowedAddresses: [...allowedAddresses, ...translated] };
}

function requireDigest(bytes: Buffer, digest: string): Buffer {
  if (`sha256:${sha256Of(bytes)}` === digest) return bytes;
  throw new ChartFault("chart", "does not have the digest under which the registry serves it.");
}

/** `url` is oci://HOST/PATH/CHART, and may end in a tag or a digest. */
export async function pullFromRegistry(
  access: RepositoryAccess,
  url: URL,
  { version, plainHttp }: { version?: string; plainHttp?: boolean },
): Promise<Buffer> {
  const [, name, tag, digest] = REFERENCE.exec(url.pathname) ?? [];
  if (!name) throw new ChartFault("chart", "is not a name in a registry, such as oci://registry.example/charts/web.");
  const repository = new Repository(access, url.host, name, plainHttp ? "http" : "https");
  // A tag cannot hold a plus sign, so Helm writes an underscore.
  const chosen = async (): Promise<string> => {
    if (isExactVersion(version)) return version;
    const offered = (await repository.tags()).map((each) => each.replaceAll("_", "+"));
    return chooseVersion(offered, version);
  };
  return repository.chart(digest ?? (tag ?? (await chosen())).replaceAll("+", "_"));
}
