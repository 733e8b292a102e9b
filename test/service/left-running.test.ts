import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { eventually } from "../support/beacon.ts";
import { shell, startRig } from "../support/rig.ts";

test("a test's service goes whole, with an attempt that is still writing in its folder", async () => {
  const { beacon, service, ...rig } = await startRig("local");
  await rig.cluster("busy");
  const writes = "for ((file = 0; file < 200000; file++)); do : >$file; done";
  await rig.submit("writer", { cluster: "busy", ...shell(`${writes} & ${beacon.step("writer")}`) });
  await beacon.arrival("writer");

  await service.stop();

  expect(existsSync(service.dataDir)).toBe(false);
  await eventually(() => expect(beacon.held("writer")).toEqual([]), 10_000);
  beacon.close();
});
