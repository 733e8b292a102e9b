import type { Duplex } from "node:stream";
import ssh2, {
  type AnyAuthMethod,
  type AuthHandlerMiddleware,
  type Client,
  type ParsedKey,
  type ServerHostKeyAlgorithm,
} from "ssh2";
import { endpointOf, fingerprintOf, KEY_TYPES, keyFromBlob, typeOf } from "./host-keys.ts";
import { type Hop, HostFailure, type SeenKey } from "./login.ts";

export interface Handshake {
  hop: Hop;
  socket: Duplex;
  /** Empty at first contact. */
  pinned: string[];
  /** The key to log in with, or why it cannot be used. */
  key: ParsedKey | HostFailure | undefined;
  /** After so long without an answer, the connection fails. */
  silenceSeconds: number;
  /** Called once the server has proved that the key is its own. */
  onHostKey: (seen: SeenKey) => void;
}

export const BEATS_PER_SILENCE = 6;

/** The server hung up before it showed its key, as sshd does when too many are logging in. */
export class ConnectionDropped extends HostFailure {}

/** Logs in over a socket. No credential is sent until the host's key has passed. Destroy the socket to give up. */
export function shakeHands({ hop, socket, pinned, key, silenceSeconds, onHostKey }: Handshake): Promise<Client> {
  const endpoint = endpointOf(hop);
  const client = new ssh2.Client();
  const tried: string[] = [];
  let shown: string | undefined;
  let isProven = false;
  const isTrusted = (): boolean => shown !== undefined && (pinned.length === 0 || pinned.includes(shown));
  const failureOf = (error?: Error & { level?: string }): HostFailure => {
    if (shown && !isTrusted()) return keyChanged({ endpoint, key: shown }, pinned);
    if (isProven) return loginFailed(hop, tried, key, error);
    const Kind = shown || error?.level === "handshake" ? HostFailure : ConnectionDropped;
    return new Kind(
      "Unreachable",
      `${endpoint} took the connection, but SSH did not start: ${error?.message ?? "it hung up"}.`,
    );
  };
  return new Promise((resolve, reject) => {
    client.once("handshake", () => {
      isProven = true;
      if (shown) onHostKey({ endpoint, key: shown });
    });
    client.once("ready", () => resolve(client));
    client.on("error", (error) => reject(failureOf(error)));
    client.once("close", () => reject(failureOf()));
    client.connect({
      sock: socket,
      username: hop.user,
      readyTimeout: 0,
      keepaliveInterval: (silenceSeconds * 1000) / BEATS_PER_SILENCE,
      keepaliveCountMax: BEATS_PER_SILENCE - 1,
      algorithms: { serverHostKey: algorithmsFor(pinned) },
      // It must not be async: ssh2 would take the promise for a yes.
      hostVerifier: (blob: Buffer): boolean => {
        shown = keyFromBlob(blob);
        return isTrusted();
      },
      authHandler: loginSteps(hop, key instanceof HostFailure ? undefined : key, tried),
    });
  });
}

/** Puts pinned key types first, since a host has several keys and presents only one. */
function algorithmsFor(pinned: string[]): ServerHostKeyAlgorithm[] {
  const types = [...new Set([...pinned.map(typeOf), ...KEY_TYPES])];
  return types.flatMap((type) =>
    type === "ssh-rsa" ? ["rsa-sha2-512", "rsa-sha2-256", type] : type,
  ) as ServerHostKeyAlgorithm[];
}

/** The password is sent only once, since each refusal counts towards locking the account. */
function loginSteps(
  { user: username, password }: Hop,
  key: ParsedKey | undefined,
  tried: string[],
): AuthHandlerMiddleware {
  const choose = (allowed: string[] | null): AnyAuthMethod | undefined => {
    if (allowed === null) return key ? byKey(key) : { type: "none", username };
    if (password === undefined || tried.includes("password")) return undefined;
    if (!allowed.includes("password") && !allowed.includes("keyboard-interactive")) return undefined;
    tried.push("password");
    if (allowed.includes("password")) return { type: "password", username, password };
    let answers = [password];
    return {
      type: "keyboard-interactive",
      username,
      prompt(_name, _instructions, _language, prompts, finish) {
        finish(prompts.map((_, index) => answers[index] ?? ""));
        answers = [];
      },
    };
  };
  const byKey = (given: ParsedKey): AnyAuthMethod | undefined => {
    if (tried.includes("key")) return undefined;
    tried.push("key");
    return { type: "publickey", username, key: given };
  };
  // Passing false makes ssh2 give up, though its types omit that.
  return (allowed, _isPartial, next) => next(choose(allowed) ?? (false as never));
}

function keyChanged(offered: SeenKey, pinned: string[]): HostFailure {
  const message =
    `${offered.endpoint} presents the key ${fingerprintOf(offered.key)}, but is pinned to ` +
    `${pinned.map(fingerprintOf).join(" or ")}. If the host was rebuilt, replace the pin with "clusterops pin".`;
  return new HostFailure("HostKeyChanged", message, offered);
}

function loginFailed(
  hop: Hop,
  tried: string[],
  key: Handshake["key"],
  error?: Error & { level?: string },
): HostFailure {
  const causes = [
    tried.length > 0 &&
      error?.level === "client-authentication" &&
      `The ${tried.join(" and the ")} of ${hop.user} ${tried.length > 1 ? "were" : "was"} refused.`,
    error?.level !== "client-authentication" &&
      `The host hung up as ${hop.user} was logging in${error ? `: ${error.message}` : ""}.`,
    key instanceof HostFailure && key.message,
    hop.password !== undefined && !tried.includes("password") && "The host takes no passwords.",
    !key &&
      hop.password === undefined &&
      `There is no key or password for ${hop.user}. Give the cluster an SSH key, or set ansible_password.`,
  ];
  return new HostFailure("LoginFailed", causes.filter(Boolean).join(" "));
}
