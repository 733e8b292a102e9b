import { describe, it } from "vitest";
import { PORTS, type Site, touch } from "./site.ts";

const HOSTS = ["1", "2", "3", "4", "5", "6", "7"];

export function manyHosts(current: () => Site): void {
  const marksOf = async (mark: string) => (await current().machine.run(`sort /tmp/${mark}`)).trim().split("\n");

  describe("a playbook on many hosts", () => {
    it.for([
      ["directly", (name: string) => current().at(name, Number(PORTS.busy[HOSTS.indexOf(name)]))],
      [
        "as-a-bastion",
        (name: string) =>
          `${name} ansible_host=127.0.1.${name} ansible_port=${PORTS.plain[0]} ` +
          `ansible_ssh_common_args="-J root@${current().machine.address}:${PORTS.busyBastion}"`,
      ],
    ] as const)(
      "runs once on each, though a server that they share turns callers away: %s",
      async ([name, lineOf], { expect }) => {
        const { rig, cluster } = current();
        await cluster(name, HOSTS.map(lineOf), { vars: { ansible_user: "root" } });
        const status = await rig.run(name, { ...touch(name), cluster: name });
        expect(status.phase, await rig.log(name)).toBe("Succeeded");
        expect(await marksOf(name)).toEqual(HOSTS);
      },
    );

    it("tries a login that a bastion refuses only once", async ({ expect }) => {
      const { rig, machine, cluster } = current();
      const jump = `ansible_ssh_common_args="-J stranger@${machine.address}:${PORTS.loggedBastion}"`;
      await cluster(
        "stranger",
        HOSTS.map((name) => `${name} ansible_host=127.0.2.${name} ansible_user=root ${jump}`),
      );
      const status = await rig.run("stranger", { ...touch("stranger"), cluster: "stranger", extraArgs: "--limit 1" });
      expect(status).toMatchObject({ phase: "Failed", reason: "HostUnreachable" });
      expect(await machine.run("grep -c '^Invalid user stranger' /tmp/bastion.log")).toBe("1\n");
      expect(await rig.log("stranger")).toContain("Permission denied");
    });

    it("does not repeat a command whose connection was cut", async ({ expect }) => {
      const { rig, at, cluster } = current();
      await cluster(
        "cut",
        HOSTS.map((name, index) => at(name, PORTS.plain[0] + index, "ansible_user=root ansible_become=false")),
      );
      // The shell's parent is the server's process for this connection.
      const status = await rig.run("cut", {
        ...touch("cut; kill -KILL $PPID"),
        cluster: "cut",
        extraArgs: "--limit 1",
      });
      expect(status).toMatchObject({ phase: "Failed", reason: "HostUnreachable" });
      expect(await marksOf("cut")).toEqual(["1"]);
    });
  });
}
