import type { ReactNode } from "react";
import type { AttemptStatus, Play } from "../../client/index.ts";
import type { ResourceId } from "../../model/envelope.ts";
import { lengthOf } from "../../model/time.ts";
import { useLive } from "../data/use-live.ts";
import { Badge } from "../parts/badge.tsx";
import { Meter } from "../parts/meter.tsx";
import { Section } from "../parts/page.tsx";
import { Table } from "../parts/table.tsx";
import { Duration } from "../parts/time.tsx";
import { useSession } from "../session/session.ts";

export function TimeLeft({ id: { namespace, name } }: { id: ResourceId }): ReactNode {
  const { operations } = useSession().client.inNamespace(namespace);
  const { value } = useLive(["estimate", namespace, name], (signal) => operations.estimate(name, { signal }), 5000);
  if (value?.secondsLeft === undefined) return null;
  const runs = value.basedOn.length === 1 ? "1 earlier run" : `${value.basedOn.length} earlier runs`;
  return (
    <p title={value.basedOn.join(", ")}>
      {value.secondsLeft > 0
        ? `About ${lengthOf(value.secondsLeft)} left, by ${runs}.`
        : `It has taken longer than its ${runs}.`}
    </p>
  );
}

/** A play that has begun and not ended shares its attempt's fate. */
function wordOf({ startTime, endTime }: Play, { phase, endTime: attemptEnd }: AttemptStatus): string {
  if (endTime) return "Ended";
  if (!startTime) return attemptEnd ? "Not run" : "Pending";
  return phase === "Succeeded" ? "Ended" : phase;
}

export function Plays(shown: AttemptStatus): ReactNode {
  const { plays = [], phase, endTime } = shown;
  if (plays.length < 2) return null;
  const words = plays.map((play) => wordOf(play, shown));
  const count = (word: string): number => words.filter((each) => each === word).length;
  const meter = (
    <Meter total={plays.length} succeeded={count("Ended")} failed={count("Failed")} running={count("Running")} />
  );
  return (
    <Section title="Plays" actions={meter}>
      <details open={phase !== "Succeeded"}>
        <summary>All {plays.length}</summary>
        <Table
          label="Plays"
          rows={plays}
          columns={[
            { title: "Play", cell: ({ name }) => name },
            { title: "State", cell: (play) => <Badge word={wordOf(play, shown)} /> },
            {
              title: "Took",
              cell: (play) => <Duration startTime={play.startTime} endTime={play.endTime ?? endTime} />,
            },
          ]}
        />
      </details>
    </Section>
  );
}
