import type { ReactNode } from "react";
import type { Fault } from "../../client/index.ts";
import type { Action } from "../data/use-action.ts";
import { useDraft } from "../data/use-draft.ts";
import { Ask } from "../parts/ask.tsx";
import { CodeField, type LineFault } from "../parts/code-field.tsx";
import { Problem } from "../parts/notice.tsx";
import { faultsBesides, faultsIn, worded } from "./faults.ts";
import { type Manifest, placed } from "./manifest.ts";

export interface Request {
  /** What is sent: the form as YAML, or what it was edited into. */
  text: string;
  ofForm: Manifest;
  isYaml: boolean;
  setYaml: (text: string | undefined) => void;
}

export function useRequest(draftKey: string, ofForm: Manifest): Request {
  const [yaml, setYaml] = useDraft<string | undefined>(`${draftKey} as YAML`, undefined);
  return { text: yaml ?? ofForm.text, ofForm, isYaml: yaml !== undefined, setYaml };
}

/** For an editor that shows a whole manifest, and with it the API's names of fields. */
export function faultsOfManifest(error: unknown): LineFault[] {
  return faultsIn(error).map((fault) => ({
    line: fault.line,
    message: [fault.path, fault.remedy === "Acknowledge" ? worded(fault) : fault.message].filter(Boolean).join(": "),
  }));
}

interface ManifestFormProps {
  request: Request;
  /** Those that the fields show faults for. */
  paths: string[];
  fields: (faults: Fault[]) => ReactNode;
  verb: string;
  action: Action;
  onSubmit: () => Promise<unknown>;
  /** Stands above the buttons. */
  children?: ReactNode;
}

/** A form that can turn into its YAML, for all that it has no field for. */
export function ManifestForm({
  request,
  paths,
  fields,
  verb,
  action,
  onSubmit,
  children,
}: ManifestFormProps): ReactNode {
  const { text, ofForm, isYaml, setYaml } = request;
  const { run, isBusy, error } = action;
  const faults = placed(faultsIn(error), ofForm);
  return (
    <div className="card stack">
      <form
        className="stack"
        id="manifest-form"
        onSubmit={(event) => {
          event.preventDefault();
          void run(onSubmit);
        }}
      >
        {isYaml ? (
          <CodeField
            label="Manifest"
            language="yaml"
            rows={16}
            value={text}
            onChange={setYaml}
            faults={faultsOfManifest(error)}
            hint="Hooks, retries, Git sources and every other field of the API go here."
          />
        ) : (
          <div className="form">{fields(faults)}</div>
        )}
        <Problem error={error} faults={isYaml ? [] : faultsBesides(faults, paths)} />
        {children}
      </form>
      <div className="row">
        <button type="submit" form="manifest-form" className="primary" disabled={isBusy}>
          {verb}
        </button>
        {isYaml && text !== ofForm.text ? (
          <Ask verb="Use the form" question="Drop your edits of the YAML?" onConfirm={async () => setYaml(undefined)} />
        ) : (
          <button type="button" onClick={() => setYaml(isYaml ? undefined : text)}>
            {isYaml ? "Use the form" : "Edit as YAML"}
          </button>
        )}
      </div>
    </div>
  );
}
