import { type ReactNode, useState } from "react";
import { randomKey } from "../../client/bytes.ts";
import type { DryRun, FindingCode } from "../../client/index.ts";
import type { Metadata } from "../../model/envelope.ts";
import { referenceText } from "../../model/reference-text.ts";
import { hrefTo, navigate, useUrlQuery } from "../data/route.ts";
import { useAction } from "../data/use-action.ts";
import { dropDrafts, useDraft } from "../data/use-draft.ts";
import { NAME_TAKEN, refusalAt } from "../forms/faults.ts";
import { FormFields, pathsIn } from "../forms/form-fields.tsx";
import { FormPage } from "../forms/form-page.tsx";
import { manifestOf } from "../forms/manifest.ts";
import { ManifestForm, useRequest } from "../forms/manifest-form.tsx";
import { typesFor } from "../session/rights.ts";
import { useSession } from "../session/session.ts";
import { PlanView } from "./plan-view.tsx";
import { edited, looksOfOperation, operationIn, specOfOperation } from "./request.ts";

interface Planned {
  text: string;
  plan: DryRun;
  /** Keeps a second click after a lost response from running the operation twice. */
  idempotencyKey: string;
}

const NAME = {
  name: {
    label: "Name",
    path: "metadata.name",
    placeholder: "Optional",
    hint: "A new name always runs, even if nothing has changed.",
  },
};

function Editor({ clusters }: { clusters: Metadata[] }): ReactNode {
  const { client, me } = useSession();
  const { operations } = client;
  const query = useUrlQuery();
  const draftKey = `new operation ${query}`;
  const [place, setPlace] = useDraft(`${draftKey} place`, {
    cluster: query.get("cluster") ?? "",
    name: query.get("name") ?? "",
  });
  const [form, setForm] = useDraft(draftKey, operationIn(query));
  const [planned, setPlanned] = useState<Planned>();
  const [namespace, cluster = ""] = place.cluster.split("/");
  const metadata = { namespace: namespace || undefined, name: place.name.trim() || undefined };
  const request = useRequest(
    draftKey,
    manifestOf({ kind: "ClusterOperation", metadata, spec: { cluster, ...specOfOperation(form) } }),
  );
  const { text } = request;

  const planNow = async (): Promise<DryRun> => {
    const plan = await operations.plan(text);
    if (plan.isNameTaken) throw refusalAt("metadata.name", NAME_TAKEN);
    return plan;
  };
  const makePlan = async (): Promise<void> => {
    setPlanned(undefined);
    setPlanned({ text, plan: await planNow(), idempotencyKey: randomKey() });
  };
  const submit = async ({ plan, idempotencyKey }: Planned, acknowledge: FindingCode[]): Promise<void> => {
    if ((await planNow()).digest !== plan.digest)
      throw new Error("The cluster or its inputs have changed since this plan was made. Show the plan again.");
    const options = {
      idempotencyKey,
      force: plan.outcome === "unchanged",
      acknowledge: acknowledge.length > 0 ? acknowledge : undefined,
    };
    const { operation } = await operations.submit(text, options);
    navigate(hrefTo("operations", operation.metadata));
    dropDrafts(draftKey);
  };
  const where = {
    cluster: {
      label: "Cluster",
      path: "spec.cluster",
      placeholder: "Choose one",
      choices: ["", ...clusters.map(referenceText)],
    },
  };
  const looks = looksOfOperation(form, "spec", typesFor(me, namespace));
  return (
    <>
      <ManifestForm
        request={request}
        paths={pathsIn(where, looks, NAME)}
        verb="Show the plan"
        action={useAction()}
        onSubmit={makePlan}
        fields={(faults) => (
          <>
            <FormFields form={place} looks={where} onChange={setPlace} faults={faults} />
            <FormFields form={form} looks={looks} onChange={(after) => setForm(edited(form, after))} faults={faults} />
            <FormFields form={place} looks={NAME} onChange={setPlace} faults={faults} />
          </>
        )}
      />
      {planned?.text === text && (
        <PlanView
          key={planned.idempotencyKey}
          plan={planned.plan}
          onRun={(acknowledge) => submit(planned, acknowledge)}
        />
      )}
    </>
  );
}

export function NewOperationPage(): ReactNode {
  return <FormPage title="New operation" needs="operator" Editor={Editor} />;
}
