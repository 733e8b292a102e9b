import type { Automation, Firing } from "../../client/index.ts";

function conditionOf({ status }: Automation, type: string): Automation["status"]["conditions"][number] | undefined {
  return status.conditions.find((condition) => condition.type === type);
}

export function automationCells(automation: Automation): Record<string, string> {
  const { nextFiring, recentFirings } = automation.status;
  const [ready, degraded] = [conditionOf(automation, "Ready"), conditionOf(automation, "Degraded")];
  return {
    READY: (ready?.status === "True" ? ready.status : ready?.reason) ?? "-",
    DEGRADED: degraded?.status === "True" ? degraded.reason : "-",
    NEXT: nextFiring?.replace(".000Z", "Z") ?? "-",
    LATEST: recentFirings[0]?.outcome ?? "-",
  };
}

export function sourceRows({ status }: Automation): string[][] {
  return status.eventSources.map(({ name, path, nextFiring }) => {
    const illegal = status.illegalEventSources.find((source) => source.name === name);
    return [name, path ?? nextFiring ?? "-", illegal ? `${illegal.reason}: ${illegal.message}` : "-"];
  });
}

export function firingRow({
  time,
  eventSource,
  template,
  outcome,
  operation,
  rollout,
  change,
  result,
  message = result?.message ?? "",
}: Firing): string[] {
  const work = operation ?? (rollout && `rollout/${rollout}`) ?? (change && `change/${change}`) ?? "-";
  return [time, eventSource, template, result ? `${outcome}, ${result.phase}` : outcome, work, message];
}
