import type { ClusterContext } from "../../../clusters/context.ts";
import { MADE_FROM } from "../../../clusters/inventory/kubespray.ts";
import { keptCredentialsOf } from "../../../clusters/kept/credentials.ts";
import type { StartFiles } from "../../../engine/steps/action-type.ts";
import type { LaunchFile } from "../../../runners/runner.ts";
import { packagedFile } from "../../packaged-file.ts";

const ownFile = (name: string): LaunchFile => packagedFile(import.meta.url, "clusterops-keep", name);

const SENDER = ownFile("keep.py");
const PARTS = `outbox.py bastion.py as-kubespray.yml observe.yml journal.yml library/clusterops_api.py
  action_plugins/clusterops_cluster.py action_plugins/clusterops_journal.py`.split(/\s+/);
const GROUPS: LaunchFile = { folder: "conf", name: "clusterops-keep/groups.json", text: JSON.stringify(MADE_FROM) };
export const PRECHECK = ownFile("action_plugins/clusterops_precheck.py");
export const PRECOMPUTE = ["precompute.yml", "action_plugins/clusterops_precompute.py"].map(ownFile);

/** kubean's playbooks with these names store their results through its CRD, so ours replace them. */
export const OWN_PLAYBOOKS = new Map(["kubeconfig.yml", "precheck.yml"].map((name) => [name, ownFile(name)]));

const SEND = `python3 "$CONF_DIR/${SENDER.name}"`;

/** Parts of a playbook's script. Most steps leave nothing to keep, and then skip starting Python at the end. */
export const KEEPING = {
  files: [SENDER, GROUPS, ...PARTS.map(ownFile)],
  before: `${SEND} watch 2>/dev/null &\nkeep_watcher=$!`,
  after: `{ kill "\${keep_watcher-}"; wait "\${keep_watcher-}"; } 2>/dev/null
if [[ -d $CONF_DIR/credentials || -d $AUTH_DIR/outbox ]]; then ${SEND} end; fi`,
};

/** Restores credentials/. Kubespray looks for it beside the inventory, and makes new keys if it is missing. */
export async function credentialsAtStart({ tx, cluster }: ClusterContext): Promise<StartFiles> {
  const kept = Object.entries(await keptCredentialsOf(tx, cluster));
  // Ansible may note a salt after a password, and Kubespray uses its certificate key in lower case.
  const values = kept.map(([, text]) => text.trim().replace(/ salt=.*$/, ""));
  return {
    files: kept.map(([name, text]) => ({ folder: "conf", name: `credentials/${name}`, text })),
    secrets: values.flatMap((value) => [value, value.toLowerCase()]),
  };
}
