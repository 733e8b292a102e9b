import { createHash } from "node:crypto";
import { SEEDED } from "./properties.ts";

/** For a deeper search by hand: FUZZ_SEED=2 FUZZ_TIMES=10. */
export const FUZZ_TIMES = Number(process.env.FUZZ_TIMES ?? 1);

/** Seeded choices. Each name has a sequence of its own, so a new test changes no other's cases. */
export class Dice {
  #state: number;

  constructor(name: string) {
    const seed = `${process.env.FUZZ_SEED ?? SEEDED.seed} ${name}`;
    this.#state = createHash("sha256").update(seed).digest().readUInt32BE() || 1;
  }

  /** From 0, by xorshift. */
  below(limit: number) {
    this.#state ^= this.#state << 13;
    this.#state ^= this.#state >>> 17;
    this.#state ^= this.#state << 5;
    return Math.floor(((this.#state >>> 0) / 2 ** 32) * limit);
  }

  chance(percent: number) {
    return this.below(100) < percent;
  }

  pick<Item>(items: readonly Item[]) {
    return items[this.below(items.length)] as Item;
  }

  /** Between none and `most`. */
  some<Item>(most: number, make: () => Item) {
    return Array.from({ length: this.below(most + 1) }, make);
  }
}
