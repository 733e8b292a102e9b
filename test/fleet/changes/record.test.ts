import { expect, test } from "vitest";
import { type ChangeState, changes } from "../../../src/fleet/changes/record.ts";
import { newMetadata } from "../../../src/model/envelope.ts";

test("the event of a halt says why, what is done, and which nodes may be cordoned", () => {
  const metadata = newMetadata({ namespace: "default", name: "up" }, {});
  const running = { cluster: "edge", phase: "Running" } as ChangeState;
  const halted: ChangeState = {
    ...running,
    phase: "Halted",
    message: "It broke.",
    progress: { notDone: "Upgrade w1 to 1.33.7" },
    cordoned: ["w1"],
  };
  const [event] = changes.eventsOf?.({ metadata, state: running }, { metadata, state: halted }) ?? [];
  expect(event?.message.split("\n")).toEqual([
    "Change default/up of edge has halted.",
    "It broke.",
    "Done: nothing.",
    "Not done: Upgrade w1 to 1.33.7.",
    "May be cordoned: w1.",
  ]);
});
