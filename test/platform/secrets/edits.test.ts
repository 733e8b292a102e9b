// Random edits of a masked text. Each keeps the right value or is refused, and with tagged masks only damage is refused.
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import fc from "fast-check";
import { afterAll, describe, expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { flatten } from "../../../src/clusters/inventory/edit/flat.ts";
import { readInventory } from "../../../src/clusters/inventory/read.ts";
import { quoteWord } from "../../../src/model/shell-words.ts";
import { toIniValue } from "../../../src/platform/ansible/ini-value.ts";
import { NO_MARKS, withValues } from "../../../src/platform/secrets/marks.ts";
import { dataMasking, scriptMasking, variablesMasking } from "../../../src/platform/secrets/masks.ts";
import { awkwardPassword, SEEDED, tagOf } from "../../support/properties.ts";

const MASKS = /\*{8}(?:[0-9a-f]{12})?/g;

/** A login. Its `secret` is a real value, or with `isMask` what a response showed. */
const loginsOf = (passwords) =>
  passwords.map((secret, at) => ({ name: `node${at}`, address: `10.0.0.${at}`, key: "password", secret }));
const live = (logins) => logins.filter(({ isComment }) => !isComment);
const asLines = (logins, lineOf) => logins.map((each) => `${each.isComment ? "# " : ""}${lineOf(each)}\n`).join("");
const asItem = ({ name, address, key, secret }) => ({ user: name, address, [key]: secret });
const secretIn = (item) => item.password ?? item.login;

/** Each script runs in a subshell of one bash, since starting hundreds from this large process is slow. */
const bash = spawn("bash", [
  "-c",
  `use() { printf '%s\\0' "$6"; }; while IFS= read -rd '' script; do (eval "$script") </dev/null 2>&1; echo " $?"; done`,
]);
const answers = createInterface(bash.stdout)[Symbol.asyncIterator]();
afterAll(() => void bash.stdin.end());

async function secretsUsedBy(script: string) {
  bash.stdin.write(`${script}\0`);
  const words = (await answers.next()).value.split("\0");
  expect(words.pop()).toBe(" 0");
  return words;
}

const FORMATS = {
  INI: {
    masking: dataMasking,
    write: (logins) =>
      `[all]\n${asLines(logins, (each) => `${each.name} address=${each.address} ${each.key}=${each.isMask ? each.secret : toIniValue(each.secret, "host")}`)}`,
    read: (text) => Object.values(flatten(readInventory(text)).hosts).map(secretIn),
  },
  "INI's :vars": {
    masking: dataMasking,
    write: (logins) =>
      logins
        .map((each) => {
          const value = each.isMask ? each.secret : toIniValue(each.secret, "vars");
          const line = `${each.isComment ? "# " : ""}${each.key}=${value}${each.isMask && each.hasRemark ? " # rotated" : ""}`;
          return `[${each.name}]\n[${each.name}:vars]\n${line}\n`;
        })
        .join(""),
    read: (text) => Object.values(flatten(readInventory(text)).groups).flatMap(({ vars }) => secretIn(vars) ?? []),
    hasOnlyNames: true,
  },
  YAML: {
    masking: dataMasking,
    write: (logins) =>
      `logins:\n${asLines(logins, (each) => `  ${each.name}: {address: ${each.address}, ${each.key}: ${JSON.stringify(each.secret)}}`)}`,
    read: (text) => Object.values(parse(text).logins ?? {}).map(secretIn),
  },
  "a YAML list": {
    masking: dataMasking,
    write: (logins) => stringify({ registries: live(logins).map(asItem) }, { lineWidth: 0 }),
    read: (text) => parse(text).registries.map(secretIn),
  },
  "a list of tokens": {
    masking: dataMasking,
    write: (logins) => `api_tokens:\n${asLines(logins, ({ secret }) => `  - ${JSON.stringify(secret)}`)}`,
    read: (text) => parse(text).api_tokens ?? [],
    isBare: true,
  },
  JSON: {
    masking: variablesMasking,
    write: (logins) => ({ registries: live(logins).map(asItem) }),
    read: ({ registries }) => registries.map(secretIn),
  },
  "a script": {
    masking: scriptMasking,
    write: (logins) =>
      asLines(
        logins,
        (each) =>
          `use --user ${each.name} --at ${each.address} --${each.key} ${each.isMask ? each.secret : quoteWord(each.secret)}`,
      ),
    read: secretsUsedBy,
  },
};

const edit = fc.record({
  sort: fc.constantFrom("remove", "swap", "rename", "readdress", "rekey", "comment", "remark", "add", "retype"),
  one: fc.nat(),
  other: fc.nat(),
});

function applyEdit(logins, { sort, one, other }, step) {
  const [at, there] = [one % logins.length, other % logins.length];
  const login = logins[at];
  if (!login) return logins;
  const free = ["node0", "node1", "node2", "node3", `new${step}`].find((name) =>
    logins.every((each) => each.name !== name),
  );
  const typed = { secret: `typed${step}`, real: `typed${step}`, isMask: false };
  // With its name and its address both changed, nothing is left of a login to know it by.
  const changes = {
    rename: login.isReaddressed ? {} : { name: free, isRenamed: true },
    readdress: login.isRenamed ? {} : { address: `10.1.0.${step}`, isReaddressed: true },
    rekey: login.isMask ? { key: "login" } : {},
    comment: { isComment: true },
    remark: { hasRemark: true },
    retype: { ...typed, key: "password" },
  };
  if (sort === "remove") return logins.toSpliced(at, 1);
  if (sort === "swap") return logins.with(at, logins[there]).with(there, login);
  if (sort === "add")
    return logins.toSpliced(at, 0, { name: `added${step}`, address: `10.2.0.${step}`, key: "password", ...typed });
  return logins.with(at, { ...login, ...changes[sort] });
}

const passwords = fc.uniqueArray(awkwardPassword, { minLength: 2, maxLength: 4 });

describe.each(Object.entries(FORMATS))("an edit of %s", (_, { masking, write, read, isBare, hasOnlyNames }) => {
  function editOf(given, lens, change) {
    const logins = loginsOf(given);
    const stored = write(logins);
    const masks = JSON.stringify(masking.mask(stored, lens)).match(MASKS);
    expect(masks).toHaveLength(logins.length);
    const shown = logins.map((login, at) => ({ ...login, real: login.secret, secret: masks[at], isMask: true }));
    const edited = change(shown);
    const restoring = masking.restoringFor(write(edited), stored, lens);
    const value = masking.restore(write(edited), stored, "spec", restoring);
    return { ...restoring, value, edited, wanted: live(edited).map(({ real }) => real) };
  }

  test("is taken with tagged masks, and what it moved stays hidden", async () => {
    const property = fc.asyncProperty(passwords, fc.array(edit, { maxLength: 5 }), async (given, edits) => {
      const { value, faults, wanted, unrecognised } = editOf(given, { ...NO_MARKS, tagOf }, (shown) =>
        edits.reduce(applyEdit, shown),
      );
      expect(faults).toEqual([]);
      expect(await read(value)).toEqual(wanted);
      const marks = withValues(NO_MARKS, (each) => unrecognised.has(each));
      expect(JSON.stringify(masking.mask(value, marks))).not.toMatch(/Qz7|Xw9/);
    });
    await fc.assert(property, { ...SEEDED, numRuns: 150 });
  });

  test("keeps the right values with plain masks, or is refused", async () => {
    // Such an edit leaves the very text that a harmless one would.
    const isInvisible = ({ sort }) => (isBare && sort === "swap") || (hasOnlyNames && sort === "rename");
    const outcomes = new Set();
    const property = fc.asyncProperty(passwords, fc.array(edit, { maxLength: 4 }), async (given, edits) => {
      const visible = edits.filter((each) => !isInvisible(each));
      const { value, faults, wanted } = editOf(given, NO_MARKS, (shown) => visible.reduce(applyEdit, shown));
      outcomes.add(`${visible.length > 0} ${faults.length === 0}`);
      if (faults.length > 0 && visible.length > 0) return;
      expect(await read(value)).toEqual(wanted);
    });
    await fc.assert(property, { ...SEEDED, numRuns: 150 });
    expect(outcomes).toEqual(new Set(["false true", "true false", "true true"]));
  });

  test("is refused after one stray key on a mask", async () => {
    const stray = fc.record({ at: fc.nat(20), removes: fc.nat(1), key: fc.constantFrom("", "x", "a", "*", " ", "/") });
    const property = fc.asyncProperty(passwords, fc.boolean(), stray, async (given, isTagged, { at, removes, key }) => {
      const { faults, value, wanted } = editOf(
        given,
        isTagged ? { ...NO_MARKS, tagOf } : NO_MARKS,
        ([first, ...rest]) => {
          const secret = [...first.secret].toSpliced(at % (first.secret.length + 1), removes, key).join("");
          return [{ ...first, secret }, ...rest];
        },
      );
      const isBrokenIni = typeof value === "string" && value.startsWith("[") && readInventory(value).faults.length > 0;
      if (faults.length > 0 || isBrokenIni) return;
      expect(await read(value)).toEqual(wanted);
    });
    await fc.assert(property, { ...SEEDED, numRuns: 150 });
  });
});
