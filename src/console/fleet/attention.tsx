import { type ComponentProps, type ReactNode, useState } from "react";
import type { AttentionItem, AttentionReason } from "../../client/index.ts";
import { useAction } from "../data/use-action.ts";
import { Ask } from "../parts/ask.tsx";
import { Badge } from "../parts/badge.tsx";
import { FullLink, Link } from "../parts/link.tsx";
import { Empty, Problem } from "../parts/notice.tsx";
import { Section } from "../parts/page.tsx";
import { Time } from "../parts/time.tsx";
import { useSession } from "../session/session.ts";

const FIRST_ITEMS = 8;

const KINDS: Record<AttentionItem["kind"], [ComponentProps<typeof Link>["to"], string]> = {
  ClusterOperation: ["operations", ""],
  Cluster: ["clusters", ""],
  ClusterChange: ["changes", "The change "],
  Rollout: ["rollouts", "The roll-out "],
  Automation: ["automations", "The automation "],
};

/** These still block work after a dismissal. */
const WAITING: AttentionReason[] = ["Lost", "Halted", "AwaitingApproval", "Restored"];

export function wordOf(reason: AttentionReason): string {
  return reason === "AwaitingApproval"
    ? "Awaits approval"
    : reason.replace(/(?<=.)[A-Z]/, (capital) => ` ${capital.toLowerCase()}`);
}

function Dismiss({ id, namespace, name, reason }: AttentionItem): ReactNode {
  const { attention } = useSession().client.inNamespace(namespace);
  const { run, isBusy, error } = useAction();
  if (WAITING.includes(reason)) {
    return (
      <Ask verb="Dismiss" question={`Dismiss ${name}?`} onConfirm={() => attention.dismiss(id)}>
        <p>It leaves this list for everyone, but it goes on waiting, and so does any work behind it.</p>
      </Ask>
    );
  }
  return (
    <>
      <button
        type="button"
        aria-label={`Dismiss ${name}`}
        disabled={isBusy}
        onClick={() => void run(() => attention.dismiss(id))}
      >
        Dismiss
      </button>
      <Problem error={error} />
    </>
  );
}

function Item(item: AttentionItem): ReactNode {
  const { kind, namespace, name, cluster, reason, severity, message, time } = item;
  const [plural, noun] = KINDS[kind];
  return (
    <li>
      <div>
        <Badge word={wordOf(reason)} tone={severity === "danger" ? "bad" : "warn"} />
      </div>
      <div>
        {noun}
        <FullLink to={plural} namespace={namespace} name={name} />
        {cluster && kind !== "Cluster" && (
          <>
            {" "}
            on <Link to="clusters" namespace={namespace} name={cluster} />
          </>
        )}
        <p className="muted message">{message}</p>
      </div>
      <div className="row end">
        <span className="muted">
          <Time at={time} />
        </span>
        {item.isDismissible && <Dismiss {...item} />}
      </div>
    </li>
  );
}

export function AttentionList({ items }: { items: AttentionItem[] }): ReactNode {
  const [showsAll, setShowsAll] = useState(false);
  return (
    <Section title="Needs a person" aside={<span className="muted">{items.length}</span>}>
      {items.length === 0 && <Empty>Nothing has failed, and nothing waits for anyone.</Empty>}
      <ul className="needs">
        {items.slice(0, showsAll ? undefined : FIRST_ITEMS).map((item) => (
          <Item key={item.id} {...item} />
        ))}
      </ul>
      {!showsAll && items.length > FIRST_ITEMS && (
        <div>
          <button type="button" onClick={() => setShowsAll(true)}>
            Show all {items.length}
          </button>
        </div>
      )}
    </Section>
  );
}
