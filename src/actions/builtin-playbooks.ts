const yml = (names: string): string[] => names.split(/\s+/).map((name) => `${name}.yml`);

/** Those of kubean's installer image, and Kubespray's recover-control-plane. */
export const BUILTIN_PLAYBOOKS = yml(`cluster scale upgrade-cluster remove-node reset recover-control-plane facts ping
  precheck kubeconfig cluster-info renew-certs enable-repo disable-firewalld update-hosts remove-pkgs
  config-for-kube-vip config-insecure-registry enable-nf-conntrack mount-xfs-pquota rh8-compat
  set-containerd-registry-mirror disable-kernel-unattended-upgrade config-docker-cgroup-driver-for-kylinSP2
  ensure-kube-resolv-conf strip-kylin-version`);

export const READ_ONLY_PLAYBOOKS = yml("ping facts precheck cluster-info");
export const RECURRING_PLAYBOOKS = [...READ_ONLY_PLAYBOOKS, "renew-certs.yml"];

/** Their prompts would go unanswered without a terminal. */
export const CONFIRMATIONS: Record<string, string> = {
  "reset.yml": "reset_confirmation=yes",
  "remove-node.yml": "skip_confirmation=true",
};
