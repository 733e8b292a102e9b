import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));

export const PAGES = [
  "README.md",
  "CONTRIBUTING.md",
  ...readdirSync(join(ROOT, "docs"), { recursive: true, encoding: "utf8" }).map((name) => `docs/${name}`),
].filter((path) => path.endsWith(".md"));

const FENCE = /^( *)(`{3,}|~{3,})(.*)\n([^]*?)^\1\2$/gm;

export const pageOf = (path: string) => readFileSync(join(ROOT, path), "utf8");

/** A page without its fenced blocks. */
export const proseOf = (path: string) => pageOf(path).replace(FENCE, "");

export function fencesIn(page: string) {
  return [...pageOf(page).matchAll(FENCE)].map(({ 1: indent, 3: language, 4: text = "", index, input }) => ({
    place: `${page}:${input.slice(0, index).split("\n").length}`,
    page,
    language,
    text: text.replace(new RegExp(`^${indent}`, "gm"), ""),
  }));
}

export const blocksIn = (page: string, language: string) =>
  fencesIn(page).flatMap((fence) => (fence.language === language ? fence.text : []));

/** The one block of the page that has this text in it. */
export function blockWith(page: string, mark: string): string {
  const [found, ...others] = fencesIn(page).filter(({ text }) => text.includes(mark));
  if (!found || others.length > 0) throw new Error(`${page} must have exactly one block with "${mark}".`);
  return found.text;
}
