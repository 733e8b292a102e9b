import type { ActionContext, ActionInput, PlannedAction } from "../../engine/steps/action-type.ts";
import { toScript } from "../../engine/steps/command.ts";
import { Problem, unavailable } from "../../model/problem.ts";
import { sha256Of } from "../../model/sha256.ts";
import type { LaunchFile } from "../../runners/runner.ts";
import { fetchRequirements } from "../../sources/galaxy/install.ts";
import { Unmet } from "../../sources/galaxy/schema.ts";

interface PlannedRequirements
  extends Pick<PlannedAction, "files" | "faults" | "warnings" | "identity" | "pinned" | "requirements"> {
  /** Bash that unpacks them and tells Ansible where they are. It needs run.sh. */
  script?: string;
}

const NONE = { files: [], faults: [], warnings: [] };
const ADVICE = "If the image has what the playbook needs, set git.requirements to false.";

/** Plans the roles and collections of a playbook from Git. Each is a file, so Redis holds it once for all operations. */
export async function planRequirements(
  { spec: { git }, checkout }: ActionInput,
  context: ActionContext,
): Promise<PlannedRequirements> {
  if (!git || !checkout || !(git.requirements ?? !context.settings.skipRequirements)) return NONE;
  try {
    const fetched = await fetchRequirements(context, { ...checkout, git, owner: context.cluster });
    if (!fetched || fetched.items.length === 0) return NONE;
    const { items, pins, warnings } = fetched;
    const digest = sha256Of(String(items.map((item) => item.digest).toSorted()));
    const files = items.map(
      ({ digest: own, archive }): LaunchFile => ({
        folder: "installer",
        name: `.requirement-${own.slice(0, 24)}.tar.gz`,
        text: archive,
        isBase64: true,
        isRequirement: true,
      }),
    );
    return {
      script: `use_requirements ${toScript([{ folder: "installer", name: `.requirements-${digest.slice(0, 24)}` }, ...files])}`,
      files,
      faults: [],
      warnings: warnings.slice(0, 3),
      identity: { requirements: digest },
      pinned: { git: { ...git, pins } },
      requirements: items.map(({ type, name, version, commit }) => ({ type, name, version, commit })),
    };
  } catch (error) {
    if (error instanceof Problem && error.status === 503) throw unavailable(error.code, `${error.message} ${ADVICE}`);
    if (!(error instanceof Unmet)) throw error;
    return { ...NONE, faults: [{ field: "git.requirements", message: `${error.message} ${ADVICE}` }] };
  }
}
