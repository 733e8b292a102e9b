import { constants, createPrivateKey, type KeyObject, privateDecrypt } from "node:crypto";
import type { Decrypted } from "./ansible-vault.ts";

export const KUBEAN_PREFIX = "VAULT;";

/** A zero, a two, and at least eight bytes of padding. */
const SHORTEST_PADDING = 10;

/** Takes PEM, or base64 of it, which is how kubean's ConfigMap holds the key. */
export function readKubeanKey(text: string): KeyObject | undefined {
  try {
    const key = createPrivateKey(text.includes("-----BEGIN") ? text.trim() : Buffer.from(text, "base64"));
    return key.asymmetricKeyType === "rsa" ? key : undefined;
  } catch {
    return undefined;
  }
}

/** Decrypts `VAULT;BASE64`, which is RSA with PKCS#1 v1.5 padding. */
export function decryptKubeanPassword(text: string, key: KeyObject): Decrypted {
  const sealed = Buffer.from(text.slice(KUBEAN_PREFIX.length), "base64");
  const isWhole = sealed.length === Math.ceil((key.asymmetricKeyDetails?.modulusLength ?? 0) / 8);
  const block = isWhole ? rawBlockOf(sealed, key) : undefined;
  const end = block?.[0] === 0 && block[1] === 2 ? block.indexOf(0, 2) : -1;
  return block && end >= SHORTEST_PADDING
    ? { plain: block.subarray(end + 1).toString() }
    : { fault: "This VAULT; password is cut short, or is not for the kubean key that the cluster has." };
}

/** Decrypts without unpadding, since Node 20 refuses to remove PKCS#1 v1.5 padding. */
function rawBlockOf(sealed: Buffer, key: KeyObject): Buffer | undefined {
  try {
    return privateDecrypt({ key, padding: constants.RSA_NO_PADDING }, sealed);
  } catch {
    return undefined;
  }
}
