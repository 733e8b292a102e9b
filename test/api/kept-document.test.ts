import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { breakingChanges } from "../../scripts/openapi/breaking-changes.mjs";
import { openApiDocument } from "../../src/api/openapi.ts";
import { folderOf } from "../support/folder.ts";
import { pageOf } from "../support/manual.ts";

const kept = JSON.parse(pageOf("docs/openapi.json"));

const SOME_PATHS = /^\/(healthz|api\/v1\/(whoami|clusters|secrets|operations)(\/.*(retry|resolve|\{host\}))?)$/;
const excerpt = {
  ...kept,
  paths: Object.fromEntries(Object.entries(kept.paths).filter(([path]) => SOME_PATHS.test(path))),
};

/** A copy of a part of the kept document, with one thing changed. */
function changed(change) {
  const document = JSON.parse(JSON.stringify(excerpt));
  const { paths, components } = document;
  const [submit, retry] = [paths["/api/v1/operations"].post, paths["/api/v1/operations/{name}/retry"].post];
  const limit = paths["/api/v1/clusters"].get.parameters.find(({ name }) => name === "limit");
  change({ paths, submit, retry, limit, ...components.schemas, replies: components.responses });
  return document;
}

test("the API breaks nothing in docs/openapi.json", () => {
  expect(breakingChanges(kept, openApiDocument())).toEqual([]);
});

test("docs/openapi.json is current", () => {
  expect(kept, "Run: npm run openapi").toEqual(openApiDocument());
});

test("a pattern carries no flags of JavaScript's", () => {
  const user = new RegExp(kept.components.schemas.TokenSpec.properties.user.pattern, "u");
  expect(["olga", " olga"].map((name) => user.test(name))).toEqual([true, false]);
  expect(JSON.stringify(kept)).not.toMatch(/"pattern":"[^"]*\/[a-z]+"/);
});

const text = { type: "string" };

test.each([
  ["a path goes", ({ paths }) => delete paths["/api/v1/whoami"], "GET /api/v1/whoami: it is gone"],
  ["a method goes", ({ paths }) => delete paths["/api/v1/clusters"].post, "POST /api/v1/clusters: it is gone"],
  ["a call is renamed", ({ submit }) => (submit.operationId = "run"), "no longer submitOperation"],
  ["an open call needs a token", ({ paths }) => (paths["/healthz"].get.security = [{ token: [] }]), "credentials"],
  ["a parameter goes", ({ submit }) => submit.parameters.shift(), "parameter dryRun is gone"],
  ["a parameter moves", ({ limit }) => (limit.in = "header"), "query parameter limit is gone"],
  ["a parameter is required", ({ limit }) => (limit.required = true), "limit is now required"],
  ["a new parameter is required", ({ submit }) => submit.parameters.push({ name: "a", required: true }), "a is now"],
  ["a ceiling falls", ({ limit }) => (limit.schema.maximum = 10), "maximum was 1000, and is 10"],
  ["a floor rises", ({ limit }) => (limit.schema.minimum = 2), "minimum was 1, and is 2"],
  ["a body is required", ({ retry }) => (retry.requestBody.required = true), "a body is now required"],
  [
    "a body's type goes",
    ({ retry }) => delete retry.requestBody.content["application/yaml"],
    "no longer application/yaml",
  ],
  ["a request's field goes", ({ RetryRequest }) => delete RetryRequest.properties.from, "body.from is gone"],
  ["a request's field is required", ({ RetryRequest }) => (RetryRequest.required = ["from"]), "from is now required"],
  ["a request's field changes its type", (s) => (s.RetryRequest.properties.allowSuperseded = text), "type was"],
  ["a request loses a value", ({ RetryRequest }) => RetryRequest.properties.from.enum.pop(), "from: enum was"],
  ["a list's items lose a value", (s) => s.RetryRequest.properties.acknowledge.items.enum.pop(), "[]: enum was"],
  ["a text becomes a choice", ({ PinRequest }) => (PinRequest.properties.key.enum = ["a"]), "enum was not set"],
  ["a text gets a limit", ({ PinRequest }) => (PinRequest.properties.key.maxLength = 9), "maxLength was not set"],
  ["a pattern changes", ({ PinRequest }) => (PinRequest.properties.fingerprint.pattern = "^a"), "pattern was"],
  ["a default changes", ({ PinRequest }) => (PinRequest.properties.key.default = "a"), "default was not set"],
  ["an unknown keyword comes", ({ PinRequest }) => (PinRequest.not = {}), "not was not set"],
  ["a mapping closes", (s) => (s.SecretRequest.properties.data.additionalProperties = false), "other fields"],
  ["a mapping's values narrow", (s) => (s.OperationSpec.properties.vars.additionalProperties = text), "vars.*: type"],
  ["a request loses a form", (s) => s.OperationSpec.properties.extraArgs.anyOf.pop(), "extraArgs: type was"],
  ["a success goes", ({ submit }) => delete submit.responses[202], "reply 202 is gone"],
  ["a success comes", ({ submit }) => (submit.responses[201] = submit.responses[202]), "reply 201 is new"],
  ["a reply's type goes", ({ submit }) => (submit.responses[202].content = {}), "no longer application/json"],
  ["a header goes", ({ submit }) => delete submit.responses[202].headers.Location, "may lack the header Location"],
  ["a refusal's header is optional", (s) => (s.replies.Unavailable.headers["Retry-After"].required = false), "503 may"],
  ["a reply's field goes", ({ Metadata }) => delete Metadata.properties.labels, "metadata.labels is gone"],
  ["a reply's field is optional", ({ Problem }) => Problem.required.shift(), "title may be missing"],
  ["a reply's field may be null", (s) => (s.Metadata.properties.uid.type = ["string", "null"]), "uid: type was"],
  ["a reply's whole number may be any", (s) => (s.Metadata.properties.generation.type = "number"), "generation: type"],
  ["a reply loses a format", (s) => delete s.Metadata.properties.creationTimestamp.format, "format was"],
  ["a reply gets a form", (s) => s.submit.responses[200].content["application/json"].schema.anyOf.push(text), "200"],
])("it is a break if %s", (_, change, words) => {
  expect(breakingChanges(excerpt, changed(change))).toContainEqual(expect.stringContaining(words));
});

test.each([
  ["a call comes", ({ paths, submit }) => (paths["/api/v1/more"] = { post: submit })],
  ["a parameter comes", ({ submit }) => submit.parameters.push({ name: "a", in: "query", schema: text })],
  ["a limit is raised", ({ OperationSpec }) => (OperationSpec.properties.preHook.maxItems = 99)],
  ["a field comes", ({ OperationSpec }) => (OperationSpec.properties.more = text)],
  ["an action type comes", ({ OperationSpec }) => OperationSpec.properties.actionType.enum.push("more")],
  ["a request's field is optional", ({ ResolveRequest }) => delete ResolveRequest.required],
  ["a request gets a form", (s) => (s.PinRequest.properties.key = { anyOf: [{ type: "array" }, text] })],
  ["a reply's field is always there", ({ Metadata }) => Metadata.required.push("labels")],
  ["a refusal goes", ({ submit }) => delete submit.responses[404]],
  ["a description changes", ({ Metadata }) => (Metadata.description = "Other words.")],
])("it is no break if %s", (_, change) => {
  expect(breakingChanges(excerpt, changed(change))).toEqual([]);
});

describe("npm run openapi", () => {
  function rewrite(old) {
    const path = join(folderOf({ "openapi.json": JSON.stringify(old) }), "openapi.json");
    const { status, stderr } = spawnSync(process.execPath, ["scripts/openapi/write.mjs", path], { encoding: "utf8" });
    return { status, stderr, document: JSON.parse(readFileSync(path, "utf8")) };
  }

  test("writes an addition down", () => {
    const { status, document } = rewrite(changed(({ paths }) => delete paths["/api/v1/whoami"]));
    expect([status, document]).toEqual([0, openApiDocument()]);
  });

  test("names a break, and leaves the file", () => {
    const old = changed(({ Metadata }) => (Metadata.properties.colour = text));
    expect(rewrite(old)).toEqual({ status: 1, stderr: expect.stringContaining("colour is gone"), document: old });
  });
});
