import { expect, test } from "vitest";
import type { StageType } from "../../../src/fleet/changes/planner/model.ts";
import { pending } from "../../../src/fleet/changes/record.ts";
import { isHalfWay } from "../../../src/fleet/rollouts/work/change-hold.ts";

const stagesOf = (picture: string) =>
  picture.split(" ").map((word) => {
    const [type, version] = word.split("@");
    return pending({ type: type as StageType, version, hosts: [], reason: "" });
  });

test.each([
  ["Preflight Snapshot", "Upgrade@33", false],
  ["Upgrade@33", "Upgrade@33", true],
  ["Upgrade@33", "Preflight Snapshot Upgrade@33", true],
  ["Upgrade@33", "Snapshot Upgrade@34", false],
  ["Upgrade@33", "RenewCertificates@33", false],
  ["AddNodes@33", "Snapshot RemoveNodes@33", true],
  ["RemoveNodes@33", "Snapshot Upgrade@34", false],
])("between %s and %s, a change is half-way: %s", (done, left, isSo) => {
  expect(isHalfWay(stagesOf(`${done} ${left}`), stagesOf(done).length)).toBe(isSo);
});
