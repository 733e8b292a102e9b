import { readFileSync } from "node:fs";
import { z } from "zod";
import type { ClusterContext } from "../../clusters/context.ts";
import { keysOf, pinAtFirstContact, readPins } from "../../clusters/hosts/pins.ts";
import { reportType } from "../../engine/reports/report-type.ts";
import type { ActionContext, StartFiles } from "../../engine/steps/action-type.ts";
import { toScript } from "../../engine/steps/command.ts";
import { readKnownHosts, toKnownHosts } from "../../platform/ssh/host-keys.ts";
import type { LaunchFile } from "../../runners/runner.ts";

/** A known_hosts file in the conf folder. Steps add to it, so a playbook requires the keys that earlier steps saw. */
export const PIN_FILE = "clusterops-known-hosts";

const read = (name: string): string => readFileSync(new URL(name, import.meta.url), "utf8");
const [WRAPPER, HOLD, NETCAT] = [read("pinned-ssh.sh"), read("hold-to-pins.sh"), read("netcat.py")];
const PROXY_COMMAND = read("proxy-command.sh");

const FOLDER = "clusterops-ssh";

const programs = (names: string[], text: string): LaunchFile[] =>
  names.map((name) => ({ folder: "bin", name: `${FOLDER}/${name}`, text }));

/** Pins are read when an attempt starts, so a retry gets a replaced pin without its inputs changing. */
export async function pinFileAtStart({ store, tx, cluster }: ClusterContext): Promise<StartFiles> {
  const text = toKnownHosts(keysOf(await readPins(store, tx, cluster)));
  return { files: [{ folder: "conf", name: PIN_FILE, text }], secrets: [] };
}

/** Returns the files, and the bash to run before and after Ansible, that make OpenSSH enforce the pins. */
export function openSshPinning({ keyFile, passphraseFile }: ActionContext): {
  files: LaunchFile[];
  before: string;
  after: string;
} {
  const call = toScript([
    "hold_to_pins",
    { folder: "bin", name: FOLDER },
    { folder: "conf", name: PIN_FILE },
    ...[keyFile, passphraseFile].flatMap((name) => (name ? ({ folder: "auth", name } as const) : [])),
  ]);
  return {
    files: [
      ...programs(["ssh", "scp", "sftp", "sshpass"], WRAPPER),
      ...programs(["spare/nc", "spare/ncat"], NETCAT),
      ...programs(["spare/clusterops-proxy"], PROXY_COMMAND),
    ],
    before: `${HOLD}${call}`,
    after: `[[ -z \${pins_before-} ]] || report_new_pins`,
  };
}

/** The keys of hosts that had no pin, as lines of known_hosts. */
export const hostKeysReport = reportType({
  schema: z.string(),
  apply(text, { tx, cluster }) {
    for (const [endpoint, [key = ""]] of readKnownHosts(text).pins) pinAtFirstContact(tx, cluster, { endpoint, key });
  },
});
