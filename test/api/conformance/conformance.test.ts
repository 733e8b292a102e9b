import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { Dice, FUZZ_TIMES } from "../../support/dice.ts";
import { hasOpenssl } from "../../support/needs.ts";
import { CALLS } from "./document.ts";
import { examplesOf } from "./examples.ts";
import { exchange } from "./exchange.ts";
import { faultsOf } from "./judge.ts";
import { encode, requestsFor } from "./requests.ts";
import { openWorld } from "./world.ts";

/** The one refusal that is documented to leave something: in the automation's status, and as its event. */
const FIRING_ON_RECORD = /:(version|events|tickets|outbox.*|(record|index):automations:.*)$/;

/** A call with more to vary gets more requests. Under a namespace it has the same handler, and gets fewer. */
function countFor({ operationId, parameters, requestBody }, examples) {
  const count = 4 + 2 * parameters.length + (requestBody ? 20 + 20 * examples.length : 0);
  return Math.ceil(count * FUZZ_TIMES * (operationId.endsWith("InNamespace") ? 0.25 : 1));
}

describe.skipIf(!hasOpenssl)("the API keeps to its OpenAPI document", () => {
  let world: Awaited<ReturnType<typeof openWorld>>;
  const cleanUps = [];
  beforeAll(async () => {
    world = await openWorld(cleanUps);
  });
  afterAll(async () => {
    for (const cleanUp of cleanUps) await cleanUp();
  });

  async function ask(call, request) {
    const { body, ...head } = encode(call, request);
    const reply = await exchange(world.url, {
      ...head,
      body: typeof body === "string" ? world.withOwnUrl(body) : body,
    });
    const logged = world.errors.mock.calls.splice(0).map(([entry]) => entry.err?.stack ?? JSON.stringify(entry));
    const asked = `${head.method} ${head.path} ${JSON.stringify(head.headers)} ${String(body).slice(0, 2000)}`;
    return { ...reply, asked, faults: [...faultsOf(call, reply), ...logged] };
  }

  /** What a write has stored must be fit to show too. */
  async function readBack({ path }) {
    const plural = path.replace(/^\/api\/v1(\/namespaces\/\{namespace\})?/, "").split("/")[1];
    const list = CALLS.find((call) => call.method === "GET" && call.path === `/api/v1/${plural}`);
    return list ? (await ask(list, examplesOf(list, world)[0])).faults.map((fault) => `in the list: ${fault}`) : [];
  }

  /** Each request finds the world as it was. */
  async function attempt(call, request) {
    const { status, text, asked, faults } = await ask(call, request);
    const isDryRun = request.query.some(([name, value]) => name === "dryRun" && value === "true");
    const mayStore = status < 300 && call.method !== "GET" && !isDryRun;
    if (mayStore) faults.push(...(await readBack(call)));
    const changed = await world.undoChanges();
    const isRefusedFiring = status === 422 && JSON.parse(text).code === "FiringRefused";
    const strays = changed.filter((key) => !(isRefusedFiring && FIRING_ON_RECORD.test(key)));
    if (!mayStore && strays.length > 0) faults.push(`it stored ${strays.join(", ")}`);
    return { status, changed, faults, story: `${asked}\n${status} ${text.slice(0, 600)}` };
  }

  test.each(CALLS.map((call) => [call.operationId, call]))("%s", async (_, call) => {
    const examples = examplesOf(call, world);
    const outcomes = [];
    for (const example of examples) outcomes.push(await attempt(call, example));
    expect(
      outcomes.filter(({ status }) => status >= 300).map(({ story }) => story),
      "See examples.ts.",
    ).toEqual([]);

    const requests = requestsFor(call, examples, Object.values(world.tokens), new Dice(call.operationId));
    for (let left = countFor(call, examples); left > 0; left--)
      outcomes.push(await attempt(call, requests.next().value));
    const broken = outcomes.filter(({ faults }) => faults.length > 0);
    expect(broken.slice(0, 5).map(({ faults, story }) => [story, ...faults].join("\n"))).toEqual([]);
  });

  test.each([
    ["a path that no export has", (file) => ({ ...file, path: "elsewhere" })],
    ["a damaged seal", (file) => ({ ...file, text: file.text.replace("sealed: ", "sealed: x") })],
    ["an edit that is invalid", (file) => ({ ...file, text: `${file.text}stray: 1\n` })],
  ])("an import whose last file has %s stores none of the others", async (_, spoil) => {
    const call = CALLS.find(({ operationId }) => operationId === "importFiles");
    const [example] = examplesOf(call, world);
    const [first, last] = example.body.files;
    const body = { ...example.body, files: [first, spoil(last)] };
    expect(await attempt(call, { ...example, body })).toMatchObject({ status: 422, changed: [] });
  });

  test("a webhook whose operation is refused leaves its firing on record, and nothing else", async () => {
    const call = CALLS.find(({ operationId }) => operationId === "receiveWebhook");
    const [example] = examplesOf(call, world);
    expect(await attempt(call, { ...example, body: { a: "********" } })).toMatchObject({
      status: 422,
      changed: expect.arrayContaining([expect.stringContaining("record:automations:default/one")]),
      faults: [],
    });
  });

  test("a write is seen in the store, and is taken back", async () => {
    const call = CALLS.find(({ operationId }) => operationId === "createSecret");
    const [example] = examplesOf(call, world);
    const stored = { status: 201, changed: expect.arrayContaining([expect.stringContaining("secrets:default/fresh")]) };
    expect([await attempt(call, example), await attempt(call, example)]).toMatchObject([stored, stored]);
  });

  test.each([
    ["another status", { status: 500 }, /500 is not documented/],
    ["another type", { type: "text/html" }, /html is not documented/],
    ["a stray header", { headers: { location: "/" } }, /location is not documented/],
    ["a missing field", { text: "{}" }, /required property 'status'/],
    ["a stray field", { text: '{"status": "ok", "more": 1}' }, /additional properties/],
  ])("a reply with %s would be noticed", (_, change, fault) => {
    const call = CALLS.find(({ path }) => path === "/healthz");
    const reply = { status: 200, headers: {}, type: "application/json", text: '{"status": "ok"}', ...change };
    expect(faultsOf(call, reply)).toEqual([expect.stringMatching(fault)]);
  });
});
