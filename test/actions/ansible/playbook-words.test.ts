import { describe, expect, it } from "vitest";
import { readGivenVariables } from "../../../src/actions/ansible/given-variables.ts";
import { argumentFault, limitOf } from "../../../src/actions/ansible/playbook-options.ts";
import { splitWords } from "../../../src/model/shell-words.ts";
import { runAnsibleWithEach } from "../../support/ansible.ts";
import { folderOf } from "../../support/folder.ts";
import { hasAnsible } from "../../support/needs.ts";

describe("a playbook's words", () => {
  it.each([
    ["--limit a", "a"],
    ["--limit=a,b", "a,b"],
    ["--lim a", "a"],
    ["-l a", "a"],
    ["-la", "a"],
    ["-l=a", "a"],
    ["-vvbl a", "a"],
    ["-l a --limit b", "b"],
    ["--limit=", ""],
    ["--limit ''", ""],
    ["--limit", ""],
    ["--list-hosts a", undefined],
    ["-e limit=a -tlimit", undefined],
    ["--ssh-extra-args '-l ops'", undefined],
  ])("%s limits to %j", (words, limit) => {
    expect(limitOf(splitWords(words))).toBe(limit);
  });

  it.each([
    ["-e node=a", { node: "a" }],
    ["-enode=a,b", { node: "a,b" }],
    ["--extra-vars=node=a", { node: "a" }],
    ["--extra node=", { node: "" }],
    ["-ve node=a -e node=b", { node: "b" }],
    [`-e 'node="a, b" x={{ y | z }}'`, { node: "a, b", x: "{{ y | z }}" }],
    [`-e '{"node": ["a", "b"], "x": true}'`, { node: ["a", "b"], x: true }],
    ["-e '{node: a, x: no}'", { node: "a", x: false }],
  ])("%s sets %j", (words, values) => {
    const given = readGivenVariables(splitWords(words));
    expect(given).toEqual({ values: new Map(Object.entries(values)), unreadFiles: [], faults: [] });
  });

  it.each([
    ["-e 'node=a, b'", /not name=value/],
    ["-e node", /not name=value/],
    ["-e ./vars.yml", /needs an "@"/],
    ["-e '{node: a'", /JSON or YAML mapping/],
    ["-e '[a]'", /JSON or YAML mapping/],
  ])("%s is a mistake", (words, fault) => {
    expect(readGivenVariables(splitWords(words)).faults).toEqual([expect.stringMatching(fault)]);
  });

  it("names a file that it cannot read", () => {
    expect(readGivenVariables(["-e", "@made-by-a-hook.yml"]).unreadFiles).toEqual(["made-by-a-hook.yml"]);
  });
});

describe("arguments", () => {
  const TAKEN = [
    "",
    "-vvb -la",
    "--lim=a --diff",
    "b.yml -e x=1 -f 5",
    "-l a -l a",
    "--ssh-extra-args '-o A=b'",
    "-e=-x",
  ];
  const REFUSED: [string, RegExp][] = [
    ["--limt a", /Did you mean "--limit"/],
    ["--list", /could be --list-hosts or/],
    ["-x", /"-x" is no option/],
    ["-vq", /"-vq" is no option/],
    ["-diff", /Write --diff/],
    ["--limit", /needs a value/],
    ["--limit -v", /needs a value/],
    ["--check=yes", /takes no value/],
    ["-f many", /whole number/],
    ["--forks=0", /whole number/],
    ["-l a b", /"b" belongs to no option/],
    ["node=a", /Put -e before it/],
    ["-v b.yml", /only before the first option/],
    ["\u2014limit a", /Write --limit/],
  ];
  /** Ansible takes these, as --limit imit=a, as --connection heck, and as --limit b. */
  const MISREAD: [string, RegExp][] = [
    ["-limit=a", /Write --limit/],
    ["-check", /Write --check/],
    ["-l a -l b", /given twice/],
  ];

  it.each(TAKEN)("%j is taken", (words) => {
    expect(argumentFault(splitWords(words))).toBeUndefined();
  });

  it.each([...REFUSED, ...MISREAD])("%j is refused", (words, fault) => {
    expect(argumentFault(splitWords(words))).toMatch(fault);
  });

  it.skipIf(!hasAnsible)("are taken and refused as ansible-playbook itself does, and every option is known", () => {
    const cwd = folderOf({ "a.yml": "- hosts: all\n", "b.yml": "- hosts: all\n" });
    const cases = [...TAKEN, ...REFUSED.map(([words]) => words)];
    const runs = ["--help", ...cases].map((words) => ["-i", "a,b,", "--list-hosts", "a.yml", ...splitWords(words)]);
    const [help, ...outcomes] = runAnsibleWithEach("ansible-playbook", runs, { cwd });
    expect(cases.filter((_, at) => outcomes[at].code === 0)).toEqual(TAKEN);
    const options = [...help.stdout.matchAll(/(?:^ {2}|, )(--?[a-zA-Z][a-z-]*)/gm)].map(([, option = ""]) => option);
    expect(options).toContain("--become-pass-file");
    expect(options.filter((option) => argumentFault([option])?.includes("no option"))).toEqual([]);
  });
});
