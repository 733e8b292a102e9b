import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { issue } from "../access/team.ts";
import { eventually } from "../support/beacon.ts";
import { largeInventory } from "../support/large-inventory.ts";
import { type Rig, shell, startRig } from "../support/rig.ts";

/** Few hosts, so that it is large and yet quick to read. */
const PADDED = `${"# padding\n".repeat(14_000)}${largeInventory(3)}`;
const MERGE = { "content-type": "application/merge-patch+json" };

let rig: Rig;
beforeAll(async () => {
  rig = await startRig("local", ["--trusted-proxies", "127.0.0.1"]);
});
afterAll(() => rig.stop());

function helpers() {
  const pid = rig.service.pid();
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").split(" ").filter(Boolean);
  return children.filter((child) => readFileSync(`/proc/${child}/cmdline`, "utf8").includes("api-helper")).map(Number);
}

const isAlive = (pid: number) => existsSync(`/proc/${pid}`) && !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));

test("starts for the first large request, and not for small ones", async () => {
  await rig.cluster("small", { inventory: largeInventory(3) });
  expect(await rig.run("small", { cluster: "small", ...shell("true") })).toMatchObject({ phase: "Succeeded" });
  expect(helpers()).toEqual([]);
  await rig.cluster("large", { inventory: PADDED });
  expect(helpers()).toHaveLength(1);
});

test("answers about a large cluster as the API does about a small one", async () => {
  const answers = async (cluster: string) => {
    const spec = { cluster, actionType: "playbook", action: "clustr.yml" };
    const all = [
      await rig.call("GET", `/clusters/${cluster}/hosts`),
      await rig.call("GET", `/clusters/${cluster}/hosts?colour=red`),
      await rig.call("POST", "/operations", { body: { spec } }),
      await rig.call("PATCH", `/clusters/${cluster}`, { body: { spec: { paused: 3 } }, headers: MERGE }),
    ];
    return all.map(({ status, headers, body }) => [status, [...headers.keys()], { ...body, requestId: undefined }]);
  };
  expect(await answers("large")).toEqual(await answers("small"));
  expect((await rig.call("GET", "/clusters/large")).text).not.toContain("secret-of");
});

test("holds a caller to their rights, and audits them once, with their address and request ID", async () => {
  const operator = await issue(rig.service, { role: "operator", user: "sam" });
  const headers = { "x-forwarded-for": "127.0.0.9", "idempotency-key": "once" };
  const script = await operator("POST", "/operations", { body: { spec: { cluster: "large", ...shell("true") } } });
  expect(script.status).toBe(403);
  const body = { spec: { cluster: "large", actionType: "playbook", action: "ping.yml" } };
  await rig.patch("/clusters/large", { spec: { paused: true } });
  const [first, again] = [
    await operator("POST", "/operations", { body, headers }),
    await operator("POST", "/operations", { body, headers }),
  ];
  expect([first.status, again.body.metadata.uid]).toEqual([202, first.body.metadata.uid]);

  const { items } = (await rig.call("GET", "/audit?user=sam")).body;
  const entriesOf = (answer: typeof first) =>
    items.filter(({ requestId }) => requestId === answer.headers.get("x-request-id"));
  expect(entriesOf(script)).toMatchObject([{ outcome: "refused", status: 403 }]);
  expect(entriesOf(first)).toMatchObject([{ actor: { user: "sam" }, address: "127.0.0.9", outcome: "done" }]);
});

test("refuses anyone but its parent, even with the admin's token", async () => {
  const listening = execFileSync("ss", ["-Hltnp"], { encoding: "utf8" }).split("\n");
  const [, , , address] = listening.find((row) => row.includes(`pid=${helpers()[0]},`))?.split(/\s+/) ?? [];
  expect(address).toMatch(/^127\.0\.0\.1:/);
  for (const authorization of ["", `Bearer ${rig.service.token}`])
    expect((await fetch(`http://${address}/api/v1/clusters/large`, { headers: { authorization } })).status).toBe(401);
});

test("leaves the API free while it is stuck, fails its requests when it dies, and starts again", async () => {
  const [pid = 0] = helpers();
  process.kill(pid, "SIGSTOP");
  const held = rig.call("GET", "/clusters/large");
  const unread = () => execFileSync("ss", ["-Htnp"], { encoding: "utf8" });
  await eventually(() => expect(unread()).toMatch(new RegExp(`^ESTAB +[1-9].*pid=${pid},`, "m")));
  expect((await rig.call("GET", "/clusters/small")).status).toBe(200);
  process.kill(pid, "SIGKILL");
  expect(await held).toMatchObject({ status: 503, body: { code: "HelperFailed" } });
  await eventually(async () => expect((await rig.call("GET", "/clusters/large")).status).toBe(200));
});

test("refuses a body of too many values", async () => {
  const body = `spec: {vars: {values: [${"1,".repeat(1_000_001)}]}}`;
  expect(await rig.call("POST", "/clusters", { body })).toMatchObject({
    status: 413,
    text: expect.stringContaining("more than 1000000 values"),
  });
});

test("ends with its parent, even one that is killed", async () => {
  const [pid = 0] = helpers();
  expect(isAlive(pid)).toBe(true);
  await rig.service.restart("SIGKILL");
  await eventually(() => expect(isAlive(pid)).toBe(false));
});
