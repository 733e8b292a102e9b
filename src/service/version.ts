import { createRequire } from "node:module";

export const VERSION = (createRequire(import.meta.url)("clusterops/package.json") as { version: string }).version;
