/** Hosts on loopback, each with a password of its own. Each `version` has other addresses, so no cache knows it. */
export function largeInventory(count: number, version = 0): string {
  const names = Array.from({ length: count }, (_, number) => `node${number}`);
  const members = (hosts: string[]) => `      hosts:\n${hosts.map((name) => `        ${name}:\n`).join("")}`;
  const hosts = names.map((name, at) => {
    const address = `127.${version + 1}.${at >> 8}.${at & 255}`;
    const login = `ansible_user: ops\n      ansible_password: secret-of-${name}`;
    return `    ${name}:\n      ansible_host: ${address}\n      ip: ${address}\n      ${login}\n`;
  });
  return `all:\n  hosts:\n${hosts.join("")}  children:
    kube_control_plane:\n${members(names.slice(0, 3))}    etcd:\n${members(names.slice(0, 3))}    kube_node:
${members(names)}    k8s_cluster:\n      children:\n        kube_control_plane:\n        kube_node:\n`;
}
