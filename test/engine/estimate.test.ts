import { expect, test } from "vitest";
import { secondsLeft } from "../../src/engine/reading/estimate.ts";

const at = (seconds: number) => new Date(seconds * 1000).toISOString();
const earlier = (one: number, two: number) => ({
  startTime: 0,
  endTime: (one + two + 5) * 1000,
  plays: [
    { name: "one", startTime: at(0), endTime: at(one) },
    { name: "two", startTime: at(one), endTime: at(one + two) },
  ],
});

test.each([
  ["within a play", [{ name: "one", startTime: at(1000) }, { name: "two" }], 1004, 31],
  ["a slow play takes nothing from the later ones", [{ name: "one", startTime: at(1000) }, { name: "two" }], 1900, 25],
  ["by the whole time, if the plays are others", [{ name: "new", startTime: at(1000) }], 1010, 25],
  ["never below zero", undefined, 1900, 0],
])("the time left is the median of earlier runs: %s", (_, plays, now, left) => {
  expect(
    secondsLeft({ startTime: 1_000_000, plays }, [earlier(10, 20), earlier(100, 200), earlier(1, 2)], now * 1000),
  ).toBe(left);
});
