// Takes files from a drop or a file dialog.
import type { DragEvent, ReactNode } from "react";
import { formatBytes, LIMITS } from "../../model/limits.ts";
import { useAction } from "../data/use-action.ts";
import { Problem } from "../parts/notice.tsx";

/** A file has `text` unless it is binary, and `base64` until it is edited. */
export interface Content {
  text?: string;
  base64?: string;
}

export type Files = Record<string, Content>;

type Picked = [path: string, file: File];

const ANSIBLE_FOLDER = /^(?:group_vars|host_vars|credentials|files|patches|templates)$/;

function read(file: Blob, how: "readAsText" | "readAsDataURL"): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.addEventListener("load", () => resolve(reader.result as string));
    reader.addEventListener("error", () => reject(reader.error ?? new Error("A file could not be read.")));
    reader[how](file);
  });
}

export async function base64Of(blob: Blob): Promise<string> {
  return (await read(blob, "readAsDataURL")).split(",")[1] ?? "";
}

/** A FileReader heeds a byte-order mark, as of UTF-16. */
export function textOf(file: Blob): Promise<string> {
  return read(file, "readAsText");
}

async function contentOf(file: File): Promise<Content> {
  const [text, base64] = await Promise.all([textOf(file), base64Of(file)]);
  return text.includes("\0") || text.includes("\uFFFD") ? { base64 } : { text, base64 };
}

async function gather(entry: FileSystemEntry, found: Picked[]): Promise<void> {
  if (found.length > LIMITS.inventoryFiles || entry.name === ".git") return;
  if (entry.isFile) {
    const file = await new Promise<File>((resolve, reject) => (entry as FileSystemFileEntry).file(resolve, reject));
    return void found.push([entry.fullPath.slice(1), file]);
  }
  const reader = (entry as FileSystemDirectoryEntry).createReader();
  for (;;) {
    const batch = await new Promise<FileSystemEntry[]>((resolve, reject) => reader.readEntries(resolve, reject));
    if (batch.length === 0) return;
    for (const inner of batch) await gather(inner, found);
  }
}

/** Call it within the event: its items are gone afterwards. */
async function droppedIn({ dataTransfer }: DragEvent): Promise<Picked[]> {
  const items = [...dataTransfer.items].map((item) => ({ entry: item.webkitGetAsEntry(), file: item.getAsFile() }));
  const found: Picked[] = [];
  for (const { entry, file } of items) {
    if (entry?.isDirectory) await gather(entry, found);
    else if (file) found.push([file.name, file]);
  }
  return found;
}

/** The inventory's own folder is no part of its paths, but one such as group_vars is. */
function withinFolder(paths: string[]): string[] {
  const [top = "", ...others] = new Set(paths.flatMap((path) => /^([^/]+)\//.exec(path)?.[1] ?? []));
  const isOwn = others.length === 0 && !ANSIBLE_FOLDER.test(top);
  return paths.map((path) => (isOwn && path.startsWith(`${top}/`) ? path.slice(top.length + 1) : path));
}

async function filesOf(given: Picked[]): Promise<Files> {
  const picked = given.filter(([path]) => !/(?:^|\/)\.(?:git[^/]*|DS_Store)(?:\/|$)/.test(path));
  if (picked.length > LIMITS.inventoryFiles)
    throw new Error(`These are more than ${LIMITS.inventoryFiles} files. Give the inventory's own folder.`);
  const bytes = picked.reduce((sum, [, { size }]) => sum + size, 0);
  if (bytes > LIMITS.inputBytes)
    throw new Error(`These files hold ${formatBytes(bytes)}, and the limit is ${formatBytes(LIMITS.inputBytes)}.`);
  const paths = withinFolder(picked.map(([path]) => path));
  return Object.fromEntries(
    await Promise.all(picked.map(async ([, file], index) => [paths[index], await contentOf(file)] as const)),
  );
}

export function DropZone({ onFiles }: { onFiles: (files: Files) => void }): ReactNode {
  const { run, error } = useAction();
  const take = (picked: Promise<Picked[]> | Picked[]): void =>
    void run(async () => onFiles(await filesOf(await picked)));
  const takeChosen = ({ target }: { target: HTMLInputElement }): void => {
    take([...(target.files ?? [])].map((file) => [file.webkitRelativePath || file.name, file]));
    target.value = "";
  };
  return (
    <div
      className="drop stack tight"
      onDragOver={(event) => event.preventDefault()}
      onDrop={(event) => {
        event.preventDefault();
        take(droppedIn(event));
      }}
    >
      <p>Drop files or an inventory's folder here.</p>
      <div className="row">
        <label>
          Choose files <input type="file" multiple onChange={takeChosen} />
        </label>
        <label>
          Choose a folder <input type="file" {...{ webkitdirectory: "" }} onChange={takeChosen} />
        </label>
      </div>
      <Problem error={error} />
    </div>
  );
}
