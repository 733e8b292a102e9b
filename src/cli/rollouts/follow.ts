import { clearScreenDown, moveCursor } from "node:readline";
import type { Rollout } from "../../client/index.ts";
import type { ResourceId } from "../../model/envelope.ts";
import type { Context } from "../context.ts";
import { describePhase } from "../output/fields.ts";
import { printable } from "../output/terminal.ts";
import { timeoutSignal, type WaitFlags } from "../waiting.ts";
import { boardOf, describeCluster, describeCounts, failureLines } from "./display.ts";

type Show = (rollout: Rollout) => void;

/** The board is cut to the window, since the cursor cannot go back over lines that have wrapped or scrolled away. */
function redrawing(terminal: NodeJS.WriteStream): Show {
  let drawn = 0;
  return (rollout) => {
    const [columns, rows] = [terminal.columns || 80, terminal.rows || 24];
    const lines = boardOf(rollout)
      .slice(0, rows - 1)
      .map((line) => printable(line).replace(/[\n\t]/g, " "));
    moveCursor(terminal, 0, -drawn);
    clearScreenDown(terminal);
    terminal.write(lines.map((line) => `${line.slice(0, columns - 1)}\n`).join(""));
    drawn = lines.length;
  };
}

/** For a pipe or a CI log: prints one line for each change. */
function narrating({ say, suggest }: Context): Show {
  const said = new Map<string, string>();
  const sayIfNew = (topic: string, line: string): void => {
    if (said.get(topic) !== line) say(line);
    said.set(topic, line);
  };
  return (rollout) => {
    const { phase, clusters, wave, waves } = rollout.status;
    for (const cluster of clusters) {
      if (cluster.phase !== "Pending" && cluster.phase !== "Cancelled")
        sayIfNew(cluster.name, `  ${describeCluster(cluster)}`);
    }
    const { name, namespace } = rollout.metadata;
    const headline = `${name}: wave ${Math.min(wave, waves.length)} of ${waves.length}, ${describePhase(rollout.status)}`;
    if (phase === "Running") sayIfNew("", headline);
    if (phase === "Paused")
      sayIfNew("", `${headline}\n  It waits for: ${suggest(["rollout", "resume", name], namespace)}`);
  };
}

/** Shows a roll-out until it ends or halts. */
export async function followRollout(context: Context, id: ResourceId, { timeout }: WaitFlags): Promise<Rollout> {
  const { narration, say, suggest } = context;
  const signal = timeoutSignal(timeout);
  const onChange = narration.isTTY ? redrawing(narration) : narrating(context);
  const rollout = await context.client
    .inNamespace(id.namespace)
    .rollouts.wait(id.name, { onChange, signal })
    .catch((error: unknown) => {
      if (!signal?.aborted) throw error;
      throw new Error(
        `Timed out waiting for ${id.name}. To wait on: ${suggest(["rollout", "status", id.name], id.namespace)}`,
      );
    });
  if (!narration.isTTY) say(`${id.name}: ${describePhase(rollout.status)}\n  ${describeCounts(rollout.status.counts)}`);
  for (const line of failureLines(rollout)) say(line);
  if (rollout.status.phase === "Halted")
    say(`Once it is fixed: ${suggest(["rollout", "retry", id.name], id.namespace)}`);
  return rollout;
}
