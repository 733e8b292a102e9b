import { type ReactNode, useEffect, useState } from "react";
import { changeQuery, useRoute } from "../data/route.ts";
import { Field } from "./field.tsx";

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
}): ReactNode {
  const kept = useRoute().query.get(name) ?? "";
  const [typed, setTyped] = useState<string>();
  useEffect(() => {
    if (typed === undefined) return undefined;
    const timer = setTimeout(
      () => {
        changeQuery({ [name]: typed, page: undefined });
        setTyped(undefined);
      },
      field.choices ? 0 : TYPING_MS,
    );
    return () => clearTimeout(timer);
  }, [typed, name, field.choices]);
  return <Field {...field} type={field.choices ? undefined : "search"} value={typed ?? kept} onChange={setTyped} />;
}
