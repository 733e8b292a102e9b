import { isAlias, isMap, isScalar, type Pair } from "yaml";
import { isObject, own } from "../../../model/json.ts";
import { startOf } from "../../../platform/yaml/yaml.ts";
import { toYamlSafeJson } from "../../../platform/yaml/yaml-output.ts";
import { readPlainScalar } from "../../../platform/yaml/yaml-scalars.ts";
import { isVaultFile } from "../../ansible-yaml.ts";
import { isSame } from "./flat.ts";
import { type Block, type Item, liveItems } from "./outline.ts";
import { cutMapping, type PairText } from "./yaml-spans.ts";

/** A text's formatting, which new parts copy. */
export interface Style {
  /** One level of indentation. */
  step: string;
  isJson: boolean;
  /** Texts that were tagged `!unsafe`, and must be again if they move. */
  unsafe: Set<string>;
}

const PLAIN = /^(?:[A-Za-z_/][\w./@-]*|\d+(?:\.\d+){2,}(?:\/\d+)?)$/;

function textToYaml(text: string, { isJson }: Style): string {
  if (!isJson && PLAIN.test(text) && readPlainScalar(text) === text) return text;
  return toYamlSafeJson(text);
}

/** One line that Ansible reads as this value, inside brackets or out. */
function valueToYaml(value: unknown, style: Style): string {
  if (typeof value === "string") {
    const tag = isVaultFile(value) ? "!vault " : style.unsafe.has(value) ? "!unsafe " : "";
    return tag + textToYaml(value, style);
  }
  if (Array.isArray(value)) return `[${value.map((item) => valueToYaml(item, style)).join(", ")}]`;
  // In YAML 1.1, an exponent needs a point before it.
  if (!isObject(value)) return JSON.stringify(value).replace(/^(-?\d+)e/, "$1.0e");
  const pairs = Object.entries(value).map(([key, child]) => `${textToYaml(key, style)}: ${valueToYaml(child, style)}`);
  return `{${pairs.join(", ")}}`;
}

export interface Source extends Style {
  text: string;
}

/** A mapping, in block style or in brackets. */
export class YamlBlock implements Block {
  items: YamlItem[] = [];
  readonly source: Source;
  readonly isFlow: boolean;
  indent: string;
  /** Where its last item ended in the text. */
  end = 0;
  #opening = "";
  #closing = "}";

  constructor(source: Source, isFlow: boolean, indent: string) {
    [this.source, this.isFlow, this.indent] = [source, isFlow, indent];
  }

  static read(source: Source, node: unknown, from: number, indent: string): YamlBlock | undefined {
    if (!isMap(node)) return undefined;
    const cut = cutMapping(source.text, node, node.flow ? startOf(node) + 1 : from);
    const block = new YamlBlock(source, node.flow === true, node.flow ? indent : cut.indent);
    block.items = cut.pairs.map(({ pair, text, valueStart }) => new YamlItem(block, text, { pair, valueStart }));
    block.end = node.flow ? (node.range?.[1] ?? 0) : cut.end;
    block.#opening = cut.pairs[0]?.text.above ?? "";
    if (node.flow) block.#closing = source.text.slice(cut.end, block.end);
    return block;
  }

  find(key: string): YamlItem | undefined {
    return this.items.findLast((item) => item.key === key && !item.isRemoved);
  }

  add(key: string): YamlItem {
    const text = {
      above: "",
      key: key === "<<" ? key : textToYaml(key, this.source),
      joint: ":",
      value: "",
      comment: "",
    };
    const item = new YamlItem(this, this.isFlow ? { ...text, joint: ": ", value: "{}" } : text, undefined, key);
    this.items.push(item);
    return item;
  }

  render(): string {
    if (!this.isFlow) {
      return this.items.map((item) => item.above + (item.isRemoved ? "" : `${this.indent}${item.render()}\n`)).join("");
    }
    const [first] = liveItems(this);
    const separator = /\n *$/.exec(this.#opening)?.[0] ?? " ";
    const parts = this.items.map((item) => {
      const comments = item.above.includes("#") ? item.above : undefined;
      if (item.isRemoved) return comments ?? "";
      if (item === first)
        return (comments ?? (this.#opening.includes("#") ? separator : this.#opening)) + item.render();
      return `,${item.above || separator}${item.render()}`;
    });
    return first ? `{${parts.join("")}${this.#closing}` : "{}";
  }
}

export class YamlItem implements Item {
  readonly key: string;
  isRemoved = false;
  above: string;
  readonly #parent: YamlBlock;
  #text: PairText;
  /** Absent once the value is no longer the one that was parsed. */
  #parsed: { pair: Pair; valueStart: number } | undefined;
  #child: YamlBlock | undefined;
  /** The child's initial text, if it was made from a value that is not a mapping. */
  #implied: string | undefined;

  constructor(parent: YamlBlock, text: PairText, parsed?: { pair: Pair; valueStart: number }, key?: string) {
    [this.#parent, this.#text, this.#parsed, this.above] = [parent, text, parsed, text.above];
    this.key = key ?? (isScalar(parsed?.pair.key) ? (parsed.pair.key.source ?? "") : "");
  }

  renamed(key: string, isFirst: boolean): YamlItem {
    const staysPlain = key.includes("[") && this.#text.key === this.key;
    const named = { ...this.#text, key: staysPlain ? key : textToYaml(key, this.#parent.source) };
    // Further copies drop the anchor, since Ansible refuses a duplicate one.
    const further = { ...named, above: "", comment: "", joint: named.joint.replace(/ &\S+/, "") };
    return new YamlItem(this.#parent, isFirst ? named : further, this.#parsed, key);
  }

  /** A mapping is updated key by key, so that the rest of it stays as it was written. */
  set(value: unknown, before: unknown): void {
    const isBlock = isObject(value) && Object.keys(value).length > 0;
    if (isBlock && isObject(before) && isMap(this.#parsed?.pair.value) && !this.open().find("<<")) {
      return this.#merge(value, before);
    }
    const { joint, comment } = this.#text;
    const kept = /[ \t]+#.*/.exec(joint)?.[0] ?? comment;
    [this.#parsed, this.#child, this.#implied] = [undefined, undefined, undefined];
    const written = isBlock && !this.#parent.isFlow ? "" : valueToYaml(value, this.#parent.source);
    const colon = /^\s*: +$/.test(joint) ? joint : ": ";
    this.#text = { ...this.#text, joint: written ? colon : ":", value: written, comment: kept };
    if (isBlock && !written) this.#merge(value, {});
  }

  #merge(value: Record<string, unknown>, before: Record<string, unknown>): void {
    const block = this.open();
    for (const item of block.items) item.isRemoved ||= !Object.hasOwn(value, item.key);
    const items = new Map(liveItems(block).map((item) => [item.key, item]));
    for (const [key, child] of Object.entries(value)) {
      if (!isSame(child, own(before, key))) (items.get(key) ?? block.add(key)).set(child, own(before, key));
    }
  }

  open(): YamlBlock {
    const { source, isFlow, indent } = this.#parent;
    const node = this.#parsed?.pair.value;
    const inner = indent + source.step;
    if (isMap(node) && node.items.length > 0) {
      this.#child ??= YamlBlock.read(source, node, (this.#parsed?.valueStart ?? 0) + 1, inner);
    }
    if (this.#child) return this.#child;
    const child = new YamlBlock(source, isFlow, inner);
    if (isAlias(node))
      child.add("<<").#text = { above: "", key: "<<", joint: ": ", value: `*${node.source}`, comment: "" };
    // Ansible takes `hosts: node1` for one member.
    if (isScalar(node) && typeof readPlainScalar(node.source ?? "") === "string") child.add(node.source ?? "");
    [this.#child, this.#implied] = [child, child.render()];
    return child;
  }

  render(): string {
    const { key, joint, value, comment } = this.#text;
    const inner = this.#child?.render();
    if (inner === undefined || inner === this.#implied) return key + joint + value + comment;
    if (this.#child?.isFlow) return key + (joint.includes(":") ? joint.replace(/:$/, ": ") : ": ") + inner + comment;
    const head = this.#implied === undefined ? joint : joint.trimEnd() + comment;
    return `${key}${head}\n${inner}`.slice(0, -1);
  }

  /** Moves the item, with its edits, to the end of another mapping. */
  moveTo(home: YamlBlock): void {
    const from = new RegExp(`^${this.#parent.indent}(?=.)`, "gm");
    const shifted = (text: string): string => (this.#parent.isFlow ? text : text.replace(from, home.indent));
    const above = this.#parent.isFlow ? "" : shifted(this.above);
    const whole = shifted(`\0${this.render()}`).slice(1);
    home.items.push(new YamlItem(home, { above, key: whole, joint: "", value: "", comment: "" }, undefined, this.key));
    [this.isRemoved, this.above] = [true, this.#parent.isFlow ? this.above : ""];
  }
}
