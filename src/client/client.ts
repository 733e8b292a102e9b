import type { AuditEntry, AuditPage } from "../access/audit.ts";
import type { WhoAmI } from "../access/schema.ts";
import type { Token, TokenRequest } from "../access/token-kind.ts";
import type { KnownInstaller } from "../actions/ansible/installers/known.ts";
import type { LocalArtifactSet, LocalArtifactSetRequest, Manifest, ManifestRequest } from "../fleet/versions/schema.ts";
import { LIMITS } from "../model/limits.ts";
import type { ConfigMap, ConfigMapRequest, Secret, SecretRequest } from "../sources/schema.ts";
import { Attention } from "./attention.ts";
import { Automations } from "./automations.ts";
import { randomKey } from "./bytes.ts";
import { Changes } from "./changes.ts";
import { Clusters } from "./clusters.ts";
import { Collection, pathSegment } from "./collection.ts";
import { Notifiers } from "./notifiers.ts";
import { type ActionType, type ApplyResult, Operations, type PlanOptions } from "./operations.ts";
import { Rollouts } from "./rollouts.ts";
import { Transfer } from "./transfer.ts";
import { type CallOptions, type ConnectionOptions, Transport } from "./transport.ts";

export interface ClientOptions extends ConnectionOptions {
  /** Without one, a list spans all namespaces and a name means the namespace "default". */
  namespace?: string;
}

export interface ApplyOptions extends PlanOptions {
  dryRun?: boolean;
  /** With false, a later apply that lacks one of these fields leaves it. */
  track?: boolean;
  /** Deletes the definitions that an apply labelled as `labelSelector` says, and that the body lacks. */
  prune?: boolean;
  labelSelector?: string;
  /** Lets `prune` delete a cluster that has operations, kept credentials or pinned host keys. */
  pruneClusters?: boolean;
  /** Namespaces to prune beside those of the body's definitions. */
  pruneNamespaces?: string[];
}

export interface AuditOptions extends CallOptions {
  /** Matches all of the user's tokens. */
  user?: string;
  /** A route's operationId, such as submitOperation, or login. */
  action?: string;
  /** Such as operations, or operations/add-node4. */
  resource?: string;
  outcome?: AuditEntry["outcome"];
  /** Such as 2027-01-10T04:00:00Z. */
  since?: string;
  until?: string;
  /** With "part", `user`, `action` and `resource` may be parts, in any case. */
  match?: "whole" | "part";
  /** By default, every stored entry is returned. */
  limit?: number;
}

export class Client {
  readonly operations: Operations;
  readonly rollouts: Rollouts;
  readonly changes: Changes;
  readonly clusters: Clusters;
  readonly automations: Automations;
  readonly configMaps: Collection<ConfigMap, ConfigMapRequest>;
  readonly secrets: Collection<Secret, SecretRequest>;
  readonly tokens: Collection<Token, TokenRequest>;
  readonly notifiers: Notifiers;
  readonly manifests: Collection<Manifest, ManifestRequest>;
  readonly localArtifactSets: Collection<LocalArtifactSet, LocalArtifactSetRequest>;
  readonly attention: Attention;
  readonly transfer: Transfer;
  readonly #options: ClientOptions;
  readonly #transport: Transport;
  readonly #prefix: string;

  constructor(options: ClientOptions, transport = new Transport(options)) {
    this.#options = options;
    this.#transport = transport;
    this.#prefix = options.namespace === undefined ? "" : `/namespaces/${pathSegment(options.namespace)}`;
    this.operations = new Operations(transport, `${this.#prefix}/operations`);
    this.rollouts = new Rollouts(transport, `${this.#prefix}/rollouts`);
    this.changes = new Changes(transport, `${this.#prefix}/changes`);
    this.clusters = new Clusters(transport, `${this.#prefix}/clusters`);
    this.automations = new Automations(transport, `${this.#prefix}/automations`);
    this.configMaps = new Collection(transport, `${this.#prefix}/configmaps`);
    this.secrets = new Collection(transport, `${this.#prefix}/secrets`);
    this.tokens = new Collection(transport, `${this.#prefix}/tokens`);
    this.notifiers = new Notifiers(transport, `${this.#prefix}/notifiers`);
    this.manifests = new Collection(transport, `${this.#prefix}/manifests`);
    this.localArtifactSets = new Collection(transport, `${this.#prefix}/localartifactsets`);
    this.attention = new Attention(transport, `${this.#prefix}/attention`);
    this.transfer = new Transfer(transport);
  }

  /** A client of the same service for another namespace, or with `undefined` for all of them. */
  inNamespace(namespace: string | undefined): Client {
    return new Client({ ...this.#options, namespace }, this.#transport);
  }

  async whoAmI({ signal }: CallOptions = {}): Promise<WhoAmI> {
    return this.#transport.json({ path: "/whoami", signal });
  }

  /** Exchanges the one-time sign-in code, given as this client's token, for a real token. */
  async signIn({ signal }: CallOptions = {}): Promise<Token> {
    return this.#transport.json({ method: "POST", path: "/sign-in", signal });
  }

  /** Revokes this client's token if `signIn` made it. Any other token stays valid. */
  async signOut({ signal }: CallOptions = {}): Promise<{ isRevoked: boolean }> {
    return this.#transport.json({ method: "POST", path: "/sign-out", signal });
  }

  async openApi({ signal }: CallOptions = {}): Promise<unknown> {
    return this.#transport.json({ path: "/openapi.json", signal });
  }

  async actionTypes({ signal }: CallOptions = {}): Promise<ActionType[]> {
    return (await this.#transport.json<{ items: ActionType[] }>({ path: "/action-types", signal })).items;
  }

  /** Lists the known installers: the folder, the images and the commits that playbooks run from. */
  async installers({ signal }: CallOptions = {}): Promise<KnownInstaller[]> {
    const call = { path: `${this.#prefix}/installers`, query: { limit: LIMITS.pageSize }, signal };
    return (await this.#transport.json<{ items: KnownInstaller[] }>(call)).items;
  }

  /** Newest first. */
  async audit({ signal, limit = Number.POSITIVE_INFINITY, ...filter }: AuditOptions = {}): Promise<AuditEntry[]> {
    const entries: AuditEntry[] = [];
    let before: number | undefined;
    do {
      const query = { ...filter, before, limit: Math.min(limit - entries.length, LIMITS.pageSize) };
      const page = await this.#transport.json<AuditPage>({ path: `${this.#prefix}/audit`, query, signal });
      entries.push(...page.items);
      before = page.next;
    } while (before !== undefined && entries.length < limit);
    return entries;
  }

  /** Every action that an audit entry can have. */
  async auditActions({ signal }: CallOptions = {}): Promise<string[]> {
    return (await this.#transport.json<{ items: string[] }>({ path: "/audit/actions", signal })).items;
  }

  /** Takes YAML with any number of documents, or an array. All are checked before any is stored. */
  async apply(body: string | readonly object[], { signal, ...options }: ApplyOptions = {}): Promise<ApplyResult> {
    // The key keeps a repeat after a 503 or a cut connection from running a nameless operation twice.
    const headers = { "idempotency-key": randomKey() };
    const query = {
      ...options,
      acknowledge: options.acknowledge?.join(),
      pruneNamespaces: options.pruneNamespaces?.join(),
    };
    const call = { path: `${this.#prefix}/apply`, query, headers, body, signal, isRepeatable: true };
    return this.#transport.json({ method: "POST", ...call });
  }
}
