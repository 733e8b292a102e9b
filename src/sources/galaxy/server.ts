// A Galaxy server's API: v3 or v2 for collections, and v1 for roles.
import { z } from "zod";
import { LIMITS } from "../../model/limits.ts";
import { unavailable } from "../../model/problem.ts";
import type { AddressSettings } from "../../platform/http/allow-list.ts";
import { fetchAllowed } from "../../platform/http/fetch.ts";
import type { GitSettings } from "../git/mirrors.ts";
import { Unmet } from "./schema.ts";

export interface GalaxySettings extends GitSettings {
  galaxyServer?: string;
  galaxyToken?: string;
  skipRequirements?: boolean;
}

const PUBLIC_SERVER = "https://galaxy.ansible.com/api/";
const MOST_PAGES = 50;

const rootSchema = z.object({ available_versions: z.record(z.string(), z.string()) });

const releaseSchema = z.object({
  download_url: z.string(),
  artifact: z.object({ sha256: z.string() }),
  metadata: z.object({ dependencies: z.record(z.string(), z.string()).nullish() }),
});

const roleSchema = z.object({
  id: z.union([z.number(), z.string()]),
  github_user: z.string(),
  github_repo: z.string(),
  github_branch: z.string().nullish(),
});

const roleVersionSchema = z.object({ name: z.string(), download_url: z.string().nullish() });

export interface Release {
  url: URL;
  sha256: string;
  dependencies: Record<string, string>;
}

interface GalaxyRole {
  repository: string;
  branch: string;
  versions: z.infer<typeof roleVersionSchema>[];
}

/** Returns undefined for a 404. */
export async function download(
  settings: AddressSettings,
  url: URL,
  headers: Record<string, string> = {},
): Promise<Buffer | undefined> {
  const request = { headers, mostBytes: LIMITS.requirementBytes, timeoutMs: LIMITS.gitSeconds * 1000 };
  const { status, body, url: from } = await fetchAllowed(settings, url, request);
  if (status === 200) return body;
  if (status === 404) return undefined;
  if (status === 429 || status >= 500) throw unavailable("AddressUnreachable", `${from.host} answered ${status}.`);
  throw new Unmet(`${from.host} answered ${status}${[401, 403].includes(status) ? ": it wants another login" : ""}.`);
}

/** It remembers its answers, so it serves one submission. */
export class GalaxyServer {
  readonly url: URL;
  readonly #settings: AddressSettings;
  readonly #token: string | undefined;
  readonly #answers = new Map<string, Promise<unknown>>();

  /** `source` is a requirement's own server. The service's replaces the public one, and any that is only a name. */
  constructor(settings: GalaxySettings, source = "") {
    const own = new URL(settings.galaxyServer ?? PUBLIC_SERVER);
    const named = /^https?:\/\//.test(source) ? URL.parse(source) : null;
    this.url = named && named.host !== new URL(PUBLIC_SERVER).host ? named : own;
    const isOwn = settings.galaxyServer !== undefined && this.url.origin === own.origin;
    this.#settings = { allowedAddresses: [...settings.allowedAddresses, ...(isOwn ? [own.origin] : [])] };
    this.#token = isOwn ? settings.galaxyToken : undefined;
  }

  /** The token goes only to the server's own origin, wherever its answers point. */
  download(url: URL, accept = "*/*"): Promise<Buffer | undefined> {
    const hasToken = this.#token && url.origin === this.url.origin;
    return download(this.#settings, url, { accept, ...(hasToken && { authorization: `Token ${this.#token}` }) });
  }

  async versionsOf(collection: string): Promise<string[]> {
    const first = new URL("?limit=100&page_size=100", await this.#versionsUrl(collection));
    return (await this.#list(first, z.object({ version: z.string() }))).map(({ version }) => version);
  }

  async release(collection: string, version: string): Promise<Release | undefined> {
    const url = new URL(`${encodeURIComponent(version)}/`, await this.#versionsUrl(collection));
    const found = await this.#get(url, releaseSchema);
    if (!found) return undefined;
    const { download_url: address, artifact, metadata } = found;
    return { url: this.link(address, url), sha256: artifact.sha256, dependencies: metadata.dependencies ?? {} };
  }

  async role(fullName: string): Promise<GalaxyRole | undefined> {
    const [api, dot] = [await this.#api("roles", ["v1"]), fullName.lastIndexOf(".")];
    const query = new URLSearchParams({ owner__username: fullName.slice(0, dot), name: fullName.slice(dot + 1) });
    const [role] = await this.#list(new URL(`roles/?${query.toString()}`, api), roleSchema);
    if (!role) return undefined;
    const versions = new URL(`roles/${encodeURIComponent(role.id)}/versions/?page_size=50`, api);
    return {
      repository: `https://github.com/${role.github_user}/${role.github_repo}`,
      branch: role.github_branch || "master",
      versions: await this.#list(versions, roleVersionSchema),
    };
  }

  link(address: string, from = this.url): URL {
    const url = URL.parse(address, from.href);
    if (!url) throw this.#notGalaxy();
    return url;
  }

  async #versionsUrl(collection: string): Promise<URL> {
    return new URL(
      `collections/${collection.replace(".", "/")}/versions/`,
      await this.#api("collections", ["v3", "v2"]),
    );
  }

  /** The API's root is the server's address, or api/ under that. */
  async #api(what: string, versions: string[]): Promise<URL> {
    const given = new URL(this.url.href.replace(/\/*$/, "/"));
    for (const root of given.pathname.endsWith("/api/") ? [given] : [given, new URL("api/", given)]) {
      const found = await this.#get(root, rootSchema).catch((error: unknown) => {
        if (!(error instanceof Unmet) || root.pathname.endsWith("/api/")) throw error;
      });
      if (!found) continue;
      const offered = found.available_versions;
      // Old servers have v2 without saying so.
      const all: Record<string, string> = Object.keys(offered).join() === "v1" ? { ...offered, v2: "v2/" } : offered;
      const path = versions.map((version) => all[version]).find(Boolean);
      if (!path) throw new Unmet(`${this.url.host} serves no ${what}.`);
      return this.link(path.replace(/^\/+/, "").replace(/\/*$/, "/"), root);
    }
    throw this.#notGalaxy();
  }

  async #list<Item>(first: URL, item: z.ZodType<Item>): Promise<Item[]> {
    const [items, next] = [z.array(item).optional(), z.string().nullish()];
    const schema = z.object({
      data: items,
      results: items,
      links: z.object({ next }).optional(),
      next,
      next_link: next,
    });
    const all: Item[] = [];
    let url = first;
    for (let count = 0; count < MOST_PAGES; count++) {
      const page = await this.#get(url, schema);
      all.push(...(page?.data ?? page?.results ?? []));
      const link = page?.links?.next ?? page?.next_link ?? page?.next;
      if (!link) return all;
      url = this.link(link, url);
    }
    throw new Unmet(`${this.url.host} lists more than ${MOST_PAGES} pages. Give an exact version.`);
  }

  async #get<Answer>(url: URL, schema: z.ZodType<Answer>): Promise<Answer | undefined> {
    const read = async (): Promise<Answer | undefined> => {
      const body = await this.download(url, "application/json");
      try {
        return body && schema.parse(JSON.parse(String(body)));
      } catch {
        throw this.#notGalaxy();
      }
    };
    const answer = this.#answers.get(url.href) ?? read();
    this.#answers.set(url.href, answer);
    return (await answer) as Answer | undefined;
  }

  #notGalaxy(): Unmet {
    return new Unmet(`${this.url.host} does not answer as a Galaxy server does.`);
  }
}
