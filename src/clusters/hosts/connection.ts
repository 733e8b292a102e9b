import { isIPv4, isIPv6 } from "node:net";
import type { ResolvedInventory } from "../inventory/resolve.ts";
import type { Host } from "./schema.ts";

/** Where a host is, and who logs in. */
export type Connection = Pick<Host, "name" | "address" | "port" | "user" | "ipv4" | "ipv6">;

/** Ansible's SSH plugin prefers the older names. */
export const CONNECTION_VARIABLES = {
  address: ["ansible_ssh_host", "ansible_host"],
  port: ["ansible_ssh_port", "ansible_port"],
  user: ["ansible_ssh_user", "ansible_user"],
} as const;

export function connectionOf(inventory: ResolvedInventory, name: string): Connection {
  const read = (...keys: string[]): string[] =>
    keys.flatMap((key) => {
      const value = inventory.variableOf(name, key);
      return typeof value === "string" || typeof value === "number" ? String(value) : [];
    });
  const [address = name] = read(...CONNECTION_VARIABLES.address);
  const [port = "22"] = read(...CONNECTION_VARIABLES.port);
  const addresses = [...read("ip", "ip6", "internal_ipv4", "internal_ipv6", "access_ip", "access_ip6"), address];
  return {
    name,
    address,
    port: /^\d{1,5}$/.test(port) ? Number(port) : undefined,
    user: read(...CONNECTION_VARIABLES.user)[0],
    ipv4: addresses.find((candidate) => isIPv4(candidate)),
    ipv6: addresses.find((candidate) => isIPv6(candidate)),
  };
}
