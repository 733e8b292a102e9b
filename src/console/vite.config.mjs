import { fileURLToPath } from "node:url";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));

export default {
  root: here("."),
  // Relative, so that it works under any path behind a proxy.
  base: "./",
  logLevel: "warn",
  resolve: { alias: [{ find: /^\.\/wire\.ts$/, replacement: here("data/browser-wire.ts") }] },
  build: {
    outDir: here("../../dist/console"),
    emptyOutDir: true,
    assetsInlineLimit: 0,
    chunkSizeWarningLimit: 700,
    // Libraries mark their files "use client" for React's server components, which the console has none of.
    rolldownOptions: { checks: { moduleLevelDirective: false } },
  },
};
