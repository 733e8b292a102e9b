import { createHash } from "node:crypto";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { Webhook } from "standardwebhooks";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { eventually } from "../support/beacon.ts";
import { hasAnsible } from "../support/needs.ts";
import { shell } from "../support/rig.ts";
import { caller } from "../support/service.ts";
import { carriedOver } from "./carried-over.ts";
import { allFixtures } from "./fixture.ts";
import { type Form, type Opened, openFixture } from "./open.ts";
import { deliver, HASH_SECRETS } from "./probes.ts";

const FORMS: Form[] = ["store", "backup", "export"];
const CASES = allFixtures().flatMap((fixture) => FORMS.map((form) => ({ fixture, form, release: fixture.release })));

describe.each(CASES)("the $form of $release", ({ fixture, form }) => {
  const { facts } = fixture;
  const secretHashes = `${facts.hashes.sshKey}  -\n${facts.hashes.password}  -\n`;
  let opened: Opened;
  let rig: Opened["rig"];
  const get = async (path: string) => (await rig.call("GET", path)).body;
  const post = async (path: string, body?: object) => {
    const reply = await rig.call("POST", path, { body });
    expect(reply.status, reply.text).toBeLessThan(300);
  };
  const submit = async (body: object, headers?: Record<string, string>) => {
    const reply = await rig.call("POST", "/operations", { body, headers });
    return { status: reply.status, name: reply.body.metadata?.name ?? reply.text };
  };
  const expectOutput = async (name: string, output: unknown) => {
    expect(await rig.ended(name), await rig.log(name, "?follow=true")).toMatchObject({ phase: "Succeeded" });
    expect(await rig.output(name, "?follow=true")).toEqual(output);
  };

  beforeAll(async () => {
    opened = await openFixture(fixture, form);
    rig = opened.rig;
    if (form === "export") expect(await opened.importExport()).toMatchObject({ code: 0 });
  });
  afterAll(() => opened?.stop());

  describe("before any worker has run", () => {
    it("gives each answer that its release gave", async () => {
      const answers = carriedOver(fixture.answers, form);
      expect(answers.length).toBeGreaterThan(100);
      for (const { path, token, ...recorded } of answers) {
        const call = token ? caller(rig.service.url, facts.tokens[token] ?? "") : rig.call;
        const { status, body, text } = await call("GET", path);
        expect.soft({ status, body, text }, `GET ${path} as ${token ?? "the admin"}`).toMatchObject(recorded);
      }
    });

    it("opens every sealed value and every log, as a new backup must", async () => {
      const reply = await rig.service.cli(["backup", join(rig.service.dataDir, "new.backup")]);
      expect(reply).toMatchObject({ code: 0 });
    });

    it("knows each manifest by its name, and runs none again", async () => {
      for (const [name, spec] of Object.entries(facts.specs).filter(([name]) => name !== "deleted")) {
        expect.soft(await submit({ metadata: { name }, spec })).toEqual({ status: 200, name });
      }
    });

    it.each(["done", "retried"])("knows the manifest of %s by its digest alone", async (name) => {
      const reply = await rig.call("POST", "/operations?onlyIfChanged=true", { body: { spec: facts.specs[name] } });
      expect([reply.status, reply.body.metadata?.name]).toEqual([200, name]);
    });

    it.each(["install", "check", "command", "nodes"])("plans %s to the digest that it had", async (name) => {
      const plan = await rig.call("POST", "/operations?dryRun=true", { body: { spec: facts.specs[name] } });
      const digest = (await rig.status(name)).digest;
      expect(plan.body).toMatchObject({ digest });
    });

    if (facts.specs.leaves) {
      it("downloads each artifact, also of an operation that was pruned", async () => {
        const files = [...(await rig.artifacts("leaves")), ...(await rig.artifacts("pruned"))];
        expect(files).toHaveLength(4);
        for (const { operation, path, sha256 } of files) {
          const bytes = await rig.download(operation, path);
          expect(createHash("sha256").update(bytes).digest("hex"), path).toBe(sha256);
        }
      });
    }

    if (facts.specs["install-steady"]) {
      it("knows the variables that a cluster's hosts were given, and the login of a host that has left", async () => {
        const plan = await rig.call("POST", "/changes?dryRun=true", { body: { spec: { cluster: "steady" } } });
        expect(plan.body).toMatchObject({ outcome: "unchanged", stages: [] });
        const spec = { cluster: "steady", actionType: "hostCheck", members: { former: ["node0"] } };
        const check = await rig.call("POST", "/operations?dryRun=true", { body: { spec } });
        expect(check.body).toMatchObject({ hosts: expect.arrayContaining(["node0"]) });
      });
    }

    if (form !== "export") {
      it("knows the chart of a release that waits", async () => {
        expect(await submit({ spec: facts.specs.release })).toEqual({ status: 200, name: "release" });
      });

      it("remembers an idempotency key, and who holds a unique key", async () => {
        const other = { spec: { cluster: "next", ...shell("true") } };
        const headers = { "idempotency-key": "the-key-of-done" };
        const refusal = await rig.call("POST", "/operations", { body: other, headers });
        expect(refusal.body.code).toBe("IdempotencyKeyReused");
        const first = { metadata: { name: "done" }, spec: facts.specs.done };
        expect(await submit(first, headers)).toEqual({ status: 200, name: "done" });
        const second = await rig.call("POST", "/operations", {
          body: { spec: { ...other.spec, uniqueKey: "only-one" } },
        });
        expect(second.body).toMatchObject({ status: 409, detail: expect.stringContaining('"queued"') });
      });
    }

    if (form === "store") {
      it("resumes a watch that was cut off", async () => {
        const events = rig.service.client.configMaps.watch({ resourceVersion: facts.watch.resourceVersion });
        const { value } = await events.next();
        await events.return(undefined);
        expect(value).toMatchObject({ type: "ADDED", object: { metadata: { name: facts.watch.name } } });
      });
    }
  });

  describe("with a worker", () => {
    beforeAll(async () => {
      for (const name of ["working", "given-up", "pending"]) {
        await rig.patch(`/secrets/${name}`, { stringData: { url: `${opened.receiver.url}/${name}` } });
      }
      await opened.startWorker();
    });

    it("gives a new operation the old secrets", async () => {
      await rig.submit("new", { cluster: "done", ...shell(HASH_SECRETS) });
      await expectOutput("new", `${secretHashes}colour: "blue"\n`);
    });

    it("retries from the step that failed", async () => {
      await rig.retry("failed", { from: "failedStep" });
      await expectOutput("failed", "passed at last\n");
      expect((await rig.status("failed")).attempt).toBe(3);
    });

    it("retries with the files of a Git server that is gone", async () => {
      await rig.retry("from-git", { from: "failedStep", inputs: "frozen" });
      await expectOutput("from-git", expect.stringMatching(/^hello from Git$/m));
    });

    it.skipIf(!hasAnsible)("retries a playbook on the host that failed, with the kept credential", async () => {
      await rig.retry("disk-full", { hosts: "unfinished" });
      await expectOutput("disk-full", expect.stringContaining(facts.hashes.credential));
      expect((await rig.status("disk-full")).limits).toEqual([{ step: 0, hostCount: 1 }]);
    });

    it("runs what was queued, with the inputs that were frozen then", async () => {
      if (form === "backup") await post("/operations/queued/resume");
      if (form === "export") await rig.retry("queued", { inputs: "frozen" });
      await expectOutput("queued", `${secretHashes}colour: "blue"\n`);
      expect(await rig.status("queued")).toMatchObject({ changes: ["variables"] });
    });

    if (facts.specs["will-take"]) {
      it("gives a queued operation the artifacts that it takes", async () => {
        if (form === "backup") await post("/operations/will-take/resume");
        if (form === "export") await rig.retry("will-take", { inputs: "frozen" });
        await expectOutput("will-take", "snapshot\npruned\n");
      });
    }

    it("finishes the roll-out that had begun", async () => {
      if (form !== "store") await post("/rollouts/begun/resume");
      await eventually(async () => expect((await get("/rollouts/begun")).status.phase).toBe("Succeeded"));
    });

    it("retries the roll-out that had halted", async () => {
      await post("/rollouts/halted/retry");
      if (form !== "store") await post("/rollouts/halted/resume");
      const [{ operation }] = (await get("/rollouts/halted")).status.clusters;
      await rig.reaches(operation, { attempt: 2 });
      // Its script fails on this cluster every time.
      expect(await rig.ended(operation)).toMatchObject({ phase: "Failed", exitCode: 1 });
    });

    if (facts.specs["install-steady"]) {
      it("goes on with the change that was paused, as far as its paused cluster lets it", async () => {
        await post("/changes/paused/resume");
        const waiting = { phase: "Running", reason: "ClusterPaused" };
        await eventually(async () => expect((await get("/changes/paused")).status).toMatchObject(waiting));
      });
    }

    it("knows the webhook that it has taken, and takes another under the old secret", async () => {
      if (form !== "store") await post("/automations/on-push/resume");
      expect((await deliver(rig.service.url, facts.webhooks.taken)).body.outcome).toBe("Duplicate");
      const { body } = await deliver(rig.service.url, facts.webhooks.unsent);
      await expectOutput(body.firings[0].operation, expect.stringContaining("b".repeat(40)));
    });

    it("signs a notification with the old token", async () => {
      await post("/notifiers/working/test");
      const { body, headers } = await eventually(() => {
        const found = opened.receiver.received.find(
          ({ path, body }) => path === "/working" && /notifier\.test/.test(body),
        );
        return found ?? expect.unreachable("It has not come yet.");
      });
      const time = new Date(Number(headers["webhook-timestamp"]) * 1000);
      const signature = new Webhook(facts.notifierToken).sign(headers["webhook-id"] ?? "", time, body);
      expect(headers["webhook-signature"]).toBe(signature);
    });

    if (form !== "export") {
      it("runs what awaited approval, once it has that", async () => {
        if (form === "backup") await post("/operations/awaiting/resume");
        await rig.reaches("awaiting", { phase: "Queued", reason: "AwaitingApproval" });
        await post("/operations/awaiting/approve");
        await expectOutput("awaiting", "approved\n");
      });

      it("sends the event that was in the outbox, the delivery that was pending, and one that had failed", async () => {
        await post("/notifiers/given-up/redeliver");
        await eventually(() => {
          const sent = opened.receiver.received.map(({ path, body }) => `${path} ${JSON.parse(body).resource.name}`);
          expect(sent).toEqual(
            expect.arrayContaining(["/working withdrawn", "/pending pending", "/given-up given-up"]),
          );
        });
      });
    }

    if (form === "store") {
      it("records the attempt that ended unseen, with its log and its report", async () => {
        expect(await rig.ended("unrecorded")).toMatchObject({ phase: "Failed", exitCode: 7, attempt: 1 });
        expect(await rig.output("unrecorded", "?follow=true")).toBe("before\nafter\n");
        await eventually(async () =>
          expect((await get("/clusters/busy")).status.credentials.files).toEqual(["late.creds"]),
        );
      });

      it.each([
        ["starting", "Failed", "Disrupted", ""],
        ["lost", "Failed", "Disrupted", "before\n"],
        ["stopping", "Cancelled", "Cancelled", "before\n"],
      ])("ends %s as after any restart of the machine, and does not run it again", async (name, phase, reason, log) => {
        await rig.reaches(name, { phase, reason, attempt: 1 });
        expect(await rig.output(name, "?follow=true")).toBe(log);
      });

      it("runs what waited for room", () => expectOutput("no-room", "room\n"));

      it("fires the calendar again", async () => {
        const operation = await eventually(async () => {
          const { recentFirings } = (await get("/automations/timed")).status;
          return recentFirings.find((firing: { operation?: string }) => firing.operation).operation;
        });
        await expectOutput(operation, expect.stringMatching(/"a": ?1/));
      });

      it("archives the log that was in Redis, which then reads the same, and removes that of a deleted one", async () => {
        const archived = () => readdirSync(join(rig.service.dataDir, "logs")).map((name) => name.split("-1-")[0]);
        const before = fixture.files.flatMap(({ path }) => /^logs\/(.*)-1-/.exec(path)?.[1] ?? []);
        expect(["in-redis", "deleted"].filter((name) => before.includes(name))).toEqual(["deleted"]);
        await eventually(() => expect(archived()).toContain("in-redis"));
        await eventually(() => expect(archived()).not.toContain("deleted"));
        const recorded = fixture.answers.find(({ path }) => path === "/operations/in-redis/log?attempt=1");
        expect(await rig.log("in-redis")).toBe(recorded?.text);
      });
    }
  });
});
