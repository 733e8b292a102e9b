import { BaseSequencer, type TestSpecification } from "vitest/node";

const LONGEST =
  /\/(?:contract|chaos|console|conformance|story|docs)\/|\/(?:install|backup|outages|two-hundred|over-ssh|package|parsers|objects|heartbeats|long-lane|data-loss|observed|opening|bastion|playbook|guide)\.test/;

/** Vitest guesses a file's time from its size, and would end the run waiting for a few small, long files. */
export class LongestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    const all = await super.sort(files);
    const disruptive = all.filter(({ moduleId }) => moduleId.includes(".disruptive."));
    const sorted = all.filter((file) => !disruptive.includes(file));
    const long = sorted.filter(({ moduleId }) => LONGEST.test(moduleId));
    const short = sorted.filter((file) => !long.includes(file));
    // Short files come between the long ones, which would overload a small machine together.
    return [...disruptive, ...long.flatMap((file) => [file, ...short.splice(0, 4)]), ...short];
  }
}
