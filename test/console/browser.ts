import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import type { AxeResults } from "axe-core";
import { type Browser, type BrowserContextOptions, chromium, type Locator, type Page } from "playwright-core";
import { expect, onTestFinished } from "vitest";
import { eventually } from "../support/beacon.ts";
import { chromiumPath } from "../support/needs.ts";

const AXE = readFileSync(createRequire(import.meta.url).resolve("axe-core/axe.min.js"), "utf8");
/** A page lives for seconds, in which collecting garbage does not pay. Optimising does: one page hashes 34 MB. */
const JS_FLAGS = "--js-flags=--min-semi-space-size=32 --no-memory-reducer";

export function launchBrowser() {
  const args = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];
  // No name resolves, so the browser can reach nothing but the service.
  return chromium.launch({
    executablePath: chromiumPath,
    args: [...args, JS_FLAGS, "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
  });
}

interface VisitOptions extends BrowserContextOptions {
  token?: string;
  /** Chromium itself logs each request that fails. Any other error fails the test. */
  expectedErrors?: RegExp;
}

/** A new person at the console. */
export async function visit(browser: Browser, url: string, { token, expectedErrors, ...options }: VisitOptions = {}) {
  const context = await browser.newContext({ viewport: { width: 1280, height: 900 }, ...options });
  const errors: string[] = [];
  context.setDefaultTimeout(60_000);
  context.on("weberror", (error) => errors.push(String(error.error().stack)));
  context.on("console", (message) => message.type() === "error" && errors.push(message.text()));
  context.on(
    "request",
    (request) => new URL(request.url()).origin === new URL(url).origin || errors.push(request.url()),
  );
  onTestFinished(async () => {
    await context.close();
    expect(errors.filter((error) => !(error.startsWith("Failed to load") && expectedErrors?.test(error)))).toEqual([]);
  });
  const page = await context.newPage();
  await page.goto(url);
  if (token) {
    await page.getByLabel("Token").fill(token);
    await page.keyboard.press("Enter");
    await page.getByRole("navigation", { name: "Sections" }).waitFor();
  }
  return withShorthand(page);
}

export function withShorthand(page: Page) {
  return Object.assign(page, {
    button: (name: string) => page.getByRole("button", { name, exact: true }),
    link: (name: string | RegExp) => page.getByRole("link", { name, exact: true }).first(),
    region: (name: string) => page.getByRole("region", { name, exact: true }),
    field: (name: string) => page.getByLabel(name, { exact: true }),
  });
}

export function expectText(locator: Locator, text: string | RegExp) {
  return eventually(async () => expect(await locator.innerText()).toMatch(text), 60_000);
}

/** By axe's rules in both themes, and with nothing that overflows a phone. */
export async function expectAccessible(page: Page) {
  await page.locator("[aria-busy]").first().waitFor({ state: "detached" });
  if (!(await page.evaluate("'axe' in window"))) await page.evaluate(AXE);
  for (const [colorScheme, width] of [
    ["dark", 375],
    ["light", 1280],
  ] as const) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 900 });
    const { violations } = await page.evaluate<AxeResults>("axe.run({ preload: false, resultTypes: ['violations'] })");
    expect(violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${colorScheme} ${id}: ${html}`))).toEqual([]);
    expect(await page.evaluate("document.documentElement.scrollWidth")).toBeLessThanOrEqual(width);
  }
}
