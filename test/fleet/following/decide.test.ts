import { expect, test } from "vitest";
import { type Situation, whyNoChange } from "../../../src/fleet/following/decide.ts";

const DAY = 86_400_000;
const ended = (isCancelled: boolean, more = {}) => ({
  last: { name: "last", definition: "d", digest: "p", end: { isCancelled, time: 0 }, ...more },
});
const converged = ended(false, { hasConverged: true });

test.each<[string, Partial<Situation>, number, string | undefined]>([
  ["a plan starts a change", {}, 0, undefined],
  ["an empty plan starts none", { isEmpty: true }, 0, "Converged"],
  ["nor does a blocked one", { obstacles: [{ path: "", message: "No.", code: "DiskFull" }] }, 0, "DiskFull"],
  ["a paused cluster waits", { isPaused: true }, 0, "ClusterPaused"],
  ["what an operation is changing is no drift", { operation: "by-hand" }, 0, "WaitingForLane"],
  ["a cancelled change is never started again", ended(true), 9 * DAY, "ChangeCancelled"],
  ["nor is the rest of it", { ...ended(true), digest: "rest" }, 0, "ChangeCancelled"],
  ["a new definition starts one after that", { ...ended(true), definition: "new" }, 0, undefined],
  ["a success that did not converge is not repeated", ended(false), 9 * DAY, "NotConverged"],
  ["nor is one whose plan comes straight back", converged, DAY - 1, "NotConverged"],
  ["the same drift a day later is mended", converged, DAY, undefined],
  ["another drift is mended at once", { ...converged, digest: "other" }, 0, undefined],
])("%s", (_, given, now, why) => {
  const status = whyNoChange({ definition: "d", digest: "p", isEmpty: false, obstacles: [], ...given }, now);
  expect(status?.reason ?? status?.phase).toBe(why);
});
