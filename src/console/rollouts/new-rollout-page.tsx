import { type ReactNode, useState } from "react";
import { randomKey } from "../../client/bytes.ts";
import type { FindingCode, RolloutPlan } from "../../client/index.ts";
import type { Metadata } from "../../model/envelope.ts";
import { hrefTo, navigate } from "../data/route.ts";
import { useAction } from "../data/use-action.ts";
import { distinct } from "../data/use-clusters.ts";
import { dropDrafts, useDraft } from "../data/use-draft.ts";
import { FormFields, pathsIn } from "../forms/form-fields.tsx";
import { FormPage } from "../forms/form-page.tsx";
import { acknowledging, manifestOf } from "../forms/manifest.ts";
import { ManifestForm, useRequest } from "../forms/manifest-form.tsx";
import { BLANK_WORK, looksOfWork, pathsOfWork, specOfRollout, WorkFields } from "../forms/work-fields.tsx";
import { typesFor } from "../session/rights.ts";
import { useSession } from "../session/session.ts";
import { RolloutPlanView } from "./plan-view.tsx";

const DRAFT = "new roll-out";
const WORK_PATHS = [
  ["spec", "operation"],
  ["spec", "change"],
];

interface Planned {
  text: string;
  plan: RolloutPlan;
  /** Keeps a second click after a lost response from starting a second roll-out. */
  idempotencyKey: string;
}

function Editor({ clusters }: { clusters: Metadata[] }): ReactNode {
  const { client, me } = useSession();
  const namespaces = distinct(clusters.map(({ namespace }) => namespace));
  const [id, setId] = useDraft(`${DRAFT} id`, { namespace: namespaces[0] ?? "", name: "" });
  const [work, setWork] = useDraft(DRAFT, BLANK_WORK);
  const [planned, setPlanned] = useState<Planned>();
  const metadata = { namespace: id.namespace, name: id.name.trim() || undefined };
  const request = useRequest(DRAFT, manifestOf({ kind: "Rollout", metadata, spec: specOfRollout(work) }));
  const { text } = request;

  const makePlan = async (): Promise<void> => {
    setPlanned(undefined);
    setPlanned({ text, plan: await client.rollouts.plan(text), idempotencyKey: randomKey() });
  };
  const start = async ({ plan, idempotencyKey }: Planned, codes: FindingCode[]): Promise<void> => {
    if ((await client.rollouts.plan(text)).digest !== plan.digest)
      throw new Error("The clusters or their inputs have changed since this plan was made. Show the plan again.");
    const started = await client.rollouts.create(acknowledging(text, WORK_PATHS, codes), { idempotencyKey });
    navigate(hrefTo("rollouts", started.metadata));
    dropDrafts(DRAFT);
  };
  const own = {
    namespace: { label: "Namespace", path: "metadata.namespace", choices: namespaces },
    name: { label: "Name", path: "metadata.name", placeholder: "Optional" },
  };
  const inNamespace = clusters.filter(({ namespace }) => namespace === id.namespace);
  const looks = looksOfWork(work, { at: "spec", types: typesFor(me, id.namespace), clusters: inNamespace });
  return (
    <>
      <ManifestForm
        request={request}
        paths={[...pathsIn(own), ...pathsOfWork(looks)]}
        verb="Show the plan"
        action={useAction()}
        onSubmit={makePlan}
        fields={(faults) => (
          <>
            <FormFields form={id} looks={own} onChange={setId} faults={faults} />
            <WorkFields form={work} looks={looks} onChange={setWork} faults={faults} />
          </>
        )}
      />
      {planned?.text === text && (
        <RolloutPlanView key={planned.idempotencyKey} plan={planned.plan} onStart={(codes) => start(planned, codes)} />
      )}
    </>
  );
}

export function NewRolloutPage(): ReactNode {
  return <FormPage title="New roll-out" needs="operator" Editor={Editor} />;
}
