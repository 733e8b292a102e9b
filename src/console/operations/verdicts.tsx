// The controls that an operation, a change and a roll-out share.
import { type ReactNode, useState } from "react";
import type { Client, Word } from "../../client/index.ts";
import { Ask } from "../parts/ask.tsx";
import { Check, Field } from "../parts/field.tsx";
import { Time } from "../parts/time.tsx";

interface Subject {
  collection: Client["operations" | "changes" | "rollouts"];
  name: string;
}

interface VerdictProps extends Subject {
  digest: string;
  mayApprove: boolean;
  nameToType?: string;
}

/** A new digest closes the dialog, so an approval covers only what was shown. */
export function VerdictButtons({ collection, name, digest, mayApprove, nameToType }: VerdictProps): ReactNode {
  const [comment, setComment] = useState("");
  const field = <Field label="Comment" value={comment} onChange={setComment} />;
  const request = { digest, comment: comment || undefined };
  return (
    <>
      {mayApprove && (
        <Ask
          key={digest}
          verb="Approve"
          look="primary"
          question={`Approve ${name}?`}
          nameToType={nameToType}
          onConfirm={() => collection.approve(name, request)}
        >
          <p>
            It holds for the digest <code>{digest.slice(0, 12)}</code> alone.
          </p>
          {field}
        </Ask>
      )}
      <Ask verb="Reject" question={`Reject ${name}?`} onConfirm={() => collection.reject(name, request)}>
        {field}
      </Ask>
    </>
  );
}

export function OverrideButton({ collection, name }: Subject): ReactNode {
  const [comment, setComment] = useState("");
  return (
    <Ask
      verb="Start now"
      question="Override the maintenance window?"
      onConfirm={() => collection.overrideWindow(name, { comment })}
    >
      <Field
        label="Why it cannot wait"
        hint="This goes on the record."
        required
        value={comment}
        onChange={setComment}
      />
    </Ask>
  );
}

/** For what submits operations. */
export function CancelButton({
  collection,
  name,
}: {
  collection: Client["changes" | "rollouts"];
  name: string;
}): ReactNode {
  const [stopRunning, setStopRunning] = useState(false);
  return (
    <Ask
      verb="Cancel"
      look="danger"
      question={`Cancel ${name}?`}
      onConfirm={() => collection.cancel(name, { stopRunning })}
    >
      <p>It starts nothing more, and cannot be resumed.</p>
      <Check label="Also stop the operations that have begun" checked={stopRunning} onChange={setStopRunning} />
    </Ask>
  );
}

export function Signoff({ by, time, comment }: Word): ReactNode {
  return (
    <>
      by {by.user}, <Time at={time} />
      {comment && `: ${comment}`}
    </>
  );
}
