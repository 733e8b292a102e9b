import { type ReactNode, useState } from "react";
import { randomKey } from "../../client/bytes.ts";
import type { Artifact, ChangePlan, ChangeSpec, Cluster, Fault, FindingCode } from "../../client/index.ts";
import { hrefTo, navigate } from "../data/route.ts";
import { useAction } from "../data/use-action.ts";
import { dropDrafts, useDraft } from "../data/use-draft.ts";
import { useLive } from "../data/use-live.ts";
import { faultsBesides, faultsIn, sentenceOf } from "../forms/faults.ts";
import { FormFields, pathsIn } from "../forms/form-fields.tsx";
import { Notice, Problem } from "../parts/notice.tsx";
import { Section } from "../parts/page.tsx";
import { mayChange, typesFor } from "../session/rights.ts";
import { useSession } from "../session/session.ts";
import { GoAhead } from "../submit/go-ahead.tsx";
import { BLANK_CHANGE, type ChangeForm, looksOfChange, snapshotsAmong, specOf } from "./request.ts";
import { PlannedStages } from "./stages.tsx";
import { PROVISIONAL } from "./state.ts";

const PATHS = [...pathsIn(looksOfChange("spec", ["shell"])), "spec.restoreFrom"];

interface FieldsProps {
  cluster: Cluster;
  form: ChangeForm;
  onChange: (form: ChangeForm) => void;
  faults: Fault[];
}

function Fields({ cluster: { metadata }, form, onChange, faults }: FieldsProps): ReactNode {
  const { client, me } = useSession();
  const { namespace, name, uid } = metadata;
  const { clusters } = client.inNamespace(namespace);
  const loadSnapshots = async (signal: AbortSignal): Promise<Map<string, Artifact>> =>
    snapshotsAmong((await clusters.artifacts(name, { name: ".db", signal })).items);
  const { value: snapshots } = useLive(["snapshots", uid], loadSnapshots, 60_000);
  const { value: versions } = useLive(["versions", uid], (signal) => clusters.versions(name, { signal }), 60_000);
  const reachable = versions?.items.filter(({ isReachable }) => isReachable) ?? [];
  const way = reachable.find(({ version }) => version === form.kubeVersion.trim())?.hops.slice(0, -1);
  const describe = (choice: string): string => {
    const { time = 0, path, operation } = snapshots?.get(choice) ?? {};
    return `${new Date(time).toLocaleString()}: ${path}, from ${operation}`;
  };
  const { kubeVersion, via, ...others } = looksOfChange("spec", typesFor(me, namespace));
  const goal = {
    kubeVersion: kubeVersion && { ...kubeVersion, suggestions: reachable.map(({ version }) => version).toReversed() },
    via: via && { ...via, placeholder: way?.map(({ version }) => version).join(", ") || via.placeholder },
    ...others,
  };
  const restoreFrom = {
    label: "Restore etcd from",
    path: "spec.restoreFrom",
    choices: ["", ...(snapshots?.keys() ?? [])],
    describe,
    placeholder: "No snapshot",
    hint: "What the cluster has stored since the snapshot is lost.",
  };
  const mayRestore =
    mayChange(me, { restoreFrom: { operation: "" } }, namespace) && (snapshots?.size || form.restoreFrom);
  const looks = { ...(!form.restoreFrom && goal), ...(mayRestore && { restoreFrom }) };
  return (
    <div className="form">
      <FormFields form={form} looks={looks} onChange={onChange} faults={faults} />
    </div>
  );
}

const draftKeyOf = (namespace: string, cluster: string): string => `new change of ${namespace}/${cluster}`;

interface Planned {
  spec: ChangeSpec;
  plan: ChangePlan;
  /** Keeps a second click after a lost response from starting a second change. */
  idempotencyKey: string;
}

function Plan({ namespace, spec, plan, idempotencyKey }: Planned & { namespace: string }): ReactNode {
  const { changes } = useSession().client.inNamespace(namespace);
  const isEmpty = plan.stages.length === 0;
  const start = async (acknowledge: FindingCode[]): Promise<void> => {
    if ((await changes.plan({ spec })).digest !== plan.digest)
      throw new Error("The cluster or its definition has changed since this plan was made. Show the plan again.");
    const request = { spec: { ...spec, acknowledge: acknowledge.length > 0 ? acknowledge : undefined } };
    navigate(hrefTo("changes", (await changes.create(request, { idempotencyKey })).metadata));
    dropDrafts(draftKeyOf(namespace, spec.cluster));
  };
  return (
    <Section
      title={`Plan for ${plan.cluster}`}
      aside={plan.kubeVersion && <span className="muted">It ends at {plan.kubeVersion}</span>}
    >
      <GoAhead plan={plan} verb={isEmpty ? "Start anyway" : "Start"} onRun={start}>
        {isEmpty ? <p>The cluster needs no stage: it is as it should be.</p> : <PlannedStages stages={plan.stages} />}
        {plan.isProvisional && <p>{PROVISIONAL}</p>}
        {plan.needsApproval && <p>After its preflight, it waits for another person's approval.</p>}
      </GoAhead>
    </Section>
  );
}

export function NewChange({ cluster }: { cluster: Cluster }): ReactNode {
  const { namespace, name } = cluster.metadata;
  const { changes } = useSession().client.inNamespace(namespace);
  const [form, setForm] = useDraft(draftKeyOf(namespace, name), BLANK_CHANGE);
  const [planned, setPlanned] = useState<Planned>();
  const { run, isBusy, error } = useAction();
  const spec = specOf(name, form);
  const shown = JSON.stringify(planned?.spec) === JSON.stringify(spec) ? planned : undefined;
  const obstacles = shown?.plan.errors ?? [];
  const makePlan = async (): Promise<void> => {
    setPlanned(undefined);
    setPlanned({ spec, plan: await changes.plan({ spec }), idempotencyKey: randomKey() });
  };
  const unplaced = (faults: Fault[]): Fault[] => faultsBesides(faults, PATHS);
  return (
    <>
      <Section title="New change">
        <form
          className="stack"
          onSubmit={(event) => {
            event.preventDefault();
            void run(makePlan);
          }}
        >
          <p className="muted">It takes the cluster from what it is to what its inventory and variables say.</p>
          <Fields cluster={cluster} form={form} onChange={setForm} faults={[...faultsIn(error), ...obstacles]} />
          <Problem error={error} faults={unplaced(faultsIn(error))} />
          {obstacles.length > 0 && (
            <div role="alert">
              <Notice tone="bad">
                <p>No plan can be made.</p>
                {unplaced(obstacles).map((fault) => (
                  <p key={fault.path + fault.message}>{sentenceOf(fault)}</p>
                ))}
              </Notice>
            </div>
          )}
          <div className="row">
            <button type="submit" className="primary" disabled={isBusy}>
              Show the plan
            </button>
          </div>
        </form>
      </Section>
      {shown && obstacles.length === 0 && <Plan key={shown.idempotencyKey} namespace={namespace} {...shown} />}
    </>
  );
}
