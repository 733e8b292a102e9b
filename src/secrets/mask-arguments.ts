import { canonicalJson } from "../resources/json.ts";
import { locateWords, quoteWord, splitWords } from "../resources/shell-words.ts";
import { dataMasking, type Masking, NO_STORED_VALUE } from "./masks.ts";
import { replaceSpans } from "./restore-text.ts";
import { MASK, namesSecret } from "./secret-names.ts";

type Arguments = string | string[];

/** Splits a word into what may be shown and a secret: all of it after `--token`, or the rest of `--token=`. */
function wholeSecretOf(words: string[], index: number): [shown: string, secret: string] | undefined {
  const [word = "", previous = ""] = [words[index], words[index - 1]];
  if (/^--[\w-]+$/.test(previous) && namesSecret(previous) && !word.startsWith("-")) return ["", word];
  const [, key = "", value = ""] = /^([\w.-]+)=(.+)$/s.exec(word) ?? [];
  const isAlone = !/\s[\w.-]+=|^["']|^(?:true|false)$/.test(value);
  return namesSecret(key) && isAlone ? [`${key}=`, value] : undefined;
}

function maskWords(words: string[]): string[] {
  return words.map((word, index) => {
    const whole = wholeSecretOf(words, index);
    return whole ? whole[0] + MASK : dataMasking.mask(word);
  });
}

/** Masks word by word, since a shell's quoting can hide a key from a search of the whole text. */
function mask(given: Arguments): Arguments {
  if (Array.isArray(given)) return maskWords(given);
  const words = locateWords(given);
  const masked = maskWords(words.map((word) => word.text));
  const changed = words.map((word, index) => ({ ...word, shown: masked[index] ?? "" }));
  return replaceSpans(given, changed, ({ start, end, text, shown }) => {
    const source = given.slice(start, end);
    if (shown === text) return source;
    return source === text && /^[\w.=*-]+$/.test(shown) ? shown : quoteWord(shown);
  });
}

export const argumentsMasking: Masking<Arguments> = {
  mask,
  secrets(given) {
    const words = splitWords(given);
    return words.flatMap((word, index) => wholeSecretOf(words, index)?.[1] ?? dataMasking.secrets(word));
  },
  // Arguments belong to a spec that never changes, so only the very same ones can be written back.
  unmask(given, stored, path, faults) {
    if (stored !== undefined && canonicalJson(mask(stored)) === canonicalJson(given)) return stored;
    if (argumentsMasking.secrets(given).includes(MASK)) faults.push({ path, message: `a value ${NO_STORED_VALUE}` });
    return given;
  },
};
