let subnets = 0;

/**
 * One control plane and one worker, on loopback addresses that no other cluster has. Ansible forks for each host, and
 * with more than five it is started once more, to size its forks.
 */
export function smallInventory() {
  const subnet = ++subnets;
  const hosts = ["cp1", "node1"].map(
    (host, index) =>
      `${host} ansible_host=127.0.${subnet}.${index + 1} ansible_port=1 ansible_user=ops ansible_password=unused\n`,
  );
  return `${hosts.join("")}[kube_control_plane]\ncp1\n[etcd]\ncp1\n[kube_node]\nnode1\n`;
}
