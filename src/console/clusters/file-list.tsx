import { type ReactNode, useState } from "react";
import { MARKS } from "../parts/badge.tsx";
import { CodeField, type Language, type LineFault } from "../parts/code-field.tsx";
import { Field } from "../parts/field.tsx";
import { Empty } from "../parts/notice.tsx";

export interface ListedFile {
  id: string;
  title: string;
  /** Absent for a file that cannot be shown. `note` then says why. */
  text?: string;
  note?: ReactNode;
  hint?: string;
  placeholder?: string;
  isEdited?: boolean;
  isReadOnly?: boolean;
  isRemovable?: boolean;
  faults: LineFault[];
}

interface FileListProps {
  files: ListedFile[];
  chosen: string;
  onChoose: (id: string) => void;
  onEdit: (id: string, text: string) => void;
  onRemove: (id: string) => void;
  /** Without it, no file can be added. */
  onAdd?: (path: string) => void;
}

function languageOf({ title, text = "" }: ListedFile): Language {
  if (title.endsWith(".sh")) return "bash";
  if (/\.(?:ya?ml|json)$|^(?:group|host)_vars\//.test(title)) return "yaml";
  if (/\.(?!ini$|cfg$|toml$)\w+$/.test(title)) return "plain";
  const first = /^[^#;\s].*/m.exec(text)?.[0] ?? "";
  return /^(?:---|\{|[^\s=[]+:(?:\s|$))/.test(first) ? "yaml" : "ini";
}

function NewFile({ onAdd }: { onAdd: (path: string) => void }): ReactNode {
  const [path, setPath] = useState("");
  const add = (): void => {
    onAdd(path.trim());
    setPath("");
  };
  return (
    <div className="stack tight">
      <Field label="New file" placeholder="group_vars/all.yml" value={path} onChange={setPath} />
      <div>
        <button type="button" disabled={!path.trim()} onClick={add}>
          Add the file
        </button>
      </div>
    </div>
  );
}

/** Some files, with an editor for the chosen one. */
export function FileList({ files, chosen, onChoose, onEdit, onRemove, onAdd }: FileListProps): ReactNode {
  const file = files.find(({ id }) => id === chosen) ?? files[0];
  return (
    <div className="files">
      <div className="stack">
        <ul aria-label="Files">
          {files.map(({ id, title, isEdited, faults }) => (
            <li key={id}>
              <button type="button" aria-current={id === file?.id} onClick={() => onChoose(id)}>
                {title}
                {faults.length > 0 ? (
                  <span className="fault"> {MARKS.bad} has faults</span>
                ) : (
                  isEdited && <span className="muted"> edited</span>
                )}
              </button>
            </li>
          ))}
        </ul>
        {onAdd && <NewFile onAdd={onAdd} />}
      </div>
      {file && (
        <div className="stack">
          {file.text === undefined ? (
            <Empty>{file.note}</Empty>
          ) : (
            <CodeField
              key={file.id}
              label={file.title}
              language={languageOf(file)}
              rows={22}
              value={file.text}
              onChange={(text) => onEdit(file.id, text)}
              readOnly={file.isReadOnly}
              hint={file.hint}
              placeholder={file.placeholder}
              faults={file.faults}
            />
          )}
          {file.text === undefined &&
            file.faults.map(({ message }) => (
              <p key={message} className="fault">
                {message}
              </p>
            ))}
          {file.isRemovable && (
            <div>
              <button type="button" onClick={() => onRemove(file.id)}>
                Remove the file
              </button>
            </div>
          )}
        </div>
      )}
    </div>
  );
}
