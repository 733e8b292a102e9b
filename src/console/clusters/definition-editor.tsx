import { createPatch } from "diff";
import { type ReactNode, useState } from "react";
import type { Cluster, Fault } from "../../client/index.ts";
import { useAction } from "../data/use-action.ts";
import { useDraft } from "../data/use-draft.ts";
import { useLive } from "../data/use-live.ts";
import { useSettled } from "../data/use-settled.ts";
import { faultsAt, faultsBesides, faultsIn } from "../forms/faults.ts";
import { Diff } from "../parts/code.tsx";
import { Notice, Problem } from "../parts/notice.tsx";
import { Loaded, Section } from "../parts/page.tsx";
import { hasGrant, hasRole, type Me } from "../session/rights.ts";
import { useSession } from "../session/session.ts";
import {
  conflictsOf,
  type Definition,
  type Edits,
  fileIdOf,
  INVENTORY,
  LABELS,
  loadDefinition,
  SETTINGS,
  saveEdits,
  storeEdits,
  type Text,
  VARIABLES,
} from "./definition.ts";
import { DropZone, type Files } from "./dropped-files.tsx";
import { FileList, type ListedFile } from "./file-list.tsx";
import { Overrides, overridesIn } from "./overrides.tsx";

const TITLES = {
  [INVENTORY]: "Hosts and groups",
  [VARIABLES]: "Variables",
  [SETTINGS]: "Settings",
  [LABELS]: "Labels",
};

const MASKS =
  "A password shows as ******** and a tag. Keep the two together, and it keeps its value wherever you move it.";
const HINTS = {
  [INVENTORY]: `Ansible's YAML or INI. ${MASKS}`,
  [VARIABLES]: "YAML. They beat the inventory and all its files.",
  [SETTINGS]: "YAML, with fields such as image, paused, follow, protection and maintenance.",
  [LABELS]: "YAML, such as tier: edge. Roll-outs select clusters by them.",
};
const CONCEALED = "You see the variables' names, and those of their values that are known to be harmless.";

const CHECK_AFTER_MS = 600;

function mayEdit(me: Me, { cluster, configMaps }: Definition, id: string): boolean {
  const { namespace } = (configMaps[id] ?? cluster).metadata;
  if (id === SETTINGS || id === LABELS) return hasRole(me, "admin", namespace);
  return hasGrant(me, id === VARIABLES ? "variables" : "inventory", namespace);
}

/** Says why a text is not edited here, if it is not. */
function noteOf({ cluster, configMaps }: Definition, id: string, file: Text["file"]): string | undefined {
  const { url, path } = cluster.spec.inventoryGit ?? {};
  if (id === INVENTORY && url) {
    const commit = cluster.status.inventoryGit?.commit.slice(0, 12);
    return `It is in ${path ? `the folder ${path} of ` : ""}${url}${commit ? `, last read at commit ${commit}` : ""}. Edit it there.`;
  }
  if (configMaps[id] === null)
    return "It is in a ConfigMap that the service does not store, or that you may not read. Edit it there.";
  return file?.folder === "inventoryBinaryFiles"
    ? "It is not text. To replace it, drop another of its name."
    : undefined;
}

function faultsOf(faults: Fault[], id: string, ids: string[]): ListedFile["faults"] {
  return faultsAt(
    id === SETTINGS
      ? faultsBesides(
          faults,
          ids.filter((other) => other !== id),
        )
      : faults,
    id,
  );
}

function listed(me: Me, definition: Definition, edits: Edits, faults: Fault[]): ListedFile[] {
  const all = { ...definition.texts, ...edits };
  const pathOf = (id: string): string => all[id]?.file?.path ?? "";
  const ids = Object.keys(all).sort((a, b) => pathOf(a).localeCompare(pathOf(b)));
  return ids.flatMap((id) => {
    const { text, file } = all[id] ?? { text: null };
    if (text === null) return [];
    const [note, isOwn, holder] = [
      noteOf(definition, id, file),
      mayEdit(me, definition, id),
      definition.configMaps[id],
    ];
    const place = holder
      ? `It is in the ConfigMap ${holder.metadata.name}.`
      : id === VARIABLES && "Comments are not kept.";
    return {
      id,
      title: file?.path ?? TITLES[id] ?? id,
      text: note ? undefined : text,
      note,
      hint: isOwn ? [HINTS[id] ?? MASKS, place].filter(Boolean).join(" ") : CONCEALED,
      placeholder: id === INVENTORY ? "[kube_control_plane]\nnode1 ansible_host=192.0.2.1" : undefined,
      isEdited: id in edits,
      isReadOnly: !isOwn,
      isRemovable: isOwn && file !== undefined,
      faults: faultsOf(faults, id, ids),
    };
  });
}

/** An edit that leaves a text as it is stored is none. */
function withEdit({ texts }: Definition, edits: Edits, id: string, { text, file }: Omit<Edits[string], "base">): Edits {
  const { [id]: earlier, ...others } = edits;
  const stored = texts[id];
  if (text === (stored?.text ?? null)) return others;
  return {
    ...others,
    [id]: { base: earlier ? earlier.base : stored?.text, text, file: file ?? earlier?.file ?? stored?.file },
  };
}

function withFiles(definition: Definition, edits: Edits, files: Files): Edits {
  return Object.entries(files).reduce((all, [path, { text, base64 = "" }]) => {
    if (text !== undefined && /^(?:hosts|inventory)(?:\.\w+)?$/i.test(path))
      return withEdit(definition, all, INVENTORY, { text });
    const [folder, other] =
      text === undefined
        ? (["inventoryBinaryFiles", "inventoryFiles"] as const)
        : (["inventoryFiles", "inventoryBinaryFiles"] as const);
    const without = withEdit(definition, all, fileIdOf(other, path), { text: null });
    return withEdit(definition, without, fileIdOf(folder, path), { text: text ?? base64, file: { folder, path } });
  }, edits);
}

function Conflicts({
  definition,
  edits,
  onChange,
}: {
  definition: Definition;
  edits: Edits;
  onChange: (edits: Edits) => void;
}): ReactNode {
  return conflictsOf(definition, edits).map((id) => {
    const { [id]: edit = { text: null }, ...others } = edits;
    const [theirs, title] = [definition.texts[id]?.text, edit.file?.path ?? TITLES[id] ?? id];
    const patch = createPatch(title, edit.base ?? "", theirs ?? "", "", "", { timeout: 1000 })?.replace(
      /^[^]*?(?=^@@)/m,
      "",
    );
    return (
      <Notice key={id} tone="warn">
        <h3>Someone else has changed {title} since you began</h3>
        {patch && <Diff label={`Their changes to ${title}`} patch={patch} />}
        <div className="row">
          <button type="button" onClick={() => onChange({ ...others, [id]: { ...edit, base: theirs } })}>
            Keep mine
          </button>
          <button type="button" onClick={() => onChange(others)}>
            Take theirs
          </button>
        </div>
      </Notice>
    );
  });
}

function Editor({ definition }: { definition: Definition }): ReactNode {
  const { client, me } = useSession();
  const { metadata, spec } = definition.cluster;
  const { clusters } = client.inNamespace(metadata.namespace);
  const [edits, setEdits] = useDraft<Edits>(`definition ${metadata.uid}`, {});
  const [chosen, choose] = useState(Object.keys(edits)[0] ?? INVENTORY);
  const [outcome, setOutcome] = useState<{ overridden: string[] }>();
  const saving = useAction();
  const isEdited = Object.keys(edits).length > 0;

  // The service checks the texts as they are typed, so a fault shows before anyone saves.
  const settled = useSettled(edits, CHECK_AFTER_MS);
  const check = async (signal: AbortSignal): Promise<Fault[]> =>
    storeEdits(client, definition, settled, { dryRun: true, signal }).then(() => [], faultsIn);
  const checked = useLive(["check", metadata.uid, isEdited && settled], check, false).value;
  const faults = isEdited ? (checked ?? []) : [];
  const overrides = useLive(
    ["overrides", metadata.uid, metadata.generation],
    (signal) => clusters.overrides(metadata.name, { signal }),
    false,
  );

  const save = async (): Promise<void> => {
    setOutcome(undefined);
    await saveEdits(client, metadata, edits);
    const found = await clusters.overrides(metadata.name).catch(() => undefined);
    setEdits({});
    const saved = Object.entries(edits).map(([id, { file }]) => overridesIn(found, id, file?.path));
    setOutcome({ overridden: [...new Set(saved.flatMap(({ items }) => items.map(({ name }) => name)))] });
  };
  const files = listed(me, definition, edits, faults);
  const mayAdd = hasGrant(me, "inventory", metadata.namespace) && !spec.inventoryGit;
  const add = (path: string): void => {
    const id = fileIdOf("inventoryFiles", path);
    if (!files.some((file) => file.id === id))
      setEdits(withEdit(definition, edits, id, { text: "", file: { folder: "inventoryFiles", path } }));
    choose(id);
  };
  return (
    <>
      <FileList
        files={files}
        chosen={chosen}
        onChoose={choose}
        onEdit={(id, text) => setEdits(withEdit(definition, edits, id, { text }))}
        onRemove={(id) => setEdits(withEdit(definition, edits, id, { text: null }))}
        onAdd={mayAdd ? add : undefined}
      />
      <Conflicts definition={definition} edits={edits} onChange={setEdits} />
      {isEdited && (
        <Problem
          error={saving.error}
          faults={faultsBesides(
            faultsIn(saving.error),
            files.map(({ id }) => id),
          )}
        />
      )}
      <output>{outcome && !isEdited && <Saved {...outcome} />}</output>
      {files.some(({ isReadOnly }) => !isReadOnly) && (
        <div className="row">
          <button
            type="button"
            className="primary"
            disabled={saving.isBusy || !isEdited}
            onClick={() => void saving.run(save)}
          >
            Save
          </button>
          <button type="button" disabled={!isEdited} onClick={() => setEdits({})}>
            Undo my edits
          </button>
          <span className="muted">
            {Object.values(edits).flatMap(({ text, file }) => (text === null ? `Removes ${file?.path}. ` : []))}
          </span>
        </div>
      )}
      <Overrides
        {...overridesIn(overrides.value, chosen, definition.texts[chosen]?.file?.path)}
        error={overrides.error}
      />
      {mayAdd && <DropZone onFiles={(dropped) => setEdits(withFiles(definition, edits, dropped))} />}
    </>
  );
}

function Saved({ overridden }: { overridden: string[] }): ReactNode {
  return (
    <Notice tone={overridden.length > 0 ? "warn" : "good"}>
      <p>
        Saved.
        {overridden.length > 0 && ` But another value wins over ${overridden.slice(0, 20).join(", ")}, as shown below.`}
      </p>
    </Notice>
  );
}

export function DefinitionEditor({ cluster: { metadata } }: { cluster: Cluster }): ReactNode {
  const { client } = useSession();
  const live = useLive(["definition", metadata.uid], (signal) => loadDefinition(client, metadata, signal), 10_000);
  return (
    <Section title="Inventory">
      <Loaded live={live}>{(definition) => <Editor definition={definition} />}</Loaded>
    </Section>
  );
}
