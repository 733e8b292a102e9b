import { type ReactNode, useState } from "react";
import { randomKey } from "../../client/bytes.ts";
import type { ChangePlan, ChangeSpec, Cluster, Fault, FindingCode } from "../../client/index.ts";
import { isWithin } from "../../model/json.ts";
import { describeFault } from "../../model/problem.ts";
import { hrefTo } from "../data/route.ts";
import { useAction } from "../data/use-action.ts";
import { useLive } from "../data/use-live.ts";
import { Check, Field } from "../parts/field.tsx";
import { faultsIn, Notice, Problem } from "../parts/notice.tsx";
import { Section } from "../parts/page.tsx";
import { mayChange } from "../session/rights.ts";
import { useSession } from "../session/session.ts";
import { GoAhead } from "../submit/go-ahead.tsx";
import { BLANK_CHANGE, type ChangeForm, snapshotsAmong, specOf } from "./request.ts";
import { PlannedStages } from "./stages.tsx";
import { PROVISIONAL } from "./state.ts";

const LABELS = {
  kubeVersion: "Version",
  via: "Via",
  batchSize: "Workers at once",
  restoreFrom: "Restore etcd from",
};

type TextField = keyof typeof LABELS;

function fieldFor({ path }: Fault): TextField | undefined {
  return (Object.keys(LABELS) as TextField[]).find((field) => isWithin(path, `spec.${field}`));
}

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
  const { value: snapshots } = useLive(uid, {
    load: async (signal) => snapshotsAmong((await clusters.artifacts(name, { name: ".db", signal })).items),
    everyMs: 60_000,
  });
  const { value: versions } = useLive(uid, { load: (signal) => clusters.versions(name, { signal }), everyMs: 60_000 });
  const reachable = versions?.items.filter(({ isReachable }) => isReachable) ?? [];
  const way = reachable.find(({ version }) => version === form.kubeVersion.trim())?.hops.slice(0, -1);
  const propsOf = (field: TextField): Parameters<typeof Field>[0] => ({
    label: LABELS[field],
    value: form[field],
    onChange: (value) => onChange({ ...form, [field]: value }),
    errors: faults.flatMap((fault) => (fieldFor(fault) === field ? `${LABELS[field]}: ${fault.message}` : [])),
  });
  const mayRestore = mayChange(me, { restoreFrom: { operation: "" } }, namespace);
  const describe = (choice: string): string => {
    const { time = 0, path, operation } = snapshots?.get(choice) ?? {};
    return `${new Date(time).toLocaleString()}: ${path}, from ${operation}`;
  };
  return (
    <div className="form">
      {!form.restoreFrom && (
        <>
          <Field
            {...propsOf("kubeVersion")}
            placeholder="The definition's"
            suggestions={reachable.map(({ version }) => version).toReversed()}
            hint="1.34 means the newest 1.34 on offer."
          />
          <Field
            {...propsOf("via")}
            placeholder={way?.map(({ version }) => version).join(", ") || "The newest of each minor version"}
            hint="The versions to pass through."
          />
          <Field {...propsOf("batchSize")} placeholder="1" hint="A count, 10%, or by group: gpu=1, all=10%." />
        </>
      )}
      {mayRestore && snapshots && (snapshots.size > 0 || form.restoreFrom) && (
        <Field
          {...propsOf("restoreFrom")}
          choices={["", ...snapshots.keys()]}
          describe={describe}
          placeholder="No snapshot"
          hint="What the cluster has stored since the snapshot is lost."
        />
      )}
      {!form.restoreFrom && (
        <Check
          label="Renew the certificates"
          checked={form.renewCertificates}
          onChange={(renewCertificates) => onChange({ ...form, renewCertificates })}
        />
      )}
    </div>
  );
}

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
    location.hash = hrefTo("changes", (await changes.create(request, { idempotencyKey })).metadata);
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
  const [form, setForm] = useState(BLANK_CHANGE);
  const [planned, setPlanned] = useState<Planned>();
  const { run, isBusy, error } = useAction();
  const spec = specOf(name, form);
  const shown = JSON.stringify(planned?.spec) === JSON.stringify(spec) ? planned : undefined;
  const obstacles = shown?.plan.errors ?? [];
  const makePlan = async (): Promise<void> => {
    setPlanned(undefined);
    setPlanned({ spec, plan: await changes.plan({ spec }), idempotencyKey: randomKey() });
  };
  const unplaced = (faults: Fault[]): Fault[] => faults.filter((fault) => !fieldFor(fault));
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
                  <p key={fault.path + fault.message}>{describeFault(fault)}</p>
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
