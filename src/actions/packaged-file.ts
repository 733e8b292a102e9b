import { readFileSync } from "node:fs";
import type { LaunchFile } from "../runners/runner.ts";

/** Reads a script or a playbook that ships beside the URL `base`, for `subfolder` of an attempt's conf folder. */
export function packagedFile(base: string | URL, subfolder: string, name: string): LaunchFile {
  return { folder: "conf", name: `${subfolder}/${name}`, text: readFileSync(new URL(name, base), "utf8") };
}
