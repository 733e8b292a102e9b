/** An option of ansible-playbook, under its long name, however it was spelt. */
export interface PlaybookOption {
  name: string;
  value?: string;
  /** The place of its last word, which holds its value. */
  at: number;
}

const WITH_VALUE = `limit extra-vars inventory inventory-file tags skip-tags forks user connection timeout module-path
  private-key key-file ssh-common-args ssh-extra-args sftp-extra-args scp-extra-args connection-password-file
  conn-pass-file become-method become-user become-password-file become-pass-file vault-id vault-password-file
  vault-pass-file start-at-task`.split(/\s+/);

const WITHOUT_VALUE = `help version verbose become check diff ask-pass ask-become-pass ask-vault-password ask-vault-pass
  force-handlers flush-cache list-hosts list-tasks list-tags syntax-check step`.split(/\s+/);

const LONG_NAMES = [...WITH_VALUE, ...WITHOUT_VALUE];

const SHORT_NAMES: Record<string, string> = {
  l: "limit",
  e: "extra-vars",
  i: "inventory",
  t: "tags",
  f: "forks",
  u: "user",
  c: "connection",
  T: "timeout",
  M: "module-path",
  h: "help",
  v: "verbose",
  b: "become",
  C: "check",
  D: "diff",
  k: "ask-pass",
  K: "ask-become-pass",
  J: "ask-vault-password",
};

/** Reads as Python's argparse does: `-l a`, `-la`, `-l=a`, `-vl a`, `--limit=a` and `--lim a` are all one. */
export function readOptions(words: readonly string[]): PlaybookOption[] {
  const options: PlaybookOption[] = [];
  for (let at = 0; at < words.length && words[at] !== "--"; at++) {
    for (const { name, attached } of spelledIn(words[at] ?? "")) {
      const takesNext = attached === undefined && WITH_VALUE.includes(name);
      const value = takesNext ? (words[++at] ?? "") : attached;
      options.push({ name, value, at });
    }
  }
  return options;
}

function spelledIn(word: string): { name: string; attached?: string }[] {
  const [, start, attached] = /^--([^=]+)(?:=(.*))?$/s.exec(word) ?? [];
  if (start) {
    const fitting = LONG_NAMES.includes(start) ? [start] : LONG_NAMES.filter((name) => name.startsWith(start));
    return [{ name: (fitting.length === 1 && fitting[0]) || start, attached }];
  }
  const found: { name: string; attached?: string }[] = [];
  for (let at = 1; word.startsWith("-") && at < word.length; at++) {
    const name = SHORT_NAMES[word.charAt(at)];
    if (!name) break;
    const rest = word.slice(at + 1);
    if (WITH_VALUE.includes(name)) return [...found, { name, attached: rest ? rest.replace(/^=/, "") : undefined }];
    found.push({ name });
  }
  return found;
}

export function valuesOf(options: PlaybookOption[], name: string): string[] {
  return options.flatMap((option) => (option.name === name ? (option.value ?? "") : []));
}

/** Only the last `--limit` counts. An empty one means every host to Ansible. */
export function limitOf(words: readonly string[]): string | undefined {
  return valuesOf(readOptions(words), "limit").at(-1);
}
