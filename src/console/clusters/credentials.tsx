import type { ReactNode } from "react";
import { ApiError, type Client, type Cluster, type Fault } from "../../client/index.ts";
import { CREDENTIALS, type CredentialName, credentialFault } from "../../model/credentials.ts";
import { useAction } from "../data/use-action.ts";
import { useDraft } from "../data/use-draft.ts";
import { faultsAt, faultsBesides, faultsIn, refusalAt } from "../forms/faults.ts";
import { Field } from "../parts/field.tsx";
import { Empty, Problem } from "../parts/notice.tsx";
import { Facts, Section } from "../parts/page.tsx";
import { hasRole } from "../session/rights.ts";
import { useSession } from "../session/session.ts";
import { textOf } from "./dropped-files.tsx";

export const NO_CREDENTIALS = { sshKey: "", passphrase: "", kubeconfig: "", vaultPassword: "", kubeanKey: "" };

export type Credentials = typeof NO_CREDENTIALS;

const LABELS: Record<keyof Credentials, string> = {
  sshKey: "SSH key",
  passphrase: "The key's passphrase",
  kubeconfig: "Kubeconfig",
  vaultPassword: "Ansible Vault password",
  kubeanKey: "Key of kubean's VAULT; passwords",
};

const NAMES = Object.keys(CREDENTIALS) as CredentialName[];

interface FieldsProps {
  credentials: Credentials;
  onChange: (credentials: Credentials) => void;
  faults: Fault[];
}

export function CredentialFields({ credentials, onChange, faults }: FieldsProps): ReactNode {
  const fieldOf = (name: keyof Credentials): ReactNode => {
    const set = (text: string): void => onChange({ ...credentials, [name]: text });
    const errors = faultsAt(faults, name, LABELS[name]).map(({ message }) => message);
    const common = { label: LABELS[name], value: credentials[name], onChange: set, errors };
    if (name === "passphrase" || name === "vaultPassword") return <Field {...common} type="password" />;
    return (
      <div className="stack tight">
        <Field {...common} rows={3} placeholder="Paste it, or choose its file." />
        <input
          type="file"
          aria-label={`${LABELS[name]}, from a file`}
          onChange={({ target: { files } }) => files?.[0] && void textOf(files[0]).then(set)}
        />
      </div>
    );
  };
  return (
    <>
      <div className="form">
        {fieldOf("sshKey")}
        {fieldOf("kubeconfig")}
        {fieldOf("passphrase")}
        {fieldOf("vaultPassword")}
      </div>
      <details>
        <summary>From kubean</summary>
        <div className="form">{fieldOf("kubeanKey")}</div>
      </details>
    </>
  );
}

/** A Secret of that name is replaced only if the cluster already refers to it. */
async function store(
  client: Client,
  { metadata, spec }: Cluster,
  name: CredentialName,
  typed: Credentials,
): Promise<void> {
  const { secrets, clusters } = client.inNamespace(metadata.namespace);
  const { field, suffix, key } = CREDENTIALS[name];
  const own = { name: `${metadata.name}-${suffix}` };
  const passphrase = (name === "sshKey" && typed.passphrase) || undefined;
  const secret = { metadata: own, stringData: { [key]: typed[name], ...(passphrase && { passphrase }) } };
  await secrets.create(secret).catch((error: unknown) => {
    if (!(error instanceof ApiError && error.status === 409) || spec[field]?.name !== own.name) throw error;
    return secrets.replace(own.name, secret);
  });
  await clusters.patch(metadata.name, { spec: { [field]: { ...own, namespace: null, source: null } } });
}

export function ClusterCredentials({ cluster }: { cluster: Cluster }): ReactNode {
  const { client, me } = useSession();
  const { metadata, spec } = cluster;
  const [typed, setTyped] = useDraft(`credentials ${metadata.uid}`, NO_CREDENTIALS);
  const { run, isBusy, error } = useAction();
  const given = NAMES.filter((name) => typed[name] !== "");
  const save = async (): Promise<void> => {
    for (const name of given) {
      const fault = credentialFault(name, typed[name]);
      if (fault) throw refusalAt(name, fault);
    }
    for (const name of given) await store(client, cluster, name, typed);
    setTyped(NO_CREDENTIALS);
  };
  const known = NAMES.map((name) => [LABELS[name], spec[CREDENTIALS[name].field]?.name] as const).filter(
    ([, secret]) => secret,
  );
  return (
    <Section title="Credentials">
      {known.length === 0 && <Empty>It has none.</Empty>}
      <Facts facts={Object.fromEntries(known.map(([label, secret]) => [label, `In the Secret ${secret}`]))} />
      {hasRole(me, "admin", metadata.namespace) && (
        <>
          <CredentialFields credentials={typed} onChange={setTyped} faults={faultsIn(error)} />
          <Problem error={error} faults={faultsBesides(faultsIn(error), NAMES)} />
          <div className="row">
            <button
              type="button"
              className="primary"
              disabled={isBusy || given.length === 0}
              onClick={() => void run(save)}
            >
              Store
            </button>
            <span className="muted">What you leave empty stays as it is.</span>
          </div>
        </>
      )}
    </Section>
  );
}
