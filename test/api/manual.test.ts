import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, test } from "vitest";
import { blocksIn } from "../support/manual.ts";
import { hasCurl } from "../support/needs.ts";
import { startService, type TestService } from "../support/service.ts";

let service: TestService;
beforeAll(async () => {
  service = await startService();
});
afterAll(() => service.stop());

test.skipIf(!hasCurl)("the README's curl commands submit, query and retry", async () => {
  const login = /export TOKEN=.*/.exec(service.output())?.[0];
  const commands = blocksIn("README.md", "sh")
    .find((text) => text.includes("curl"))
    ?.replaceAll("http://127.0.0.1:8080", service.url);
  const { stdout } = await promisify(execFile)("bash", ["-ec", `${login}\n${commands}`]);
  expect(stdout).toMatch(
    /exited with code 1\n.*"phase":"Failed","reason":"StepFailed".*\nready: true\n.*exited with code 0\n/s,
  );
  expect((await service.client.operations.get("check")).status).toMatchObject({ phase: "Succeeded", attempt: 2 });
});

test("the manual's manifest is accepted", async () => {
  const { body } = await service.call("POST", "/namespaces/manual/apply?dryRun=true", {
    body: blocksIn("docs/operations.md", "yaml")[0],
  });
  expect(body.items[1].plan.steps.find(({ stage }: { stage: string }) => stage === "main").hosts).toEqual(["node4"]);
});
