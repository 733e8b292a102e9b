import { type ReactNode, useEffect, useId, useRef, useState } from "react";
import { useAction } from "../data/use-action.ts";
import type { Advice } from "../forms/faults.ts";
import { Field } from "./field.tsx";
import { Problem } from "./notice.tsx";

interface AskProps {
  /** The label of the opening button and of the confirming button. */
  verb: string;
  question: string;
  look?: "primary" | "danger";
  /** A name that the user must type to confirm. */
  nameToType?: string;
  onConfirm: () => Promise<unknown>;
  /** For a remedy that this dialog has no control for. */
  advice?: Advice;
  children?: ReactNode;
}

/** A button that asks before it acts, and shows a refusal in the same place. */
export function Ask(props: AskProps): ReactNode {
  const [isOpen, setIsOpen] = useState(false);
  return (
    <>
      <button type="button" className={props.look} onClick={() => setIsOpen(true)}>
        {props.verb}…
      </button>
      {isOpen && <Question {...props} onClose={() => setIsOpen(false)} />}
    </>
  );
}

function Question({
  verb,
  question,
  look = "primary",
  nameToType,
  onConfirm,
  advice,
  onClose,
  children,
}: AskProps & { onClose: () => void }): ReactNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const [typed, setTyped] = useState("");
  const { run, isBusy, error } = useAction();
  const id = useId();
  useEffect(() => dialog.current?.showModal(), []);
  const close = (): void => dialog.current?.close();
  return (
    <dialog ref={dialog} onClose={onClose} aria-labelledby={id}>
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          void run(onConfirm).then((isDone) => isDone && close());
        }}
      >
        <h2 id={id}>{question}</h2>
        {children}
        {nameToType && <NameCheck name={nameToType} typed={typed} onChange={setTyped} />}
        <Problem error={error} advice={advice} />
        <div className="row end">
          <button type="button" onClick={close}>
            Back
          </button>
          <button
            type="submit"
            className={nameToType ? "danger" : look}
            disabled={isBusy || (nameToType !== undefined && typed !== nameToType)}
          >
            {verb}
          </button>
        </div>
      </form>
    </dialog>
  );
}

export function NameCheck({
  name,
  typed,
  onChange,
}: {
  name: string;
  typed: string;
  onChange: (typed: string) => void;
}): ReactNode {
  return <Field label={`This cannot be undone. Type ${name} to go on`} value={typed} onChange={onChange} />;
}
