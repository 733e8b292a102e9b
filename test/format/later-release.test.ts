import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";
import { describe, expect, it, onTestFinished } from "vitest";
import { keys } from "../../src/store/keys.ts";
import { FORMAT_VERSION } from "../../src/store/store.ts";
import { removeDataFolder } from "../support/data-folder.ts";
import { folderOf } from "../support/folder.ts";
import { runCli, startProcess } from "../support/process.ts";
import { allFixtures, type Fixture } from "./fixture.ts";
import { layOutStore, openFixture } from "./open.ts";

const LATER = FORMAT_VERSION + 1;
const REFUSAL = `The data has format ${LATER}, and this release knows only ${FORMAT_VERSION}. Upgrade clusterops.`;
const fixture = allFixtures()[0] as Fixture;

describe("data of a later format", () => {
  it.each([["serve", "--port", "0"], ["worker"]])("is refused by %s", async (...command) => {
    const commands = fixture.commands.concat([["SET", keys.format, String(LATER)]]);
    const dataDir = await layOutStore({ ...fixture, commands });
    onTestFinished(() => removeDataFolder(dataDir));
    // Were it to start, it must not call the fixture's addresses, nor stay.
    const started = startProcess([...command, "--data-dir", dataDir, "--allowed-addresses", "none"]);
    await expect(started.then((running) => running.stop())).rejects.toThrow(REFUSAL);
  });

  it("is refused by restore", async () => {
    const lines = gunzipSync(readFileSync(fixture.backup)).toString();
    const folder = folderOf({
      backup: gzipSync(lines.replace(/"format":\d+/, `"format":${LATER}`)),
      "encryption-key": fixture.encryptionKey,
    });
    const reply = await runCli(["restore", join(folder, "backup"), "--data-dir", folder]);
    expect(reply).toMatchObject({ code: 1, stderr: expect.stringContaining(REFUSAL) });
  });

  it("is refused by import", async () => {
    const exported = fixture.exported.map((file) =>
      file.path === "export.yaml" ? { ...file, text: file.text?.replace(/^format: \d+/m, `format: ${LATER}`) } : file,
    );
    const opened = await openFixture({ ...fixture, exported }, "export");
    onTestFinished(() => opened.stop());
    const { code, stderr } = await opened.importExport();
    expect(stderr).toContain("is a later release's. Upgrade clusterops.");
    expect(code).not.toBe(0);
    expect((await opened.rig.call("GET", "/clusters")).body.totalItems).toBe(0);
  });
});
