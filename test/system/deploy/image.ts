import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { cp, mkdir, readFile, rm, symlink } from "node:fs/promises";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";
import { findOnPath } from "../../../src/service/embedded-redis/programs.ts";
import { makeDataFolder } from "../../support/data-folder.ts";
import { loadImage } from "../../support/testbed.ts";

const ROOT = fileURLToPath(new URL("../../..", import.meta.url));

export const IMAGE = { repository: "testbed.local/clusterops", tag: "test" };

/** What the package ships, and the dependencies that a user's install would get. */
async function productFiles(): Promise<string[]> {
  const read = async (name: string) => JSON.parse(await readFile(join(ROOT, name), "utf8"));
  const dependencies = Object.entries<{ dev?: boolean }>((await read("package-lock.json")).packages)
    .filter(([path, { dev }]) => path !== "" && !dev && existsSync(join(ROOT, path)))
    .map(([path]) => path);
  return ["package.json", ...(await read("package.json")).files, ...dependencies];
}

/** Those that Redis links to, and that the base system lacks. */
function librariesOf(program: string): string[] {
  return execFileSync("ldd", [program], { encoding: "utf8" }).match(/\/\S*lib(?:atomic|lzf|jemalloc)\S*/g) ?? [];
}

/** One image stands in for ours and for Redis's, as each takes a while to load. */
export async function loadServiceImage(): Promise<void> {
  const overlay = makeDataFolder();
  const [bin, product] = [join(overlay, "usr/local/bin"), "/opt/clusterops"];
  const copy = (from: string, to: string) => cp(from, to, { recursive: true, dereference: true });
  try {
    await mkdir(bin, { recursive: true });
    await copy(process.execPath, join(bin, "node"));
    for (const name of ["redis-server", "redis-cli"]) {
      const [program = name] = findOnPath(name);
      await copy(program, join(bin, name));
      for (const library of librariesOf(program)) await copy(library, join(overlay, "usr/lib", basename(library)));
    }
    await mkdir(join(overlay, product), { recursive: true });
    const files = await productFiles();
    execFileSync("cp", ["-R", "--parents", ...files, join(overlay, product)], { cwd: ROOT });
    await symlink(`${product}/dist/src/cli/main.js`, join(bin, "clusterops"));
    // The folder becomes the image's root, and was made private.
    execFileSync("chmod", ["-R", "a+rX", overlay]);
    await loadImage(`${IMAGE.repository}:${IMAGE.tag}`, overlay);
  } finally {
    await rm(overlay, { recursive: true, force: true });
  }
}
