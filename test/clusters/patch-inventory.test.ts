import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { flatten } from "../../src/clusters/inventory/edit/flat.ts";
import { patchInventory, showInventory } from "../../src/clusters/inventory/edit/patch.ts";
import { withSortedChildren } from "../../src/clusters/inventory/edit/rewrite.ts";
import { readInventory } from "../../src/clusters/inventory/read.ts";
import { NO_MARKS } from "../../src/platform/secrets/marks.ts";
import { SEEDED, tagOf } from "../support/properties.ts";
import { flatInventory, variableValue } from "./generated-inventories.ts";

function patched(text: string, value: unknown) {
  const patch = { type: Array.isArray(value) ? "json" : "merge", value } as const;
  return patchInventory(text, { resourceVersion: "7", patch, lens: { ...NO_MARKS, tagOf } }).text;
}

/** Lines that start with - are only before the patch, and those with + only after it. */
function sides(diff: string) {
  const side = (dropped: string) =>
    diff
      .split("\n")
      .filter((line) => line !== "" && !line.startsWith(dropped))
      .map((line) => `${line.slice(1)}\n`)
      .join("");
  return [side("+"), side("-")] as const;
}

const add = (path: string, value: unknown) => ({ op: "add", path, value });

const EDITS: [string, unknown, string][] = [
  [
    "adds a host to a roster and a group, in the text's own indentation",
    [
      add("/hosts/node4", { ansible_host: "192.0.2.4", version: "1.30", labels: { a: "on" } }),
      add("/groups/work/hosts/-", "node4"),
    ],
    `
 ---
 all:
     hosts:   # the roster
         node1:
             ansible_password: 'hunter2'   # keep
+        node4:
+            ansible_host: 192.0.2.4
+            version: "1.30"
+            labels:
+                a: "on"
         # node3:
     children:
         work:
             hosts:
                 node1:
+                node4:
 # the end`,
  ],
  [
    "changes values where they stand",
    {
      hosts: { "10": { port: 22, labels: { b: 3 }, list: [2], gone: null }, "9": { port: "012" } },
      vars: { new: true },
    },
    `
 all:
   hosts:
     "10":
-      port:   2222  # not 22
+      port:   22  # not 22
       labels:
         a: 1 # stays
-        b: 2
+        b: 3
-      list: # why
-      - 1
+      list: [2] # why
       # about gone
-      gone: |
-        text
-    "9": { port: 1, user: ops } # flow
+    "9": { port: "012", user: ops } # flow
+  vars:
+    new: true`,
  ],
  [
    "removes a host from every group and range",
    { hosts: { n04: null } },
    `
 a:
   hosts:
-    n[01:09]: {user: ops} # racks
+    n[01:03]: {user: ops} # racks
+    n[05:09]: {user: ops}
-b: {hosts: {n04: , n01: }}
+b: {hosts: {n01: }}`,
  ],
  [
    "moves a host first, with its comments",
    [{ op: "move", from: "/groups/planes/hosts/2", path: "/groups/planes/hosts/0" }],
    `
 planes:
   hosts:
+    # the newest
+    c: # fast
     a:
     b:
-    # the newest
-    c: # fast`,
  ],
  [
    "keeps a removed group's children, and its hosts' variables",
    { groups: { k8s: null } },
    `
 all:
   children:
-    k8s:
-      hosts:
-        solo: {password: !unsafe "{{x"}
-      children:
-        # the workers
-        work:
-          hosts:
-            w1: # first
+    # the workers
+    work:
+      hosts:
+        w1: # first
+  hosts:
+    solo:
+      password: !unsafe "{{x"`,
  ],
  [
    "overrides what an alias gives",
    { hosts: { b: { port: 2 } } },
    `
 all:
   hosts:
     a: &common {user: ops, port: 1}
-    b: *common
+    b:
+      <<: *common
+      port: 2`,
  ],
  [
    "keeps a mask's value within a changed variable",
    { vars: { users: [{ name: "a", password: "********" }, { name: "b" }] } },
    `
 all:
   vars:
-    users: [{name: a, password: hunter2}]
+    users: [{name: a, password: hunter2}, {name: b}]`,
  ],
  [
    "leaves JSON as JSON",
    [add("/hosts/b", { user: "ops" })],
    `
 {"all": {"hosts": {
-  "a": {}
+  "a": {},
+  "b": {"user": "ops"}
 }}}`,
  ],
  [
    "begins an empty inventory",
    { hosts: { a: {} }, groups: { etcd: { hosts: ["a"] } } },
    `
 # To do
+etcd:
+  hosts:
+    a:`,
  ],
  [
    "edits INI's lines",
    [
      add("/hosts/n1/ip", "192.0.2.9"),
      add("/hosts/n1/note", 'say "hi"'),
      { op: "remove", path: "/hosts/n2/ansible_port" },
      add("/hosts/n3", { pin: "012", on: true }),
      add("/groups/work/hosts/0", "n3"),
      add("/groups/k8s", { children: ["work"] }),
      add("/vars/count", "six"),
    ],
    `
 [all]
-n1  ip=192.0.2.1  ansible_password='hunter 2'   # first
-n2:2222
+n1  ip=192.0.2.9  ansible_password='hunter 2' note="say \\"hi\\""   # first
+n2
+n3 pin="'012'" on=True
 ; n9 ip=192.0.2.99
 
 [work]
+n3
 # oldest
 n1
 
 [all:vars]
-count = 5 # a comment
+count = 'six' # a comment
+
+[k8s:children]
+work`,
  ],
  [
    "takes one host of an INI range aside",
    { hosts: { w4: { user: "root" } } },
    `
 [work]
-w[1:5]:22 user=ops
+w[1:3]:22 user=ops
+w4:22 user=root
+w5:22 user=ops`,
  ],
  [
    "carries a host's variables out of an INI group that it leaves",
    { groups: { planes: { hosts: [] } } },
    `
 [planes]
-a ip=192.0.2.1 ansible_password=hunter2
 [etcd]
-a
+a ip=192.0.2.1 ansible_password=hunter2`,
  ],
];

describe("a patch", () => {
  it.each(EDITS)("%s", (_title, patch, diff) => {
    const [before, after] = sides(diff);
    expect(patched(before, patch)).toBe(after);
    expect(patched(before.replaceAll("\n", "\r\n"), patch)).toBe(after.replaceAll("\n", "\r\n"));
    expect(patched(before, showInventory(before))).toBe(before);
  });

  const TEXT = "[a]\nnode1 ansible_password=hunter2\n[b:children]\na\n";
  it.each([
    [{ groups: { a: { hosts: ["nod1"] } } }, 422, 'groups.a.hosts[0]: "nod1" is not in hosts. Did you mean "node1"?'],
    [{ groups: { a: { hosts: ["node1", "node1"] } } }, 422, "stands twice"],
    [{ groups: { a: { children: ["b"] } } }, 422, 'cycle: "a" > "b" > "a"'],
    [{ groups: { a: { host: [] } } }, 422, 'Did you mean "hosts"?'],
    [{ groups: { all: { vars: { x: 1 } } } }, 422, "Its variables go in vars"],
    [{ all: { hosts: { node2: {} } } }, 422, 'is patched as {"hosts", "groups", "vars"}'],
    [{ hosts: { "x\n[evil]": {} } }, 422, "must be named with letters"],
    [{ hosts: { node1: { "a b": 1 } } }, 422, "is not a variable's name"],
    [{ hosts: { node1: { ip: "<IP1>" } } }, 422, "hosts.node1.ip: <IP1> is a placeholder"],
    [{ vars: { word: "$ANSIBLE_VAULT;1.1;AES256\n00" } }, 422, "INI cannot hold"],
    [[{ op: "copy", from: "/hosts/node1/ansible_password", path: "/vars/ansible_user" }], 422, "every viewer"],
    [[{ op: "test", path: "/hosts/node1/ansible_password", value: "hunter2" }], 409, "test at"],
    [{ resourceVersion: "6" }, 409, "has changed since version 6 was read"],
  ])("is refused: %j", (patch, status, message) => {
    expect(() => patched(TEXT, patch)).toThrow(
      expect.objectContaining({ status, message: expect.stringContaining(message) }),
    );
  });

  it("is refused where an anchor would carry it to another host", () => {
    const text = "all:\n  hosts:\n    a: &common {user: ops}\n    b: *common\n";
    expect(() => patched(text, { hosts: { a: { port: 22 } } })).toThrow(/cannot be patched at hosts.b.port/);
    expect(() => patched(text, { hosts: { a: null } })).toThrow(/YAML anchor/);
  });

  const SCATTERED = [
    "w[1:4]\n[a]\nw1 user=x\n[k8s:children]\nb\n[a]\nw2:22\nw1 user=y\n[b]\n[k8s:children]\na\n[a:vars]\nport=1\n",
    "k8s:\n  children:\n    a: {hosts: {w1: {user: x}}}\n    b:\n      hosts: w2\na:\n  hosts:\n    w[1:4]:\n  children:\n    b:\n",
  ];
  const starts = [
    ...EDITS.map(([, , diff]) => sides(diff)[0]).filter((text) => !text.includes("&")),
    TEXT,
    "",
    ...SCATTERED,
  ];
  it("takes any text to any inventory and on to another, and keeps the comments that are in no part of it", () => {
    const commentsIn = (text: string) => (text.match(/^[#;].*/gm) ?? []).toSorted();
    const goals = fc.array(flatInventory(variableValue), { minLength: 2, maxLength: 2 });
    const property = fc.property(fc.constantFrom(...starts), goals, (start, targets) => {
      let text = start;
      for (const target of targets) {
        text = patched(text, [add("", target)]);
        const inventory = readInventory(text);
        const comparable = inventory.format === "ini" ? withSortedChildren : (flat: typeof target) => flat;
        expect(comparable(flatten(inventory))).toEqual(comparable(target));
      }
      expect(commentsIn(text)).toEqual(commentsIn(start));
    });
    fc.assert(property, { ...SEEDED, numRuns: 60 });
  });
});
