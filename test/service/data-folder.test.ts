import { execFile } from "node:child_process";
import { readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { beforeEach, describe, expect, it } from "vitest";
import * as folder from "../../src/service/data-folder.ts";
import { folderOf } from "../support/folder.ts";

let dir: string;

beforeEach(() => {
  dir = join(folderOf(), "new/data");
  folder.prepareDataDir(dir);
});

describe("the data folder", () => {
  it("gives processes that race one private secret", async () => {
    const module = new URL("../../dist/src/service/data-folder.js", import.meta.url);
    const script = `process.stdout.write((await import(${JSON.stringify(module)})).readOrCreateSecret(process.argv[1], "admin-token"))`;
    const run = () => promisify(execFile)(process.execPath, ["--input-type=module", "-e", script, dir]);
    const tokens = (await Promise.all([run(), run(), run(), run()])).map(({ stdout }) => stdout);
    expect([...new Set(tokens)]).toEqual([folder.readLocalToken(dir)]);
    expect(readdirSync(dir)).toEqual(["admin-token"]);
    expect([dir, join(dir, "admin-token")].map((path) => statSync(path).mode & 0o777)).toEqual([0o700, 0o600]);
  });

  it("never takes an emptied file for a secret, nor replaces it", () => {
    writeFileSync(join(dir, "encryption-key"), "\n");
    expect(() => folder.readOrCreateSecret(dir, "encryption-key")).toThrow("is empty");
  });

  it("holds the service's latest URL until that is removed", () => {
    for (const port of [1, 2]) folder.writeLocalUrl(dir, `http://127.0.0.1:${port}`);
    expect(folder.readLocalUrl(dir)).toBe("http://127.0.0.1:2");
    folder.removeLocalUrl(dir);
    expect([folder.readLocalUrl(dir), folder.readLocalToken(dir)]).toEqual([undefined, undefined]);
  });
});
