// Reads from a cluster's definition whether its API lies behind a bastion, and how to log in there.

import { messageOf, Problem } from "../../model/problem.ts";
import { Recent } from "../../model/recent.ts";
import type { DialerOptions } from "../../platform/ssh/dialer.ts";
import { HostFailure, type Login, type SeenKey } from "../../platform/ssh/login.ts";
import type { RunnerName } from "../../runners/runner.ts";
import { inForm, type Source } from "../../sources/source.ts";
import type { ClusterContext, SourceContext } from "../context.ts";
import { Logins, SSH_ARGUMENTS, UnknownLogin } from "../hosts/logins.ts";
import { keysOf, pinAtFirstContact, readPins } from "../hosts/pins.ts";
import { readHostFiles } from "../inputs/encrypted.ts";
import { type ClusterHead, isFound, resolveHostInputs } from "../inputs/sources.ts";
import { BASTION, membersOf } from "../inventory/kubespray.ts";
import type { ResolvedInventory } from "../inventory/resolve.ts";
import { clusters } from "../kind.ts";
import type { ApiRoute, Bastion } from "./tunnel.ts";

export interface FoundRoute {
  route: ApiRoute;
  key?: Source;
  passphrase?: Source;
  /** A secret store is down, so the route is unknown for now. */
  isOutage?: boolean;
}

type Reading = SourceContext & { settings: { runner: RunnerName } };

const NO_BASTION = "The inventory names none, though the cluster's API is to be reached through one.";

/**
 * Returns undefined if the API is only reached directly. What keeps the bastion from being used is the route's
 * `fault`, and not an error, since the API may answer without it.
 */
export async function findApiRoute(context: Reading): Promise<FoundRoute | undefined> {
  const cluster = await context.tx.read(clusters, context.cluster);
  const { apiRoute = "auto", inventoryHash, hostsConfRef, inventoryGit } = cluster?.state ?? {};
  if (!cluster || apiRoute === "direct") return undefined;
  const mayGoDirect = apiRoute === "auto";
  try {
    const found = (inventoryHash ?? hostsConfRef ?? inventoryGit) ? await readLogin(context, cluster) : undefined;
    if (!found) return mayGoDirect ? undefined : { route: { mayGoDirect, fault: NO_BASTION } };
    const { login, fault, ...secrets } = found;
    return { ...secrets, route: { mayGoDirect, login, fault } };
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    return { route: { mayGoDirect, fault: error.message }, isOutage: error.status >= 500 };
  }
}

async function readLogin(
  context: Reading,
  cluster: ClusterHead,
): Promise<(Pick<ApiRoute, "login" | "fault"> & Pick<FoundRoute, "key" | "passphrase">) | undefined> {
  const inputs = await resolveHostInputs(context, {}, cluster);
  const { openedInventory: inventory, faults } = await readHostFiles(context.store, {}, inputs, []);
  const [host] = [...membersOf(inventory, "kube_control_plane"), ...inventory.hosts].filter((name) => name !== BASTION);
  const fault = [...inputs.faults, ...faults][0]?.message;
  if (host === undefined) return fault ? { fault } : undefined;
  try {
    const login = new Logins(inventory, { usesSudo: false }).of(host);
    if (!login || (login.jumps.length === 0 && !login.proxy)) return undefined;
    if (fault) return { fault };
    // A path in an inventory must not choose among the files of the service's own pods.
    const isLocal = context.settings.runner === "local";
    const jumps = login.jumps.map((hop) => ({ ...hop, keyPath: isLocal ? hop.keyPath : undefined }));
    const key = isFound(inputs.credentials) ? inputs.credentials : undefined;
    return { login: { ...withoutCredentials(login), jumps }, key, passphrase: inputs.passphrase };
  } catch (error) {
    if (!(error instanceof UnknownLogin)) throw error;
    return namesBastion(inventory, host) ? { fault: `The host ${host} ${error.message}` } : undefined;
  }
}

/** Drops the host's own password and key, since only its jump hosts are logged in to. */
function withoutCredentials(login: Login): Login {
  return { ...login, password: undefined, keyPath: undefined };
}

function namesBastion(inventory: ResolvedInventory, host: string): boolean {
  const given = SSH_ARGUMENTS.map((name) => inventory.variableOf(host, name)).filter(
    (text) => typeof text === "string",
  );
  return inventory.hosts.includes(BASTION) || given.some((text) => /proxy|(?:^|\s)-J/i.test(text));
}

/** Cached, since decrypting a key is slow by design, and every probe needs it. */
const parsedKeys = new Recent<DialerOptions["key"]>(256);

/** For the service's own calls. A step gets the key and the pins as files instead. */
export async function bastionOf(context: ClusterContext, found: FoundRoute | undefined): Promise<Bastion | undefined> {
  if (!found?.route.login) return found && { route: found.route };
  const { store, tx, cluster } = context;
  const [pins, text, passphrase] = await Promise.all([
    readPins(store, tx, cluster),
    found.key?.load(),
    found.passphrase?.load(),
  ]);
  const pin = (seen: SeenKey): Promise<void> =>
    store.transact(async (own) => {
      if (await own.read(clusters, cluster)) pinAtFirstContact(own, cluster, seen);
    });
  return {
    route: found.route,
    async credentials() {
      const { readPrivateKey } = await import("../../platform/ssh/private-key.ts");
      const parse = (pem: string): DialerOptions["key"] => {
        try {
          return readPrivateKey(inForm(pem, "pem"), passphrase?.split(/\r?\n/)[0]);
        } catch (error) {
          return new HostFailure("LoginFailed", messageOf(error));
        }
      };
      return {
        pins: keysOf(pins),
        // If Redis is down, the next contact pins the key.
        onFirstContact: (seen) => void pin(seen).catch(() => undefined),
        key: text === undefined ? undefined : parsedKeys.get(store.hash(`${text} ${passphrase}`), () => parse(text)),
      };
    },
  };
}
