import { expect, onTestFinished, test } from "vitest";
import type { Client } from "../../src/client/index.ts";
import { fleetOf } from "../fleet/rollouts/fleet.ts";
import { startRig } from "../support/rig.ts";
import { sessionOf } from "../support/service.ts";

type Ending = (admin: Client, session: Client, token: string) => Promise<unknown>;

const demote: Ending = (admin, _, token) => admin.tokens.patch(token, { spec: { role: "viewer" } });

test.each<[string, Ending, string]>([
  ["goes on after a sign-out", (_, session) => session.signOut(), "Succeeded"],
  ["stops when an admin revokes its token", (admin, _, token) => admin.tokens.delete(token), "Halted"],
  ["stops when its token loses rights", demote, "Halted"],
  [
    "gets no lost right back by a sign-out",
    async (admin, session, token) => {
      await demote(admin, session, token);
      expect(await session.signOut()).toEqual({ isRevoked: true });
    },
    "Halted",
  ],
])("what a session of the console starts %s", async (_, end, phase) => {
  const rig = await startRig("local");
  onTestFinished(() => rig.stop());
  const { client } = rig.service;
  const [session, fleet] = await Promise.all([sessionOf(rig.service), fleetOf(rig, "late", 2)]);
  await session.rollouts.create(fleet.request());
  await rig.beacon.arrival("late-1");
  await end(client, session, (await client.tokens.list()).items[0]?.metadata.name ?? "");
  fleet.answer(0, 0);
  expect(await fleet.reaches({ phase })).toMatchObject(phase === "Halted" ? { reason: "Forbidden" } : {});
});
