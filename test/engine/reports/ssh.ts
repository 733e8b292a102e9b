import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import type { Rig } from "../../support/rig.ts";
import { sshHosts, testbedEnv } from "../../support/testbed.ts";
import { statesOf } from "./playbooks.ts";

export function sshResults(rig: Rig) {
  test("are listed, and its retry is limited to the host that failed", async () => {
    const hosts = await sshHosts(2);
    const stringData = { "ssh-privatekey": readFileSync(testbedEnv.TESTBED_SSH_KEY, "utf8") };
    await rig.apply({ kind: "Secret", metadata: { name: "key" }, stringData });
    const inventory = hosts.map(({ name, address }) => `${name} ansible_host=${address} ansible_user=root\n`).join("");
    await rig.cluster("fleet", { inventory, sshAuthRef: { name: "key" } });

    const action = 'echo "on $INVENTORY_HOSTNAME"; [ "$INVENTORY_HOSTNAME" = node1 ]';
    const status = await rig.run("look", { cluster: "fleet", actionType: "ssh", action, ssh: { hosts: "all" } });
    expect(statesOf(status)).toEqual({ node1: "Succeeded", node2: "Failed" });
    await rig.retry("look", { hosts: "unfinished" });
    expect(statesOf(await rig.ended("look"))).toEqual({ node2: "Failed" });
    const { items } = await rig.service.client.operations.results("look");
    expect(items).toMatchObject([{ host: "node2", exitCode: 1, stdout: expect.stringContaining("on node2") }]);
  });
}
