import { afterAll, beforeAll } from "vitest";
import { type Rig, startRig } from "../support/rig.ts";
import { hosts } from "./hosts.ts";
import { resources } from "./resources.ts";
import { encryptedValues } from "./vault.ts";
import { watches } from "./watch.ts";

let rig: Rig;
beforeAll(async () => {
  rig = await startRig("local", ["--failures-per-minute", "1000"]);
});
afterAll(() => rig.stop());

for (const suite of [hosts, encryptedValues, watches, resources]) suite(() => rig);
