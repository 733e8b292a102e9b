import { type ReactNode, useState } from "react";
import { stringify } from "yaml";
import type { Automation, FindingCode } from "../../client/index.ts";
import { hrefOf, navigate } from "../data/route.ts";
import { useAction } from "../data/use-action.ts";
import { useDraft } from "../data/use-draft.ts";
import { useLive } from "../data/use-live.ts";
import { faultsOfManifest } from "../forms/manifest-form.tsx";
import { Ask } from "../parts/ask.tsx";
import { CodeField } from "../parts/code-field.tsx";
import { Problem } from "../parts/notice.tsx";
import { Loaded, Section } from "../parts/page.tsx";
import { hasRole } from "../session/rights.ts";
import { useSession } from "../session/session.ts";
import { Acknowledgements } from "../submit/go-ahead.tsx";
import { acknowledgingInTemplates, holdOf } from "./state.ts";

export function AutomationControls({ automation }: { automation: Automation }): ReactNode {
  const { client, me } = useSession();
  const { namespace, name } = automation.metadata;
  const { automations } = client.inNamespace(namespace);
  const { paused = false } = automation.spec;
  if (!hasRole(me, "admin", namespace)) return null;
  const verb = paused ? "Unpause" : "Pause";
  return (
    <>
      {holdOf(automation) && (
        <Ask
          verb="Resume"
          look="primary"
          question={`Let ${name} fire again?`}
          onConfirm={() => automations.resume(name)}
        >
          <p>It goes on from now, and catches nothing up.{paused && " It stays paused."}</p>
        </Ask>
      )}
      <Ask
        key={verb}
        verb={verb}
        question={`${verb} ${name}?`}
        onConfirm={() => automations.patch(name, { spec: { paused: !paused } })}
      >
        <p>Nothing is caught up for the time that it is paused.</p>
      </Ask>
      <Ask
        verb="Delete"
        look="danger"
        question={`Delete ${name}?`}
        nameToType={name}
        onConfirm={() => automations.delete(name).then(() => navigate(hrefOf("automations")))}
      >
        <p>What it has started goes on.</p>
      </Ask>
    </>
  );
}

export function AutomationEditor({ automation: { metadata } }: { automation: Automation }): ReactNode {
  const { namespace, name, uid, generation } = metadata;
  const { automations } = useSession().client.inNamespace(namespace);
  const load = async (signal?: AbortSignal): Promise<string> => {
    const {
      spec,
      metadata: { labels, annotations },
    } = await automations.get(name, { masks: "tagged", signal });
    return stringify({ metadata: { name, labels, annotations }, spec }, { compat: "yaml-1.1", lineWidth: 0 });
  };
  const live = useLive(["automation's manifest", uid, generation], load, false);
  const [edit, setEdit] = useDraft<{ base: string; text: string } | undefined>(`automation ${uid}`, undefined);
  const [codes, setCodes] = useState<FindingCode[]>([]);
  const { run, isBusy, error } = useAction();
  const save = async (): Promise<void> => {
    if (!edit) return;
    const stored = await load();
    if (stored !== edit.base) {
      setEdit({ ...edit, base: stored });
      throw new Error("Someone has changed it since you began. Save again to overwrite that, or undo your edits.");
    }
    await automations.replace(name, acknowledgingInTemplates(edit.text, codes));
    setEdit(undefined);
  };
  return (
    <Section title="Definition">
      <Loaded live={live}>
        {(stored) => (
          <CodeField
            label="Manifest"
            language="yaml"
            rows={16}
            value={edit?.text ?? stored}
            onChange={(text) => setEdit(text === stored ? undefined : { base: edit?.base ?? stored, text })}
            faults={edit && faultsOfManifest(error)}
          />
        )}
      </Loaded>
      {edit && <Problem error={error} faults={[]} />}
      <Acknowledgements error={error} codes={codes} onChange={setCodes} />
      <div className="row">
        <button type="button" className="primary" disabled={isBusy || !edit} onClick={() => void run(save)}>
          Save
        </button>
        <button type="button" disabled={!edit} onClick={() => setEdit(undefined)}>
          Undo my edits
        </button>
      </div>
    </Section>
  );
}
