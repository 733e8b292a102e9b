import { expect, it } from "vitest";
import type { Workbench } from "./workbench.ts";

export function restart(bench: Workbench): void {
  it("waits, follows and watches across a restart of the service", async () => {
    const gate = bench.gate();
    const { spec } = await bench.submit("long", `seq 1 3; ${gate.script}; seq 4 6`);
    const [waiting, following, watching] = [
      bench.launch("wait long"),
      bench.launch("logs -f long"),
      bench.launch(`get ops -w -c ${spec.cluster}`),
    ];
    await expect.poll(() => following.stdout).toContain("\n3\n");
    await expect.poll(() => waiting.stdout).toContain("Running");
    await expect.poll(() => watching.stdout).toContain("Running");

    await bench.service.restart();
    gate.open();

    expect([await waiting.code, await following.code]).toEqual([0, 0]);
    expect(following.stdout).toBe(await bench.service.client.operations.log("long"));
    expect(following.stdout).toContain("1\n2\n3\n4\n5\n6\n");
    await expect.poll(() => watching.stdout).toContain("Succeeded");
  });
}
