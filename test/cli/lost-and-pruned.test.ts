import { readdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { Workbench } from "./workbench.ts";

const bench = new Workbench(["--retention", "1"]);

it("tells how to resolve a Lost operation, and waits until that is done", async () => {
  await bench.submit("vanished", `echo begun; ${bench.gate().script}`);
  const waiting = bench.launch("wait vanished");
  await expect.poll(() => bench.service.client.operations.log("vanished")).toContain("begun\n");
  const attempts = join(bench.service.dataDir, "attempts");
  const folder = readdirSync(attempts).find((name) => name.startsWith("vanished")) ?? "";
  renameSync(join(attempts, folder), join(bench.service.dataDir, "moved"));

  await expect.poll(() => waiting.stdout).toContain("clusterops resolve vanished --outcome");
  const resolved = await bench.cli("resolve vanished --outcome Succeeded --comment", "Seen on the host");
  expect(resolved.stdout).toBe("operation/vanished resolved as Succeeded\n");
  expect(await waiting.code).toBe(0);
});

it("judges a pruned operation by the outcome that is kept", async () => {
  const cluster = await bench.cluster();
  await bench.finished("old-good", "true", { cluster });
  await bench.finished("old-bad", "false", { cluster });
  await bench.finished("new", "true", { cluster });
  await expect.poll(async () => (await bench.service.call("GET", "/operations/old-bad")).status).not.toBe(200);
  expect((await bench.cli("get op old-bad")).stderr).toMatch(/pruned/i);

  expect((await bench.cli("wait old-good")).code).toBe(0);
  expect((await bench.cli("wait old-bad")).code).toBe(1);
  const again = await bench.cli(`run -c ${cluster} --name old-bad --shell false --wait`);
  expect(again).toMatchObject({ code: 1, stdout: expect.stringContaining("Nothing new ran") });
  expect((await bench.cli("delete op old-bad")).stdout).toBe("operation/old-bad deleted\n");
});
