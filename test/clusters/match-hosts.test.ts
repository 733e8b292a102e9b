import { execFile } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import fc from "fast-check";
import { afterAll, describe, expect, it } from "vitest";
import { describeUnmatched, matchHosts } from "../../src/clusters/inventory/match-hosts.ts";
import { readInventory } from "../../src/clusters/inventory/read.ts";
import { resolveInventory } from "../../src/clusters/inventory/resolve.ts";
import { hasAnsible } from "../support/needs.ts";
import { SEEDED } from "../support/properties.ts";

const GROUPS = {
  planes: ["node3", "node1", "node2"],
  workers: ["node2", "node10", "web.example", "10.0.0.1", "fd00::2", "Node4"],
  node_extra: ["node1", "planes"],
  empty: [],
};
const sections = Object.entries(GROUPS).map(([group, hosts]) => `[${group}]\n${hosts.join("\n")}\n`);
const INI = `loose\n${sections.join("")}[k8s:children]\nworkers\nplanes\n`;
const inventory = resolveInventory(readInventory(INI));

describe("a host pattern", () => {
  it.each([
    ["node1,nod2", ["node1"], ["nod2"]],
    ["workers:!nod2:&plains", [], ["plains", "nod2"]],
    ["empty", [], []],
    ["localhost,node1", ["node1"], []],
    ["db*", [], ["db*"]],
    ["node[1:3]", [], ["node[1:3]"]],
    ["node1:22", [], ["node1:22"]],
  ])("%s tells the terms that matched nothing", (pattern, hosts, unmatched) => {
    expect(matchHosts(inventory, pattern)).toEqual({ hosts, unmatched, unreadFiles: [] });
  });

  it.each([
    ["planes[3]", /past the last/],
    ["~node(", /not a valid expression/],
    ["~a)(b", /not a valid expression/],
    ["node1,!", /must have a host or a group/],
  ])("%s is refused", (pattern, fault) => {
    expect(matchHosts(inventory, pattern)).toMatchObject({ hosts: [], fault: expect.stringMatching(fault) });
  });

  it("gives up on an expression that would never end", () => {
    const long = { hosts: [`${"a".repeat(60)}-`], groups: new Map() };
    expect(matchHosts(long, "~(a+)+$").fault).toMatch(/takes too long/);
  });

  it("names a file that it cannot read", () => {
    expect(matchHosts(inventory, "node1,@site.retry")).toMatchObject({ hosts: ["node1"], unreadFiles: ["site.retry"] });
  });

  it("offers the near name", () => {
    expect(describeUnmatched(inventory, "wokers")).toMatch(/"wokers" matches no host.*Did you mean "workers"\?/);
  });
});

describe.skipIf(!hasAnsible).concurrent("ansible --list-hosts", () => {
  const folder = mkdtempSync(join(tmpdir(), "clusterops-patterns-"));
  afterAll(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, "hosts.ini"), INI);
  const list = async (program: string, ...words: string[]) =>
    (await promisify(execFile)(program, ["-i", "hosts.ini", "--list-hosts", ...words], { cwd: folder })).stdout;
  const namesIn = (listing = "") => listing.split(/hosts \(\d+\):/)[1]?.match(/\S+/g) ?? [];

  it("finds the same hosts, for patterns written and generated", async () => {
    const terms =
      String.raw`all all[0:2] k8s k8s[0] * ungrouped empty planes workers node1 Node4 node4 nod2 node* node? *.example 10.0.*
      node[12] node[!1] node[1-2]* [mn]ode3 planes[0] planes[-1] planes[1:] planes[0:1] planes[1:0] planes[1-2]
      workers[2:99] node*[3] empty[0] ~node\d$ ~(?i)node4 ~ode ~(web|pla) ~node1\Z web.example`.split(/\s+/);
    const term = fc.tuple(fc.constantFrom("", "", "!", "&"), fc.constantFrom(...terms)).map((parts) => parts.join(""));
    const generated = fc
      .tuple(fc.array(term, { minLength: 2, maxLength: 4 }), fc.constantFrom(",", ":", ", ", " "))
      .map(([parts, separator]) => parts.join(separator));
    const patterns = [...terms, "fd00::2", "fd00::2,node1", "node1:22", "node1,"];
    patterns.push(...fc.sample(generated, SEEDED));
    writeFileSync(join(folder, "plays.yml"), JSON.stringify(patterns.map((hosts) => ({ hosts }))));

    const plays = (await list("ansible-playbook", "plays.yml")).split(/^ {2}play #/m).slice(1);
    const theirs = patterns.map((pattern, at) => [pattern, namesIn(plays[at]).toSorted()]);
    expect(plays).toHaveLength(patterns.length);
    expect(patterns.map((pattern) => [pattern, matchHosts(inventory, pattern).hosts.toSorted()])).toEqual(theirs);
  });

  it("gives them in the same order", async () => {
    const pattern = "!node10,Node4,node*,workers[1:]";
    expect(matchHosts(inventory, pattern).hosts).toEqual(namesIn(await list("ansible", pattern)));
  });
});
