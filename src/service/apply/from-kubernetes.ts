// A repository of custom resources also holds Kubernetes' own ConfigMaps and Secrets. Its plan compares them with those.

import { permitOf } from "../../access/permit-definition.ts";
import { ADMIN } from "../../access/rights.ts";
import type { Engine } from "../../engine/engine.ts";
import { DEFAULT_NAMESPACE, nameSchema, namespaceSchema, type ResourceId } from "../../model/envelope.ts";
import { isObject } from "../../model/json.ts";
import { labelOf, unlessProblem } from "../../model/problem.ts";
import type { SourceDocument } from "../../platform/yaml/documents.ts";
import { type Definition, writeDefinition } from "../../sources/definition.ts";
import { configMaps, secrets } from "../../sources/kinds.ts";
import type { OutsideSources, SourceKind } from "../../sources/reference.ts";
import type { Transaction } from "../../store/transaction.ts";

interface Found {
  kind: SourceKind;
  id: ResourceId;
  value: object;
}

export interface Rehearsal {
  /** It does not see the originals in Kubernetes, so references lead to the copies. */
  engine: Engine;
  /** Puts the copies into a transaction that is never committed. */
  copyInto: (tx: Transaction) => Promise<Transaction>;
}

const definitionOf = (kind: SourceKind): Definition => (kind === "Secret" ? secrets : configMaps);

async function find(engine: Engine, { value }: SourceDocument, home: string): Promise<Found[]> {
  const { kind, metadata, type } = isObject(value) ? value : {};
  if ((kind !== "ConfigMap" && kind !== "Secret") || !isObject(metadata)) return [];
  const id = {
    namespace: namespaceSchema.safeParse(metadata.namespace).data ?? home,
    name: nameSchema.safeParse(metadata.name).data ?? "",
  };
  if (!id.name || (await engine.store.head(definitionOf(kind), id))) return [];
  const data = await engine.outside.read(kind, id.namespace, id.name);
  // Only the data is read, so the rest is taken to be as the document has it.
  return data
    ? [{ kind, id, value: { metadata, ...(kind === "Secret" ? { type, stringData: data } : { data }) } }]
    : [];
}

export async function withKubernetesCopies(
  engine: Engine,
  documents: SourceDocument[],
  namespace = DEFAULT_NAMESPACE,
): Promise<Rehearsal> {
  const found: Found[] = [];
  for (const document of engine.settings.objectRights ? documents : [])
    found.push(...(await find(engine, document, namespace)));
  const copied = new Set(found.map(({ kind, id }) => labelOf(kind, id)));
  const outside: OutsideSources = {
    ...engine.outside,
    read: async (kind, namespace, name, part) =>
      copied.has(labelOf(kind, { namespace, name })) ? undefined : engine.outside.read(kind, namespace, name, part),
  };
  return {
    engine: { ...engine, outside },
    async copyInto(tx) {
      for (const { kind, id, value } of found) {
        const [definition, write] = [definitionOf(kind), { value, target: id, mode: "apply" } as const];
        // Without its copy, the document is planned as a new one.
        await writeDefinition(engine.store, tx, definition, write, permitOf(ADMIN, definition)).catch(unlessProblem);
      }
      return tx;
    },
  };
}
