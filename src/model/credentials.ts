/** What a cluster logs in and decrypts with: the field of its spec, and the Secret that an import stores it in. */
export const CREDENTIALS = {
  sshKey: { field: "sshAuthRef", suffix: "ssh", key: "ssh-privatekey" },
  kubeconfig: { field: "kubeconfRef", suffix: "kubeconfig", key: "config" },
  vaultPassword: { field: "ansibleVaultRef", suffix: "ansible-vault", key: "password" },
  kubeanKey: { field: "kubeanVaultRef", suffix: "kubean-vault", key: "sk" },
} as const;

export type CredentialName = keyof typeof CREDENTIALS;

/** Says why a text cannot be that credential. The sentence lacks its subject. */
export function credentialFault(credential: CredentialName, text: string): string | undefined {
  if (text.trim() === "") return "is empty.";
  const isNoKey = credential === "sshKey" && !/^\uFEFF?-----BEGIN [A-Z ]*PRIVATE KEY-----/m.test(text);
  return isNoKey ? "holds no private key in OpenSSH's form or PEM. Give the file without .pub." : undefined;
}
