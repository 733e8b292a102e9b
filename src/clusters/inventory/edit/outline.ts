/** One named thing in an inventory's text: a host's pattern, a child group or a variable. */
export interface Item {
  readonly key: string;
  /** Its text is left out. The comments above it stay. */
  isRemoved: boolean;
  /** A copy under another key. Only the first of several copies takes the comments. */
  renamed(key: string, isFirst: boolean): Item;
  set(value: unknown, before: unknown): void;
  /** A host's variables. */
  open(): Block;
}

/** Items that stand together, and may be reordered. An item takes the comments above it along. */
export interface Block {
  items: Item[];
  add(key: string): Item;
}

export type Section = "hosts" | "children" | "vars";

/** An inventory's text, cut into parts that can be edited. What is not edited comes out as it went in. */
export interface Outline {
  /** Every host section, in the order in which Ansible reads them. */
  hostBlocks(): Block[];
  /** A text may describe a group in several places. */
  blocks(group: string, section: Section): Block[];
  /** The last of them, or a new one. */
  ensure(group: string, section: Section): Block;
  addGroup(name: string): void;
  /** Its children stay, as groups of their own. */
  removeGroup(name: string): void;
  /** Takes a child out of its parent, and keeps what the text says of the child there. */
  unlink(child: Item): void;
  render(): string;
}

export function liveItems({ items }: Block): Item[] {
  return items.filter((item) => !item.isRemoved);
}

/** Where a new member goes, so that it comes last. */
export function lastInUse(blocks: Block[]): Block | undefined {
  return blocks.findLast(({ items }) => items.length > 0) ?? blocks.at(-1);
}
