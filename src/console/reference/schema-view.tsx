import { type ReactNode, useState } from "react";

export interface Schema {
  $ref?: string;
  type?: string | string[];
  description?: string;
  enum?: unknown[];
  properties?: Record<string, Schema>;
  required?: string[];
  items?: Schema;
  anyOf?: Schema[];
  allOf?: Schema[];
}

export type Schemas = Record<string, Schema>;

function resolved(schema: Schema, schemas: Schemas): Schema {
  const { $ref, allOf = [], ...own } = schema;
  const parts = [...allOf, ...($ref ? [schemas[$ref.split("/").at(-1) ?? ""] ?? {}] : [])].map((part) =>
    resolved(part, schemas),
  );
  return [...parts, own].reduce((all, part) => ({
    ...all,
    ...part,
    properties: { ...all.properties, ...part.properties },
  }));
}

function typeOf(schema: Schema): string {
  if (schema.$ref) return schema.$ref.split("/").at(-1) ?? "";
  if (schema.enum) return schema.enum.join(" | ");
  if (schema.items) return `${typeOf(schema.items)}[]`;
  return (
    schema.anyOf?.map(typeOf).join(" | ") ??
    (schema.allOf?.[0] ? typeOf(schema.allOf[0]) : [schema.type ?? "any"].flat().join(" | "))
  );
}

/** Its content is made only when it is open, as the whole tree of fields is very large. */
export function Folded({ summary, children }: { summary: ReactNode; children: () => ReactNode }): ReactNode {
  const [isOpen, setIsOpen] = useState(false);
  return (
    <details onToggle={({ currentTarget }) => setIsOpen(currentTarget.open)}>
      <summary>{summary}</summary>
      {isOpen && <div className="nested">{children()}</div>}
    </details>
  );
}

export function SchemaView({
  name,
  schema,
  schemas,
  isRequired,
}: {
  name: string;
  schema: Schema;
  schemas: Schemas;
  isRequired?: boolean;
}): ReactNode {
  const whole = resolved(schema, schemas);
  const { properties = {}, required = [], anyOf = [] } = whole.items ? resolved(whole.items, schemas) : whole;
  const inner = [
    ...Object.entries(properties),
    ...anyOf.filter(({ $ref }) => $ref).map((choice) => ["either", choice] as const),
  ];
  const line = (
    <>
      <code>{name}</code>{" "}
      <span className="muted">
        {typeOf(schema)}
        {isRequired && ", required"}
      </span>{" "}
      {whole.description}
    </>
  );
  if (inner.length === 0) return <p className="leaf">{line}</p>;
  return (
    <Folded summary={line}>
      {() =>
        inner.map(([field, part], index) => (
          <SchemaView key={index} name={field} schema={part} schemas={schemas} isRequired={required.includes(field)} />
        ))
      }
    </Folded>
  );
}
