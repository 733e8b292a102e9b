import { createCipheriv, createDecipheriv, createHmac, pbkdf2, timingSafeEqual } from "node:crypto";
import { promisify } from "node:util";

const HEADER = /^\$ANSIBLE_VAULT;\s*1\.[12]\s*;\s*AES256\s*(?:;.*)?$/;
const HEX = /^[\da-f]+$/i;
const ITERATIONS = 10_000;
const BLOCK_BYTES = 16;

export type Decrypted = { plain: string } | { fault: string };

/** Decrypts what `ansible-vault` wrote: AES-256-CTR with an HMAC, under keys from PBKDF2. */
export async function decryptAnsibleVault(text: string, password: string): Promise<Decrypted> {
  const [header = "", ...lines] = text.trim().split("\n");
  const [salt, signature, sealed] = HEADER.test(header.trim()) ? partsOf(lines.join("")) : [];
  if (!salt || signature?.length !== 32 || !sealed || sealed.length % BLOCK_BYTES !== 0) {
    return { fault: "This Ansible Vault text is damaged or cut short. Copy it again, with its line breaks." };
  }
  const keys = await promisify(pbkdf2)(password, salt, ITERATIONS, 80, "sha256");
  if (!timingSafeEqual(createHmac("sha256", keys.subarray(32, 64)).update(sealed).digest(), signature)) {
    return { fault: "This Ansible Vault text does not open with the cluster's Ansible Vault password." };
  }
  const padded = createDecipheriv("aes-256-ctr", keys.subarray(0, 32), keys.subarray(64)).update(sealed);
  return { plain: padded.subarray(0, padded.length - (padded.at(-1) ?? 0)).toString() };
}

/** Writes what `ansible-vault` reads. No two texts may have the same salt. */
export async function encryptAnsibleVault(plain: string, password: string, salt: Buffer): Promise<string> {
  const keys = await promisify(pbkdf2)(password, salt, ITERATIONS, 80, "sha256");
  const padding = BLOCK_BYTES - (Buffer.byteLength(plain) % BLOCK_BYTES);
  const padded = Buffer.concat([Buffer.from(plain), Buffer.alloc(padding, padding)]);
  const sealed = createCipheriv("aes-256-ctr", keys.subarray(0, 32), keys.subarray(64)).update(padded);
  const signature = createHmac("sha256", keys.subarray(32, 64)).update(sealed).digest();
  const body = Buffer.from([salt, signature, sealed].map((part) => part.toString("hex")).join("\n")).toString("hex");
  return `$ANSIBLE_VAULT;1.1;AES256\n${body.replace(/.{1,80}/g, "$&\n")}`;
}

/** The body is hexadecimal twice over: once as a whole, and once for each of its three lines. */
function partsOf(body: string): Buffer[] {
  const parts = HEX.test(body) && body.length % 2 === 0 ? Buffer.from(body, "hex").toString("latin1").split("\n") : [];
  return parts.length === 3 && parts.every((part) => HEX.test(part))
    ? parts.map((part) => Buffer.from(part, "hex"))
    : [];
}
