import type { ReactNode } from "react";
import { useUrlQuery } from "../data/route.ts";
import { useLive } from "../data/use-live.ts";
import { Filter } from "../parts/field.tsx";
import { Empty } from "../parts/notice.tsx";
import { Loaded, Page, Section } from "../parts/page.tsx";
import { useSession } from "../session/session.ts";
import { Folded, type Schema, type Schemas, SchemaView } from "./schema-view.tsx";

type Content = Record<string, { schema: Schema }>;

interface Reply {
  $ref?: string;
  description?: string;
  content?: Content;
}

interface Call {
  summary: string;
  tags: string[];
  parameters?: { name: string; in: string; required?: boolean; description?: string; schema: Schema }[];
  requestBody?: { content: Content };
  responses: Record<string, Reply>;
}

interface OpenApi {
  paths: Record<string, Record<string, Call>>;
  components: { schemas: Schemas; responses: Record<string, Reply> };
}

function CallDetails({ call, components }: { call: Call; components: OpenApi["components"] }): ReactNode {
  const { schemas, responses } = components;
  const bodyOf = (content: Content = {}): Schema => Object.values(content)[0]?.schema ?? {};
  return (
    <>
      {call.parameters?.map(({ name, in: place, required, description, schema }) => (
        <SchemaView
          key={name}
          name={`${name} (${place})`}
          schema={{ description, ...schema }}
          schemas={schemas}
          isRequired={required}
        />
      ))}
      {call.requestBody && <SchemaView name="body" schema={bodyOf(call.requestBody.content)} schemas={schemas} />}
      {Object.entries(call.responses).map(([status, reply]) => {
        const { description, content } = responses[reply.$ref?.split("/").at(-1) ?? ""] ?? reply;
        return <SchemaView key={status} name={status} schema={{ ...bodyOf(content), description }} schemas={schemas} />;
      })}
    </>
  );
}

function Calls({ document: { paths, components } }: { document: OpenApi }): ReactNode {
  const wanted = (useUrlQuery().get("find") ?? "").trim().toLowerCase();
  const calls = Object.entries(paths)
    .filter(([path]) => !path.startsWith("/api/v1/namespaces/"))
    .flatMap(([path, methods]) =>
      Object.entries(methods).map(([method, call]) => ({ ...call, line: `${method.toUpperCase()} ${path}` })),
    )
    .filter(({ line, summary }) => `${line} ${summary}`.toLowerCase().includes(wanted));
  if (calls.length === 0) return <Empty>No route matches. Try a word such as retry.</Empty>;
  return [...new Set(calls.map(({ tags }) => tags[0] ?? ""))].map((tag) => (
    <Section key={tag} title={tag}>
      <div className="reference">
        {calls
          .filter(({ tags }) => tags[0] === tag)
          .map((call) => (
            <Folded
              key={call.line}
              summary={
                <>
                  <code>{call.line}</code> <span className="muted">{call.summary}</span>
                </>
              }
            >
              {() => <CallDetails call={call} components={components} />}
            </Folded>
          ))}
      </div>
    </Section>
  ));
}

export function ReferencePage(): ReactNode {
  const { client } = useSession();
  const live = useLive(["openapi"], async (signal) => (await client.openApi({ signal })) as OpenApi, false);
  return (
    <Page
      title="API reference"
      actions={
        <a className="button" href="openapi.json">
          openapi.json
        </a>
      }
    >
      <p>
        Send <code>Authorization: Bearer TOKEN</code>, and a body as JSON or YAML. A resource's paths also exist under{" "}
        <code>{"/api/v1/namespaces/{namespace}"}</code>.
      </p>
      <search className="filters">
        <Filter name="find" label="Find a route" />
      </search>
      <Loaded live={live}>{(document) => <Calls document={document} />}</Loaded>
    </Page>
  );
}
