// For tests that run Ansible. Each host costs it a fork for each task, and over five cost a look at its settings too.
import { inventoryOf } from "./site.ts";

export const without = (inventory: string, ...hosts: string[]) =>
  inventory.replace(new RegExp(`^(${hosts.join("|")})\\b.*\n`, "gm"), "");

/** The control plane cp1 and the worker node1. */
export const twoHosts = () => without(inventoryOf({ planes: "cp1" }), "cp2", "cp3", "cp4", "node2");
