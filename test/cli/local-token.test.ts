import { expect, it } from "vitest";
import { isLocal } from "../../src/cli/context.ts";

it.each([
  ["http://127.0.0.1:9000", undefined, true],
  ["http://localhost:8080", undefined, true],
  ["http://[::1]:8080", undefined, true],
  ["http://ops.example:8080/", "http://ops.example:8080", true],
  ["http://ops.example:9000", "http://ops.example:8080", false],
  ["https://ops.example", "http://127.0.0.1:8080", false],
  ["http://127.0.0.1.example", undefined, false],
  ["http://localhost@ops.example", undefined, false],
])("the local token for %s, with the url file %s: %s", (url, localUrl, isSent) => {
  expect(isLocal(url, localUrl)).toBe(isSent);
});
