import type { SourceContext, StepVersions } from "../../actions/action-type.ts";
import { ACTION_TYPES } from "../../actions/registry.ts";
import type { Hook } from "../record/spec.ts";

/** One version for each sort of input that the steps' own types follow. */
export async function stepVersionsOf(actions: Hook[], context: SourceContext): Promise<StepVersions> {
  const each = await Promise.all(
    actions.flatMap((action) => ACTION_TYPES[action.actionType].versionsOf?.(action, context) ?? []),
  );
  const joined = (name: keyof StepVersions): string | undefined => {
    const versions = each.flatMap((step) => step[name] ?? []);
    return versions.length > 0 ? context.store.hash(versions.join()) : undefined;
  };
  return { kubeconfig: joined("kubeconfig"), chart: joined("chart"), values: joined("values") };
}
