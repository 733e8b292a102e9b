import { readFileSync } from "node:fs";

export const pageOf = (path: string) => readFileSync(new URL(`../../${path}`, import.meta.url), "utf8");

export const blocksIn = (path: string, language: string) =>
  [...pageOf(path).matchAll(new RegExp(`\`\`\`${language}\n(.*?)\`\`\``, "gs"))].map(([, text = ""]) => text);
