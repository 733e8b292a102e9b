import type { ComponentProps, ReactNode } from "react";
import type { Fault } from "../../client/index.ts";
import { CodeField, type Language } from "../parts/code-field.tsx";
import { Check, Field } from "../parts/field.tsx";
import { faultsAt } from "./faults.ts";

/** How one value of a form is shown, and the path under which the service reports its faults. */
export interface Look extends Omit<ComponentProps<typeof Field>, "value" | "onChange" | "errors"> {
  path?: string;
  /** Makes it an editor of so many rows. */
  code?: [Language, number];
}

export type Looks<Form> = { [Name in keyof Form]?: Look };

export function pathsIn(...forms: Record<string, Look | undefined>[]): string[] {
  return forms.flatMap((looks) => Object.values(looks).flatMap((look) => look?.path ?? []));
}

interface FormFieldsProps<Form> {
  form: Form;
  /** The fields to show, in order. */
  looks: Looks<Form>;
  onChange: (form: Form) => void;
  faults: Fault[];
}

export function FormFields<Form extends object>({ form, looks, onChange, faults }: FormFieldsProps<Form>): ReactNode {
  return Object.entries<Look | undefined>(looks).map(([name, look]) => {
    if (!look) return null;
    const { path, code, ...shown } = look;
    const value = form[name as keyof Form] as string | boolean;
    const set = (changed: string | boolean): void => onChange({ ...form, [name]: changed });
    if (typeof value === "boolean") return <Check key={name} label={look.label} checked={value} onChange={set} />;
    const own = path ? faultsAt(faults, path, code ? undefined : look.label) : [];
    if (!code)
      return <Field key={name} {...shown} value={value} onChange={set} errors={own.map(({ message }) => message)} />;
    const { label, hint, placeholder } = look;
    const editor = { label, hint, placeholder, language: code[0], rows: code[1] };
    return <CodeField key={name} {...editor} value={value} onChange={set} faults={own} />;
  });
}
