// The kinds that users define, and that start nothing by themselves.

import type { z } from "zod";
import { closedAmong } from "../../access/permit-definition.ts";
import { type TokenSpec, type TokenState, tokenSchema, tokens } from "../../access/token-kind.ts";
import { gistOfToken, presentToken } from "../../access/tokens.ts";
import { clusters } from "../../clusters/kind.ts";
import { clusterSchema } from "../../clusters/schema.ts";
import { presentCluster } from "../../engine/reading/present-cluster.ts";
import { bodyFor } from "../../engine/reading/view.ts";
import { deleteCluster, markClusterDeleted, purgeCluster } from "../../engine/retention/delete-cluster.ts";
import { type DefinedKind, define, trackCluster } from "../../engine/submission/define.ts";
import { holdFollowing } from "../../engine/submission/following.ts";
import { type NotifierRecord, notifiers } from "../../fleet/notifiers/kind.ts";
import { deleteNotifier, eraseNotifier } from "../../fleet/notifiers/manage.ts";
import { presentNotifier } from "../../fleet/notifiers/present.ts";
import { type NotifierSpec, notifierSchema } from "../../fleet/notifiers/schema.ts";
import { artifactSets, manifests } from "../../fleet/versions/kinds.ts";
import { artifactSetSchema, manifestSchema } from "../../fleet/versions/schema.ts";
import { mapValues } from "../../model/json.ts";
import { concealEntries } from "../../platform/secrets/masks.ts";
import { MASK } from "../../platform/secrets/secret-names.ts";
import { type Definition, deleteDefinition, requireUnneeded } from "../../sources/definition.ts";
import { configMapMasking, configMaps, type SourceBody, type SourceState, secrets } from "../../sources/kinds.ts";
import { configMapSchema, secretSchema } from "../../sources/schema.ts";
import type { Listed } from "../../store/kind.ts";
import { ATTACHMENTS } from "../wiring.ts";
import type { Declarable, ResourceKind } from "./kind.ts";
import { referringToSources } from "./references.ts";

function definitionOf(kind: Definition): DefinedKind {
  return { kind, requestSchema: kind.requestSchema, define: (engine, tx, write) => define(engine, tx, kind, write) };
}

/** For a kind that owns nothing beside its record. */
function plainDeclarable(kind: Definition): Declarable {
  return {
    masking: kind.masking,
    async prune(_engine, tx, head) {
      await requireUnneeded(tx, kind, head.metadata);
      tx.erase(kind, head);
    },
  };
}

function concealSource(shown: SourceBody, closed: string[]): SourceBody {
  const binaryData =
    shown.binaryData && mapValues(shown.binaryData, (value, key) => (closed.includes(key) ? MASK : value));
  return { ...shown, data: concealEntries(configMapMasking, shown.data, closed), binaryData };
}

function sourceKind(kind: typeof configMaps | typeof secrets, schema: z.ZodType): ResourceKind {
  return {
    kind,
    title: kind.kind,
    schema,
    async present(view, item: Listed<SourceState, SourceBody>) {
      const { head, shown } = item;
      const keys = Object.keys({ ...shown.data, ...shown.binaryData });
      const closed = closedAmong(keys, view.caller, kind, head.metadata.namespace);
      const body = await bodyFor(view, kind, item, { masking: kind.masking, closed, conceal: concealSource });
      return { apiVersion: kind.apiVersion, kind: kind.kind, metadata: head.metadata, ...body };
    },
    defined: definitionOf(kind),
    declarable: plainDeclarable(kind),
    portable: { takesEdits: true },
    remove: (engine, id) => deleteDefinition(engine.store, kind as Definition, id),
  };
}

export const configMapKind = sourceKind(configMaps, configMapSchema);
export const secretKind = sourceKind(secrets, secretSchema);

export const clusterKind: ResourceKind = {
  kind: clusters,
  title: "Cluster",
  schema: clusterSchema,
  present: presentCluster,
  defined: definitionOf(clusters),
  declarable: {
    masking: clusters.masking,
    isSpec: true,
    prune: (engine, tx, { metadata }) => markClusterDeleted(engine, tx, metadata),
    finish: ({ engine }, { metadata }) => purgeCluster(engine, metadata),
  },
  remove: deleteCluster,
  references: referringToSources(clusters),
  portable: {
    takesEdits: true,
    companions: ATTACHMENTS,
    async arrive(engine, tx, { metadata }) {
      await trackCluster(engine, tx, metadata);
      return (await holdFollowing(tx, metadata))
        ? `Cluster "${metadata.name}" follows its definition, but starts no change until you resume it.`
        : undefined;
    },
  },
};

export const notifierKind: ResourceKind = {
  kind: notifiers,
  title: "Notifier",
  schema: notifierSchema,
  present: ({ engine }, { head }: Listed<NotifierSpec, NotifierSpec>) => presentNotifier(engine.store, head),
  defined: definitionOf(notifiers),
  declarable: {
    masking: notifiers.masking,
    isSpec: true,
    prune: (_engine, tx, head: NotifierRecord) => eraseNotifier(tx, head),
  },
  remove: ({ store }, id) => deleteNotifier(store, id),
  references: referringToSources(notifiers),
  portable: { takesEdits: true },
};

/** kubean's kinds that describe versions. A viewer sees them whole, but for their passwords. */
function versionsKind(kind: Definition, schema: z.ZodType): ResourceKind {
  return {
    kind,
    title: kind.kind,
    schema,
    async present(view, item) {
      const body = await bodyFor(view, kind, item, { masking: kind.masking, closed: [], conceal: (shown) => shown });
      return { apiVersion: kind.apiVersion, kind: kind.kind, metadata: item.head.metadata, ...(body as object) };
    },
    defined: definitionOf(kind),
    declarable: plainDeclarable(kind),
    portable: { takesEdits: true },
    remove: (engine, id) => deleteDefinition(engine.store, kind, id),
  };
}

export const manifestKind = versionsKind(manifests, manifestSchema);
export const artifactSetKind = versionsKind(artifactSets, artifactSetSchema);

/** Tokens are left out of an export: each service issues its own. */
export const tokenKind: ResourceKind<TokenState, TokenSpec> = {
  kind: tokens,
  title: "Token",
  schema: tokenSchema,
  readers: { role: "admin" },
  gistOf: gistOfToken,
  present: ({ tx }, token) => presentToken(token, tx.now()),
};
