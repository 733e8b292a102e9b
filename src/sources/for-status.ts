import { unavailable } from "../model/problem.ts";
import { within } from "../platform/time/within.ts";
import type { OutsideSources } from "./reference.ts";

/** For a status, a quick answer matters more than a complete one. */
const TIMEOUT_SECONDS = 1.5;

/** Caches each answer briefly, so that listing operations asks Kubernetes or Vault only once for each source. */
export function forStatus(outside: OutsideSources, sharedMs: number): OutsideSources {
  const { namespaces, vault } = outside;
  return {
    namespaces,
    read: shared("Kubernetes", outside.read.bind(outside), sharedMs),
    vault: vault && { read: shared("Vault", vault.read.bind(vault), sharedMs) },
  };
}

function shared<Question extends unknown[], Answer>(
  system: string,
  read: (...question: Question) => Promise<Answer>,
  sharedMs: number,
): (...question: Question) => Promise<Answer> {
  const answers = new Map<string, Promise<Answer>>();
  const slow = (): Error => unavailable(`${system}Unavailable`, `${system} is slow.`);
  return (...question) => {
    const key = question.join(" ");
    const known = answers.get(key);
    if (known) return known;
    const answer = within(TIMEOUT_SECONDS, slow, () => read(...question));
    if (sharedMs === 0) return answer;
    const forget = (): void => void setTimeout(() => answers.delete(key), sharedMs).unref();
    answers.set(key, answer);
    answer.then(forget, forget);
    return answer;
  };
}
