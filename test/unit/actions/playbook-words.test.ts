import { describe, expect, it } from "vitest";
import { readGivenVariables } from "../../../src/actions/given-variables.ts";
import { limitOf } from "../../../src/actions/playbook-options.ts";
import { splitWords } from "../../../src/resources/shell-words.ts";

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
    ["-e node=a -e @known.yml", { node: "filed" }],
  ])("%s sets %j", (words, values) => {
    const given = readGivenVariables(splitWords(words), () => "node: filed");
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
