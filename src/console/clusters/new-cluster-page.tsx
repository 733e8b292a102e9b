import { type ReactNode, useState } from "react";
import type { ClusterImport, ImportedCluster } from "../../client/index.ts";
import { childPath } from "../../model/json.ts";
import { wordsIn } from "../changes/request.ts";
import { hrefTo, navigate } from "../data/route.ts";
import { useAction } from "../data/use-action.ts";
import { dropDrafts, useDraft } from "../data/use-draft.ts";
import { faultsAt, faultsBesides, faultsIn, refusalAt } from "../forms/faults.ts";
import { FormFields, pathsIn } from "../forms/form-fields.tsx";
import { Notice, Problem } from "../parts/notice.tsx";
import { Page, Section } from "../parts/page.tsx";
import { adminNamespaces } from "../session/rights.ts";
import { useSession } from "../session/session.ts";
import { CredentialFields, type Credentials, NO_CREDENTIALS } from "./credentials.tsx";
import { fileIdOf } from "./definition.ts";
import { base64Of, DropZone, type Files } from "./dropped-files.tsx";
import { FileList } from "./file-list.tsx";

const DRAFT = "new cluster";
/** With no extension, the service tells the format from the text. */
const PASTED = "hosts";
const MOST_HOSTS = 30;

const LOOKS = {
  name: { label: "Name", path: "name", placeholder: "edge-1" },
  namespace: { label: "Namespace", path: "namespace" },
  labels: { label: "Labels", path: "labels", placeholder: "tier=edge, region=eu" },
};

/** A key or a kubeconfig that is dropped beside the inventory is a credential, and no file of it. */
function credentialIn(path: string, text = ""): keyof Credentials | undefined {
  if (path.includes("/")) return undefined;
  if (
    text.startsWith("-----BEGIN OPENSSH PRIVATE KEY") ||
    (/^id_|\.pem$/.test(path) && /^-----BEGIN [A-Z ]*PRIVATE KEY/.test(text))
  )
    return "sshKey";
  return /^kind: *Config\s*$/m.test(text) && /^clusters:/m.test(text) ? "kubeconfig" : undefined;
}

async function requestOf(labels: string, files: Files, credentials: Credentials): Promise<ClusterImport> {
  const pairs = wordsIn(labels.replace(/ *= */g, "=")).map((word) => word.split("="));
  if (pairs.some((pair) => pair.length !== 2)) throw refusalAt("labels", "must each read name=value.");
  const given = Object.entries(files).filter(([path, { text }]) => path !== PASTED || text?.trim() !== "");
  const encoded = given.map(
    async ([path, { text = "", base64 }]) => [path, base64 ?? (await base64Of(new Blob([text])))] as const,
  );
  return {
    labels: Object.fromEntries(pairs) as Record<string, string>,
    files: Object.fromEntries(await Promise.all(encoded)),
    ...Object.fromEntries(Object.entries(credentials).filter(([, text]) => text !== "")),
  };
}

function Checked({ hosts, warnings }: ImportedCluster): ReactNode {
  const more = hosts.length > MOST_HOSTS ? `, and ${hosts.length - MOST_HOSTS} more` : "";
  return (
    <Notice tone={warnings.length > 0 || hosts.length === 0 ? "warn" : "good"}>
      <p>
        {hosts.length === 0 ? "It has no hosts." : `Its hosts are ${hosts.slice(0, MOST_HOSTS).join(", ")}${more}.`}
      </p>
      {warnings.map((warning) => (
        <p key={warning}>{warning}</p>
      ))}
    </Notice>
  );
}

export function NewClusterPage(): ReactNode {
  const { client, me } = useSession();
  const [first = "*"] = adminNamespaces(me);
  const [id, setId] = useDraft(`${DRAFT} id`, { name: "", namespace: first === "*" ? "default" : first, labels: "" });
  const [files, setFiles] = useDraft<Files>(`${DRAFT} files`, { [PASTED]: { text: "" } });
  const [credentials, setCredentials] = useDraft(`${DRAFT} credentials`, NO_CREDENTIALS);
  const [chosen, choose] = useState(PASTED);
  const [checked, setChecked] = useState<{ of: string; found: ImportedCluster }>();
  const { run, isBusy, error } = useAction();
  const faults = faultsIn(error);
  const typed = JSON.stringify([id, files, credentials]);
  const shown = checked?.of === typed ? checked.found : undefined;

  const send = async (): Promise<void> => {
    const [name, namespace] = [id.name.trim(), id.namespace.trim() || "default"];
    if (/^\.*$/.test(name)) throw refusalAt("name", "is required.");
    const request = await requestOf(id.labels, files, credentials);
    const found = await client.inNamespace(namespace).clusters.import(name, request, { dryRun: !shown });
    if (!shown) return setChecked({ of: typed, found });
    navigate(hrefTo("clusters", { namespace, name }));
    dropDrafts(DRAFT);
  };
  const take = (dropped: Files): void => {
    const [kept, keys]: [Files, Partial<Credentials>] = [{}, {}];
    for (const [path, content] of Object.entries(dropped)) {
      const credential = credentialIn(path, content.text);
      if (credential) keys[credential] = content.text;
      else kept[path] = content;
    }
    const { [PASTED]: pasted, ...others } = files;
    const hasInventory = Object.keys(kept).some((path) => !path.includes("/"));
    setFiles({ ...(hasInventory && pasted?.text === "" ? others : files), ...kept });
    setCredentials({ ...credentials, ...keys });
  };
  const pathsOf = (path: string): string[] => [childPath("files", path), fileIdOf("inventoryFiles", path)];
  const byPath = Object.entries(files).sort(([a], [b]) => a.localeCompare(b));
  const listed = byPath.map(([path, { text }]) => ({
    id: path,
    title: path === PASTED ? "Hosts and groups" : path,
    text,
    note: "It is not text.",
    hint: path === PASTED ? "Paste an inventory of Ansible's or KubeKey's, or kubean's manifests." : undefined,
    isRemovable: Object.keys(files).length > 1,
    faults: pathsOf(path).flatMap((each) => faultsAt(faults, each)),
  }));
  const placed = [...pathsIn(LOOKS), ...Object.keys(credentials), ...Object.keys(files).flatMap(pathsOf)];
  return (
    <Page title="Add a cluster">
      <div className="card form">
        <FormFields form={id} looks={LOOKS} onChange={setId} faults={faults} />
      </div>
      <Section title="Inventory">
        <DropZone onFiles={take} />
        <FileList
          files={listed}
          chosen={chosen}
          onChoose={choose}
          onEdit={(path, text) => setFiles({ ...files, [path]: { text } })}
          onRemove={(path) => setFiles(Object.fromEntries(Object.entries(files).filter(([other]) => other !== path)))}
          onAdd={(path) => {
            setFiles({ ...files, [path]: files[path] ?? { text: "" } });
            choose(path);
          }}
        />
      </Section>
      <Section title="Credentials">
        <CredentialFields credentials={credentials} onChange={setCredentials} faults={faults} />
      </Section>
      <Problem error={error} faults={faultsBesides(faults, placed)} />
      <output>{shown && <Checked {...shown} />}</output>
      <div className="row">
        <button type="button" className="primary" disabled={isBusy} onClick={() => void run(send)}>
          {shown ? "Add the cluster" : "Check"}
        </button>
      </div>
    </Page>
  );
}
