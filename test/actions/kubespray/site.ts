import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect } from "vitest";
import type { DryRun } from "../../../src/client/index.ts";
import { removeFolder, writeFiles } from "../../support/folder.ts";
import { type Rig, startRig } from "../../support/rig.ts";

/** It passes on every host without connecting to any, unless told to fail. */
export const STAND_IN = `- hosts: all
  gather_facts: false
  tasks:
    - ansible.builtin.assert: {that: not (broken | default(false))}
`;

export const playbook = (action: string, extraArgs?: string, more = {}) => ({
  actionType: "playbook",
  action,
  extraArgs,
  ...more,
});

export const matching = (...patterns: RegExp[]) => patterns.map((pattern) => expect.stringMatching(pattern));

let subnets = 0;

/** Three control planes that are also etcd, and two workers, on loopback addresses that no other cluster has. */
export function inventoryOf({ planes = "cp1 cp2 cp3", etcd = planes, subnet = ++subnets }: Layout = {}) {
  const hosts = ["cp1", "cp2", "cp3", "cp4", "node1", "node2"];
  const group = (name: string, members: string) => `[${name}]\n${members.replaceAll(" ", "\n")}\n`;
  return [
    ...hosts.map(
      (host, index) =>
        `${host} ansible_host=127.0.${subnet}.${index + 1} ansible_port=1 ansible_user=ops ansible_password=unused\n`,
    ),
    group("kube_control_plane", planes),
    group("etcd", etcd),
    group("kube_node", "node1 node2"),
  ].join("");
}

export const without = (inventory: string, ...hosts: string[]) =>
  inventory.replace(new RegExp(`^(${hosts.join("|")})\\b.*\n`, "gm"), "");

/** cp1 and node1, for tests that run Ansible. It forks for each host, and with over five it is started once more. */
export const twoHosts = () => without(inventoryOf({ planes: "cp1" }), "cp2", "cp3", "cp4", "node2");

interface Layout {
  planes?: string;
  etcd?: string;
  subnet?: number;
}

/** A service whose installer has Kubespray's playbooks in name only. */
export function useSite(args: string[] = [], files: Record<string, string> = {}) {
  const site = {
    rig: undefined as unknown as Rig,
    submit: (spec: object, query = "") => site.rig.call("POST", `/operations${query}`, { body: { spec } }),
    plan: async (spec: object): Promise<DryRun> => {
      const answer = await site.submit(spec, "?dryRun=true&force=true");
      expect(answer.status, answer.text).toBe(200);
      return answer.body;
    },
    /** Each as `severity Code: message`. */
    findings: async (spec: object) =>
      (await site.plan(spec)).findings.map(({ severity, code, message }) => `${severity} ${code}: ${message}`),
  };
  const installer = mkdtempSync(join(tmpdir(), "clusterops-installer-"));
  beforeAll(async () => {
    for (const name of ["cluster", "scale", "upgrade-cluster", "remove-node", "reset", "ping", "facts"]) {
      writeFileSync(join(installer, `${name}.yml`), STAND_IN);
    }
    writeFiles(installer, files);
    site.rig = await startRig("local", ["--installer-dir", installer, ...args]);
  });
  afterAll(async () => {
    await site.rig?.stop();
    await removeFolder(installer);
  });
  return site;
}
