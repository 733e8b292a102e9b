import { type ReactNode, useState } from "react";
import { stringify } from "yaml";
import type { FindingCode } from "../../client/index.ts";
import type { Metadata } from "../../model/envelope.ts";
import { hrefTo, navigate } from "../data/route.ts";
import { useAction } from "../data/use-action.ts";
import { distinct } from "../data/use-clusters.ts";
import { dropDrafts, useDraft } from "../data/use-draft.ts";
import { NAME_TAKEN, refusalAt, rethrowWithFaults } from "../forms/faults.ts";
import { FormFields, type Looks, pathsIn } from "../forms/form-fields.tsx";
import { FormPage } from "../forms/form-page.tsx";
import { manifestOf } from "../forms/manifest.ts";
import { ManifestForm, useRequest } from "../forms/manifest-form.tsx";
import {
  BLANK_WORK,
  looksOfWork,
  pathsOfWork,
  specOfRollout,
  specOfWork,
  WorkFields,
  type WorkForm,
} from "../forms/work-fields.tsx";
import { typesFor } from "../session/rights.ts";
import { useSession } from "../session/session.ts";
import { Acknowledgements } from "../submit/go-ahead.tsx";
import { acknowledgingInTemplates } from "./state.ts";

const DRAFT = "new automation";
/** No cluster can have this name. */
const MANY = "*";

const BLANK = {
  namespace: "",
  name: "",
  source: "schedule",
  schedule: "",
  timezone: "",
  interval: "",
  token: "",
  revision: "",
  cluster: "",
};

type Form = typeof BLANK;

const SOURCES: Record<string, string> = {
  schedule: "A schedule",
  interval: "An interval",
  github: "A push to GitHub",
  gitlab: "A push to GitLab",
  webhook: "Any webhook",
};

const isCalendar = ({ source }: Form): boolean => source === "schedule" || source === "interval";
const secretNameOf = ({ name }: Form): string => `${name.trim()}-hook`;

function looksOfSource(form: Form): Looks<Form> {
  const at = `spec.eventSources[0].${isCalendar(form) ? "calendar" : form.source}`;
  if (form.source === "interval") return { interval: { label: "Every", path: at, placeholder: "1h30m" } };
  if (form.source === "schedule") {
    return {
      schedule: { label: "Schedule", path: `${at}.schedule`, placeholder: "0 3 * * *", hint: "As for cron." },
      timezone: {
        label: "Time zone",
        path: `${at}.timezone`,
        placeholder: "UTC",
        suggestions: Intl.supportedValuesOf("timeZone"),
      },
    };
  }
  return {
    token: {
      label: "Webhook token",
      path: `${at}.secretRef`,
      type: "password",
      required: true,
      hint: "Give the sender the same. It is stored as a Secret.",
    },
    revision: {
      label: "Branch or tag",
      path: `${at}.revision`,
      placeholder: "Any",
      hint: "Such as main, or release/*.",
    },
  };
}

function documentOf(form: Form, work: WorkForm): object {
  const { namespace, source, cluster } = form;
  const given = (name: keyof Form): string | undefined => form[name].trim() || undefined;
  const calendar =
    source === "interval"
      ? { interval: form.interval.trim() }
      : { schedule: form.schedule.trim(), timezone: given("timezone") };
  const event = isCalendar(form)
    ? { calendar }
    : { [source]: { secretRef: { name: secretNameOf(form) }, revision: given("revision") } };
  const template =
    cluster === MANY ? { rollout: specOfRollout(work) } : { [work.kind]: { cluster, ...specOfWork(work) } };
  return {
    kind: "Automation",
    metadata: { namespace, name: form.name.trim() },
    spec: {
      eventSources: [{ name: source, ...event }],
      templates: [{ name: "run", ...template }],
      triggers: [{ eventSource: source, template: "run" }],
    },
  };
}

function Editor({ clusters }: { clusters: Metadata[] }): ReactNode {
  const { client, me } = useSession();
  const namespaces = distinct(clusters.map(({ namespace }) => namespace));
  const [form, setForm] = useDraft(DRAFT, { ...BLANK, namespace: namespaces[0] ?? "" });
  const [work, setWork] = useDraft(`${DRAFT} work`, BLANK_WORK);
  const [codes, setCodes] = useState<FindingCode[]>([]);
  const request = useRequest(DRAFT, manifestOf(documentOf(form, work)));
  const action = useAction();
  const { namespace } = form;

  // An apply stores the automation and its Secret together, or neither.
  const create = async (): Promise<void> => {
    const secret = {
      kind: "Secret",
      metadata: { namespace, name: secretNameOf(form) },
      stringData: { token: form.token },
    };
    const hasSecret = !isCalendar(form) && request.text.includes(secretNameOf(form));
    const text =
      acknowledgingInTemplates(request.text, codes) +
      (hasSecret ? `\n---\n${stringify(secret, { compat: "yaml-1.1" })}` : "");
    // The page shows one document, so its faults need not name it.
    const { items } = await client
      .apply(text, { dryRun: true })
      .catch((error: unknown) =>
        rethrowWithFaults(error, (faults) => faults.map((fault) => ({ ...fault, document: undefined }))),
      );
    const [own] = items;
    if (own?.kind !== "Automation" || items.length !== (hasSecret ? 2 : 1))
      throw new Error("The manifest must hold one Automation, and nothing else.");
    if (own.outcome !== "created" || items.some(({ outcome }) => outcome === "configured"))
      throw refusalAt("metadata.name", NAME_TAKEN);
    await client.apply(text, { track: false });
    navigate(hrefTo("automations", own));
    dropDrafts(DRAFT);
  };
  const inNamespace = clusters.filter((cluster) => cluster.namespace === namespace);
  const isRollout = form.cluster === MANY;
  const own: Looks<Form> = {
    namespace: { label: "Namespace", path: "metadata.namespace", choices: namespaces },
    name: { label: "Name", path: "metadata.name", required: true },
    source: { label: "Fires on", choices: Object.keys(SOURCES), describe: (source) => SOURCES[source] ?? source },
    ...looksOfSource(form),
    cluster: {
      label: "Cluster",
      path: `spec.templates[0].${work.kind}.cluster`,
      placeholder: "Choose one",
      choices: ["", MANY, ...inNamespace.map(({ name }) => name)],
      describe: (name) => (name === MANY ? "Many, as a roll-out" : name),
    },
  };
  const at = isRollout ? "spec.templates[0].rollout" : "spec.templates[0]";
  const looks = looksOfWork(work, {
    at,
    types: typesFor(me, namespace),
    clusters: isRollout ? inNamespace : undefined,
  });
  return (
    <ManifestForm
      request={request}
      paths={[...pathsIn(own), ...pathsOfWork(looks)]}
      verb="Create"
      action={action}
      onSubmit={create}
      fields={(faults) => (
        <>
          <FormFields form={form} looks={own} onChange={setForm} faults={faults} />
          <WorkFields form={work} looks={looks} onChange={setWork} faults={faults} />
        </>
      )}
    >
      <Acknowledgements error={action.error} codes={codes} onChange={setCodes} />
    </ManifestForm>
  );
}

export function NewAutomationPage(): ReactNode {
  return <FormPage title="New automation" needs="admin" Editor={Editor} />;
}
