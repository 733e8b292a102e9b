import { existsSync } from "node:fs";
import { join } from "node:path";
import { Command } from "commander";
import { beforeAll, expect, test, vi } from "vitest";
import { flagOf, SETTINGS, type Setting, variableOf } from "../../../src/service/settings.ts";
import { fencesIn, PAGES, pageOf, proseOf, ROOT } from "../../support/manual.ts";
import { runCli } from "../../support/process.ts";

/** Flags of Ansible, Docker, Node, Kubernetes and ncat that the pages speak of. */
const OTHERS_FLAGS = `--tags --skip-tags --forks --check --list-hosts --list-tasks --list-tags --syntax-check
  --list --ssh-common-args --build-arg --cpu-prof --kube-api-qps --proxy-auth`.split(/\s+/);

/** Each command's flags, as its own --help gives them. */
const commands = new Map<string, string[]>();

function helpOf(command: Command) {
  let help = "";
  command.configureOutput({
    writeOut: (text) => (help += text),
    getOutHelpWidth: () => 80,
    getOutHasColors: () => false,
  });
  command.outputHelp();
  return help;
}

function learn(command: Command, words: string[]) {
  const help = helpOf(command);
  commands.set(words.join(" "), help.match(/(?<=^ {2}(-\w, )?)--?[a-z][\w-]*/gim) ?? []);
  for (const name of help.match(/(?<=^ {2})[a-z-]+(?=(\|\w+)? \[options\])/gm) ?? []) {
    learn(command.commands.find((child) => child.name() === name) ?? expect.unreachable(name), [...words, name]);
  }
}

let program: Command;
// The program is caught as it is about to read its arguments, which saves a process for each command.
beforeAll(async () => {
  const parse = vi.spyOn(Command.prototype, "parseAsync").mockResolvedValue(new Command());
  await import("../../../src/cli/main.ts");
  [program] = parse.mock.contexts;
  parse.mockRestore();
  learn(program, []);
});

test("the help that is read here is the one that the command line prints", async () => {
  expect((await runCli(["--help"])).stdout).toBe(helpOf(program));
});

const spansIn = (text: string) => [...text.matchAll(/`([^`]+)`/g)].map(([, span = ""]) => span.replace(/\s+/g, " "));
const spans = PAGES.flatMap((page) => spansIn(proseOf(page)));
const shellLines = PAGES.flatMap(fencesIn)
  .filter(({ language }) => language === "sh" || language === "console")
  .flatMap(({ text }) => text.replaceAll("\\\n", "").split("\n"))
  .map((line) => line.replace(/(^| )#.*/, ""));

/** What the command line does not know among the words that follow `clusterops`. */
function unknownIn(line: string): string[] {
  const words = line
    .replace(/'[^']*'?/g, "TEXT")
    .replace(/ -- .*|[|;)].*|"\$\(.*/, "")
    .split(/ +/);
  const [first = "", second] = words.filter((word) => !word.startsWith("-"));
  const flags = commands.get(`${first} ${second}`) ?? commands.get(first);
  const hasVerbs = [...commands.keys()].some((name) => name.startsWith(`${first} `));
  if (!flags || (hasVerbs && /^[a-z]/.test(second ?? "") && !commands.has(`${first} ${second}`))) return [line];
  return words.filter((word) => /^--?[a-z]/i.test(word) && !flags.includes(word.replace(/=.*/, "")));
}

test("a misspelt command, verb or flag is noticed", () => {
  expect(["aply -f x", "rollout begin", "logs x --tale 3", "run -c x -- --tags a"].map(unknownIn)).toEqual([
    ["aply -f x"],
    ["rollout begin"],
    ["--tale"],
    [],
  ]);
});

test("every clusterops command, in a block or in the text, has the flags that it is given", () => {
  const calls = [...shellLines, ...spans]
    .flatMap((line) => [...line.matchAll(/(?:^ *|\$ |\$\(|npx |-- |\| |=\S+ |\) )clusterops (?=([a-z].*))/g)])
    .map(([, call = ""]) => call);
  expect(calls).toContain("doctor");
  expect(calls.filter((call) => unknownIn(call).length > 0)).toEqual([]);
});

test("every flag in the text is some command's", () => {
  const known = [...commands.values(), OTHERS_FLAGS].flat();
  const flags = spans.flatMap((span) => /^--[a-z][\w-]*/.exec(span) ?? []);
  expect(flags.filter((flag) => !known.includes(flag))).toEqual([]);
});

test("every command is in the manual", () => {
  const text = PAGES.map(pageOf).join("\n");
  const isNamed = (name: string) => new RegExp(`(\`|clusterops )${name.replace(" ", " (.*`)?")}\\b`).test(text);
  expect([...commands.keys()].filter((name) => !isNamed(name))).toEqual([]);
});

test("every setting is in the manual, with its default", () => {
  const rows = pageOf("docs/configuration.md").split("\n");
  const isStated = ([name, { isVariableOnly, default: value = "" }]: [string, Setting]) => {
    const label = `\`${isVariableOnly ? variableOf(name) : flagOf(name)}\``;
    const [, , stated] = rows.map((row) => row.split("|")).find(([, names]) => names?.includes(label)) ?? [];
    // The path of an account's token is given in words.
    return stated?.includes(name === "vaultJwtFile" ? "token" : value);
  };
  expect(Object.entries<Setting>(SETTINGS).filter((setting) => !isStated(setting))).toEqual([]);
});

test("every call in the text is in the OpenAPI document", () => {
  const shapeOf = (path: string) => path.replace(/\{\w+\}/g, "{}");
  const routes = Object.entries<object>(JSON.parse(pageOf("docs/openapi.json")).paths);
  const calls = spans.flatMap((span) => /^[A-Z]+ \/[^?]*/.exec(span.replace("{plural}", "clusters")) ?? []);
  const isServed = (call: string) => {
    const [method = "", end = ""] = call.split(" ");
    return routes.some(([path, methods]) => shapeOf(path).endsWith(shapeOf(end)) && method.toLowerCase() in methods);
  };
  expect(calls).toContain("POST /apply");
  expect(calls.filter((call) => !isServed(call))).toEqual([]);
});

test("every npm script and path of tests in a command exists", () => {
  const text = [...shellLines, ...spans].join("\n");
  const scripts = Object.keys(JSON.parse(pageOf("package.json")).scripts);
  expect(text.match(/(?<=npm run )[\w:-]+/g)?.filter((name) => !scripts.includes(name))).toEqual([]);
  expect(text.match(/(?<= )test\/[\w./-]+/g)?.filter((path) => !existsSync(join(ROOT, path)))).toEqual([]);
});
