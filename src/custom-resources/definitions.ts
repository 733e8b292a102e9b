// The CustomResourceDefinitions, made from the API's schemas.

import { z } from "zod";
import { faultSchema } from "../model/findings.ts";
import { conditionsSchema } from "./conditions.ts";
import { type Column, CUSTOM_KINDS, type CustomKind, conditionsFieldOf, isCluster, isOperation } from "./kinds.ts";
import { kubeanClusterStatusSchema, kubeanOperationStatusSchema, retiredFieldsSchema } from "./kubean-status.ts";
import { runOf } from "./runs.ts";
import { type Structural, structuralOf } from "./structural.ts";

const commonStatusSchema = z.object({
  observedGeneration: z.int().meta({ description: "The generation of the object that this status is about." }),
  reason: z.string().meta({ description: "A code for why it is, or is not, Ready." }),
  message: z.string().meta({ description: "The same in words." }),
  errors: z.array(faultSchema).meta({ description: "Why the object is not accepted. It is looked at again." }),
});

const runStatusSchema = z.object({
  observedRetry: z
    .int()
    .meta({ description: "The last number of the annotation clusterops.io/retry that was dealt with." }),
});

const operationStatusSchema = z.object({
  action: z.string().meta({ description: "The main step's action. A script is cut to its first line." }),
  hasModified: z.boolean().meta({ description: "The spec was edited after it was accepted, which has no effect." }),
});

/** Without it, tools would take an object that nothing has read for a healthy one. */
const UNSEEN = {
  reason: "NotSeen",
  message: "clusterops has not read it. Is the service running, and does it serve this namespace?",
};

function fieldsOf(schema: z.ZodType | undefined): Record<string, Structural> {
  return (schema && structuralOf(schema, { isChecked: false }).properties) ?? {};
}

function partOf({ served }: CustomKind, part: "spec" | "status"): z.ZodType | undefined {
  return (served.schema as z.ZodObject<Record<string, z.ZodType>>).shape[part];
}

function specOf(kind: CustomKind): Structural {
  const spec = structuralOf(partOf(kind, "spec") ?? z.object(), { isChecked: true });
  const retired = kind.isKubean && isOperation(kind) ? fieldsOf(retiredFieldsSchema) : {};
  return { ...spec, description: "What is wanted.", properties: { ...spec.properties, ...retired } };
}

function statusOf(kind: CustomKind): Structural {
  const ofApi = Object.entries(fieldsOf(partOf(kind, "status"))).filter(([name]) => !kind.omitted?.includes(name));
  const properties = {
    ...Object.fromEntries(ofApi),
    ...fieldsOf(commonStatusSchema),
    ...(runOf(kind) && fieldsOf(runStatusSchema)),
    ...(isOperation(kind) && fieldsOf(operationStatusSchema)),
    ...(kind.isKubean && isOperation(kind) && fieldsOf(kubeanOperationStatusSchema)),
    ...(kind.isKubean && isCluster(kind) && fieldsOf(kubeanClusterStatusSchema)),
    [conditionsFieldOf(kind)]: structuralOf(conditionsSchema, { isChecked: false }),
  };
  const ready = { type: "Ready", status: "Unknown", ...UNSEEN, lastTransitionTime: "1970-01-01T00:00:00Z" };
  const unseen = { observedGeneration: -1, ...UNSEEN, [conditionsFieldOf(kind)]: [ready] };
  return { type: "object", description: "What clusterops has seen and done.", default: unseen, properties };
}

function columnsOf(kind: CustomKind): object[] {
  const ready = `.status.${conditionsFieldOf(kind)}[?(@.type=="Ready")]`;
  const columns: Column[] = [
    ...kind.columns,
    ["Ready", `${ready}.status`],
    ["Reason", `${ready}.reason`],
    ["Age", ".metadata.creationTimestamp", "date"],
  ];
  return [
    ...columns.map(([name, jsonPath, type = "string"]) => ({ name, type, jsonPath })),
    { name: "Message", type: "string", jsonPath: `${ready}.message`, priority: 1 },
  ];
}

function definitionOf(kind: CustomKind): object {
  const { group, version, path, resource, shortNames, description } = kind;
  const envelope = { apiVersion: { type: "string" }, kind: { type: "string" }, metadata: { type: "object" } };
  const properties = { ...envelope, spec: specOf(kind), status: statusOf(kind) };
  const required = isCluster(kind) ? undefined : ["spec"];
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: resource, labels: { "app.kubernetes.io/name": "clusterops" } },
    spec: {
      group,
      scope: kind.isKubean ? "Cluster" : "Namespaced",
      names: { kind: kind.kind, plural: path, singular: path.slice(0, -1), shortNames, categories: ["fleet"] },
      versions: [
        {
          name: version,
          served: true,
          storage: true,
          subresources: { status: {} },
          additionalPrinterColumns: columnsOf(kind),
          schema: { openAPIV3Schema: { type: "object", description, required, properties } },
        },
      ],
    },
  };
}

export function customResourceDefinitions(group?: string): object[] {
  return CUSTOM_KINDS.filter((kind) => kind.group === (group ?? kind.group)).map(definitionOf);
}
