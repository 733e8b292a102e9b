import { type ReactNode, useEffect, useId, useState } from "react";
import { changeQuery, useUrlQuery } from "../data/route.ts";

interface FieldProps {
  label: string;
  value: string;
  onChange: (value: string) => void;
  hint?: string;
  errors?: string[];
  placeholder?: string;
  required?: boolean;
  type?: "password" | "search" | "date";
  /** Renders a text area. */
  rows?: number;
  /** Renders a drop-down list. "" is shown as the placeholder. */
  choices?: readonly string[];
  /** Words a choice, in place of its value. */
  describe?: (choice: string) => string;
  suggestions?: readonly string[];
}

export function Field({
  label,
  onChange,
  hint,
  errors = [],
  rows,
  choices,
  describe = (choice) => choice,
  suggestions,
  ...given
}: FieldProps): ReactNode {
  const id = useId();
  const common = {
    ...given,
    id,
    "aria-invalid": errors.length > 0,
    "aria-describedby": `${id}-notes`,
    onChange: ({ target }: { target: { value: string } }) => onChange(target.value),
  };
  const exact = { spellCheck: false, autoCapitalize: "none", autoComplete: "off" };
  const options = (choices ?? suggestions)?.map((choice) => (
    <option key={choice} value={choice}>
      {choice ? describe(choice) : given.placeholder}
    </option>
  ));
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {choices && <select {...common}>{options}</select>}
      {rows && <textarea {...common} {...exact} rows={rows} wrap="off" />}
      {!choices && !rows && <input {...common} {...exact} list={suggestions && `${id}-list`} />}
      {suggestions && <datalist id={`${id}-list`}>{options}</datalist>}
      <div id={`${id}-notes`}>
        {hint && <p className="muted">{hint}</p>}
        {[...new Set(errors)].map((error) => (
          <p key={error} className="fault">
            {error}
          </p>
        ))}
      </div>
    </div>
  );
}

export function Check({
  label,
  checked,
  onChange,
}: {
  label: string;
  checked: boolean;
  onChange: (checked: boolean) => void;
}): ReactNode {
  return (
    <label className="check">
      <input type="checkbox" checked={checked} onChange={({ target }) => onChange(target.checked)} /> {label}
    </label>
  );
}

const TYPING_MS = 300;

/** A field whose value lives in the URL. */
export function Filter({
  name,
  ...field
}: {
  name: string;
  label: string;
  placeholder?: string;
  choices?: readonly string[];
  suggestions?: readonly string[];
  type?: "date";
}): ReactNode {
  const kept = useUrlQuery().get(name) ?? "";
  const [typed, setTyped] = useState<string>();
  useEffect(() => {
    if (typed === undefined) return undefined;
    if (typed === kept) return setTyped(undefined);
    const timer = setTimeout(() => changeQuery({ [name]: typed, page: undefined }), field.choices ? 0 : TYPING_MS);
    return () => clearTimeout(timer);
  }, [typed, kept, name, field.choices]);
  return <Field type={field.choices ? undefined : "search"} {...field} value={typed ?? kept} onChange={setTyped} />;
}
