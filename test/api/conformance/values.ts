import type { Dice } from "../../support/dice.ts";
import { faultsAgainst, resolved } from "./document.ts";
import { AWKWARD, KEYS, likelyFor, ORDINARY } from "./words.ts";

const NUMBERS = [0, 1, 2, 30, -1, 0.5, 2 ** 31, 2 ** 53 - 1, 1e300];

const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

/** Makes values from the document's schemas, and changes good ones. */
export class Values {
  constructor(private readonly dice: Dice) {}

  anything(depth = 0) {
    const { dice } = this;
    const scalars = [
      () => dice.pick(AWKWARD),
      () => dice.pick(ORDINARY),
      () => dice.pick([...NUMBERS, null, true, false]),
    ];
    const list = () => dice.some(2, () => this.anything(depth + 1));
    const mapping = () => Object.fromEntries(dice.some(2, () => [this.#key(), this.anything(depth + 1)]));
    return dice.pick(depth < 3 ? [...scalars, list, mapping] : scalars)();
  }

  /** One that the schema allows. */
  valid(given, field = "") {
    const { dice } = this;
    const schema = resolved(given);
    if (schema.anyOf) return this.valid(dice.pick(schema.anyOf), field);
    if (schema.enum) return dice.pick(schema.enum);
    switch (dice.pick([schema.type].flat())) {
      case "string":
        return this.#fitting(schema, dice.chance(25) ? AWKWARD : likelyFor(field), [...ORDINARY, ...AWKWARD]);
      case "integer":
      case "number":
        return this.#fitting(schema, [...NUMBERS, schema.minimum ?? 1, schema.maximum ?? 1], []);
      case "boolean":
        return dice.chance(50);
      case "array":
        return Array.from({ length: (schema.minItems ?? 0) + dice.below(2) }, () => this.valid(schema.items, field));
      case "object":
        return this.#object(schema);
      default:
        return this.anything();
    }
  }

  /** One that is just outside the schema, or far from it. */
  wrong(given) {
    const { maxLength, maxItems, minimum, maximum, items } = resolved(given);
    const past = [
      maxLength !== undefined && (() => "a".repeat(maxLength + 1)),
      maxItems !== undefined && (() => Array(maxItems + 1).fill(this.valid(items))),
      minimum !== undefined && (() => minimum - 1),
      maximum !== undefined && (() => maximum + 1),
    ];
    return this.dice.pick([...past.filter(Boolean), () => null, () => this.anything(), () => this.anything()])();
  }

  /** The value with one place in it made anew, so that the rest still takes it deep into the service. */
  changed(given, value, make: "valid" | "wrong", field = "") {
    const { dice } = this;
    let schema = resolved(given);
    if (schema.anyOf) {
      schema = resolved(schema.anyOf.find((choice) => faultsAgainst(choice, value).length === 0) ?? {});
    }
    if (Array.isArray(value) && value.length > 0 && dice.chance(85)) {
      const at = dice.below(value.length);
      return value.with(at, this.changed(schema.items ?? {}, value[at], make, field));
    }
    if (isObject(value) && dice.chance(95)) return this.#changedObject(schema, value, make);
    return make === "valid" ? this.valid(schema, field) : this.wrong(schema);
  }

  #changedObject({ properties = {}, additionalProperties }, value, make) {
    const { dice } = this;
    const present = Object.keys(value);
    const nested = present.filter((key) => typeof value[key] === "object");
    const declared = Object.keys(properties);
    const choices = dice.pick([nested, nested, nested, present, declared, declared].filter((keys) => keys.length > 0));
    const key = choices && dice.chance(90) ? dice.pick(choices) : this.#key();
    if (make === "wrong" && dice.chance(10)) return { ...value, [key]: undefined };
    const schema = declared.includes(key) ? properties[key] : additionalProperties || {};
    const old = present.includes(key) ? value[key] : this.valid(schema, key);
    return { ...value, [key]: this.changed(schema, old, make, key) };
  }

  #object({ properties = {}, required = [], additionalProperties }) {
    const declared = Object.keys(properties);
    const chosen = declared.filter((key) => required.includes(key) || this.dice.below(declared.length + 1) < 2);
    const free = additionalProperties ? this.dice.some(2, () => this.#key()) : [];
    return Object.fromEntries([
      ...free.map((key) => [key, this.valid(additionalProperties, key)]),
      ...chosen.map((key) => [key, this.valid(properties[key], key)]),
    ]);
  }

  #key() {
    return this.dice.pick(this.dice.chance(25) ? AWKWARD : KEYS);
  }

  #fitting(schema, preferred, others) {
    const fit = (candidates) => candidates.filter((value) => faultsAgainst(schema, value).length === 0);
    const first = fit(preferred);
    const found = first.length > 0 ? first : fit(others);
    if (found.length === 0) throw new Error(`Nothing fits ${JSON.stringify(schema)}. Mend it, or add to words.ts.`);
    return this.dice.pick(found);
  }
}
