export const MASK = "********";

const SECRET =
  /password|passwd|passphrase|secret|token|_(?:pass|pwd|pw)_|(?:private|api|access|encryption|certificate)_?key|key_data/;

/** Names that only say something about a secret: `token_ttl`, `secretName`, `private_key_file`. */
const ABOUT_A_SECRET =
  /_(?:file|path|dir|name|names|namespace|ref|ttl|enabled|url|length|type|algorithm|policy|auth|authentication)_$/;

export function namesSecret(key: string): boolean {
  if (key.length > 256) return false;
  const words = `_${key.replace(/([a-z0-9])([A-Z])/g, "$1_$2").replace(/[^A-Za-z0-9]+/g, "_")}_`.toLowerCase();
  return SECRET.test(words) && !ABOUT_A_SECRET.test(words);
}
