import { type ReactNode, useState } from "react";
import type { Grant, Role, Token, TokenRequest } from "../../client/index.ts";
import { wordsIn } from "../changes/request.ts";
import { useUrlQuery } from "../data/route.ts";
import { useAction } from "../data/use-action.ts";
import { useDraft } from "../data/use-draft.ts";
import { useLive } from "../data/use-live.ts";
import { faultsBesides, faultsIn } from "../forms/faults.ts";
import { FormFields, type Looks, pathsIn } from "../forms/form-fields.tsx";
import { Ask } from "../parts/ask.tsx";
import { Badge } from "../parts/badge.tsx";
import { Check } from "../parts/field.tsx";
import { Empty, Notice, Problem } from "../parts/notice.tsx";
import { Loaded, PAGE_SIZE, Page, Pager, pageIn, Section } from "../parts/page.tsx";
import { type Column, Table } from "../parts/table.tsx";
import { Time } from "../parts/time.tsx";
import { adminNamespaces, type Me } from "../session/rights.ts";
import { useSession } from "../session/session.ts";

const GRANTS: Record<Grant, string> = {
  script: "Run scripts, commands and playbooks of its own",
  helm: "Change Helm releases",
  inventory: "Edit inventories",
  variables: "Set variables",
  arguments: "Pass any argument to Ansible",
  image: "Choose the installer's image",
  secrets: "Refer to Secrets",
};

const BLANK = {
  user: "",
  role: "viewer",
  namespaces: "",
  days: "90",
  name: "",
  description: "",
  grants: [] as Grant[],
};

type Form = typeof BLANK;

function looksOf(me: Me): Looks<Form> {
  const isEverywhere = adminNamespaces(me).includes("*");
  return {
    user: isEverywhere
      ? { label: "User", path: "spec.user", placeholder: me.user, hint: "The person or machine that holds it." }
      : undefined,
    role: { label: "Role", path: "spec.role", choices: ["viewer", "operator", "admin"] satisfies Role[] },
    namespaces: {
      label: "Namespaces",
      path: "spec.namespaces",
      placeholder: isEverywhere ? "All" : adminNamespaces(me).join(", "),
    },
    days: {
      label: "Expires",
      path: "spec.expiresAt",
      choices: ["1", "7", "30", "90", "365", ""],
      describe: (days) => (days === "1" ? "In a day" : `In ${days} days`),
      placeholder: "Never",
    },
    name: { label: "Name", path: "metadata.name", placeholder: "Optional" },
    description: { label: "What it is for", path: "spec.description" },
  };
}

function requestOf(me: Me, { role, days, grants, ...form }: Form): TokenRequest {
  const [own, typed] = [adminNamespaces(me), wordsIn(form.namespaces)];
  const given = (text: string): string | undefined => text.trim() || undefined;
  return {
    metadata: { namespace: own.includes("*") ? undefined : own[0], name: given(form.name) },
    spec: {
      user: given(form.user),
      role: role as Role,
      namespaces: typed.length > 0 ? typed : own,
      grants: role === "operator" ? grants : undefined,
      expiresAt: days ? new Date(Date.now() + Number(days) * 86_400_000).toISOString() : undefined,
      description: given(form.description),
    },
  };
}

function NewToken(): ReactNode {
  const { client, me } = useSession();
  const [form, setForm] = useDraft("new token", BLANK);
  const [made, setMade] = useState<Token>();
  const { run, isBusy, error } = useAction();
  const [looks, faults] = [looksOf(me), faultsIn(error)];
  const create = async (): Promise<void> => {
    setMade(await client.tokens.create(requestOf(me, form)));
    setForm(BLANK);
  };
  const grant = (name: Grant, isOn: boolean): void =>
    setForm({ ...form, grants: isOn ? [...form.grants, name] : form.grants.filter((other) => other !== name) });
  return (
    <Section title="New token">
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          void run(create);
        }}
      >
        <div className="form">
          <FormFields form={form} looks={looks} onChange={setForm} faults={faults} />
          {form.role === "operator" &&
            (Object.keys(GRANTS) as Grant[]).map((name) => (
              <Check
                key={name}
                label={GRANTS[name]}
                checked={form.grants.includes(name)}
                onChange={(isOn) => grant(name, isOn)}
              />
            ))}
        </div>
        <Problem error={error} faults={faultsBesides(faults, pathsIn(looks))} />
        <div className="row">
          <button type="submit" className="primary" disabled={isBusy}>
            Create
          </button>
        </div>
      </form>
      <output>
        {made && (
          <Notice tone="good">
            <p>Copy the token {made.metadata.name} now. It cannot be shown again.</p>
            <pre className="wrapped secret">{made.status.token}</pre>
          </Notice>
        )}
      </output>
    </Section>
  );
}

function Revoke({ metadata: { namespace, name } }: Token): ReactNode {
  const { tokens } = useSession().client.inNamespace(namespace);
  return (
    <Ask verb="Revoke" look="danger" question={`Revoke ${name}?`} onConfirm={() => tokens.delete(name)}>
      <p>It stops working at once, and so do the automations, changes and roll-outs that run with its rights.</p>
    </Ask>
  );
}

const COLUMNS: Column<Token>[] = [
  {
    title: "Token",
    cell: ({ metadata, spec }) => (
      <>
        {metadata.name}
        <p className="muted">{spec.description}</p>
      </>
    ),
  },
  { title: "User", cell: ({ spec }) => spec.user },
  { title: "Rights", cell: ({ spec }) => [spec.role, ...(spec.grants ?? [])].join(", ") },
  {
    title: "Namespaces",
    isMinor: true,
    cell: ({ spec }) => (spec.namespaces.includes("*") ? "All" : spec.namespaces.join(", ")),
  },
  {
    title: "Expires",
    isMinor: true,
    cell: ({ spec, status }) =>
      status.phase === "Expired" ? <Badge word="Expired" /> : spec.expiresAt ? <Time at={spec.expiresAt} /> : "Never",
  },
  { title: "Action", cell: (token) => <Revoke {...token} /> },
];

export function TokensPage(): ReactNode {
  const { tokens } = useSession().client;
  const page = pageIn(useUrlQuery());
  const live = useLive(["tokens", page], (signal) => tokens.list({ page, limit: PAGE_SIZE, signal }), 10_000);
  return (
    <Page title="Tokens">
      <NewToken />
      <Loaded live={live}>
        {({ items, totalItems }) => (
          <div className="card stack">
            {items.length > 0 ? (
              <Table label="Tokens" rows={items} columns={COLUMNS} keyOf={({ metadata }) => metadata.uid} />
            ) : (
              <Empty>There is no token but the admin's own.</Empty>
            )}
            <Pager page={page} total={totalItems} />
          </div>
        )}
      </Loaded>
    </Page>
  );
}
