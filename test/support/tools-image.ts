import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { chmod, cp, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { lock } from "proper-lockfile";
import { loadImage, testbedEnv } from "./testbed.ts";

/** TEST_HELM names another Helm to test with, which needs an image of its own. */
const { TEST_HELM } = process.env;
const TAG = TEST_HELM ? createHash("sha256").update(TEST_HELM).digest("hex").slice(0, 8) : "1";
const NAME = `testbed.local/tools:${TAG}`;

/** Loads an image for `--tools-image`, with node and helm, and returns its name. Each testbed loads it only once. */
export async function loadToolsImage(): Promise<string> {
  // This folder goes when the testbed does, and its images with it.
  const state = dirname(testbedEnv.KUBECONFIG);
  const marker = join(state, TEST_HELM ? `tools-image-${TAG}` : "tools-image");
  const release = await lock(marker, { realpath: false, retries: { retries: 600, factor: 1, minTimeout: 250 } });
  try {
    if (!existsSync(marker))
      await load({ node: process.execPath, helm: TEST_HELM ?? join(state, "../tools/bin/helm") });
    await writeFile(marker, NAME);
    return NAME;
  } finally {
    await release();
  }
}

async function load(programs: Record<string, string>): Promise<void> {
  const overlay = await mkdtemp(join(tmpdir(), "clusterops-tools-"));
  try {
    for (const [name, path] of Object.entries(programs)) {
      await cp(path, join(overlay, "usr/local/bin", name), { dereference: true });
    }
    // The folder becomes the image's root, and was made private.
    await chmod(overlay, 0o755);
    await loadImage(NAME, overlay);
  } finally {
    await rm(overlay, { recursive: true, force: true });
  }
}
