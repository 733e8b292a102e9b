// The kinds that submit operations.

import { tokens } from "../../access/token-kind.ts";
import { clusters } from "../../clusters/kind.ts";
import { operations } from "../../engine/record/record.ts";
import { finalize, markAutomationDeleted } from "../../fleet/automations/delete.ts";
import { holdAutomation } from "../../fleet/automations/hold.ts";
import { presentAutomation } from "../../fleet/automations/present.ts";
import { automations } from "../../fleet/automations/record.ts";
import { type AutomationSpec, automationMasking, clustersNamedIn } from "../../fleet/automations/spec.ts";
import type { AutomationState } from "../../fleet/automations/state.ts";
import { automationSchema } from "../../fleet/automations/status.ts";
import { rememberDelivery } from "../../fleet/automations/webhooks/deliveries.ts";
import { definedAutomations } from "../../fleet/automations/write.ts";
import { holdChange } from "../../fleet/changes/parent.ts";
import { presentChange } from "../../fleet/changes/present.ts";
import { type ChangeState, changes, hasEnded } from "../../fleet/changes/record.ts";
import type { ChangeSpec } from "../../fleet/changes/spec.ts";
import { CHANGE_PHASES, changeSchema } from "../../fleet/changes/status.ts";
import { definedChanges } from "../../fleet/changes/submit.ts";
import { holdRollout } from "../../fleet/rollouts/hold.ts";
import { presentRollout } from "../../fleet/rollouts/present.ts";
import { isOver, type RolloutState, rollouts } from "../../fleet/rollouts/record.ts";
import type { RolloutSpec } from "../../fleet/rollouts/spec.ts";
import { ROLLOUT_PHASES, rolloutSchema } from "../../fleet/rollouts/status.ts";
import { definedRollouts } from "../../fleet/rollouts/submit.ts";
import { type Companion, cell, hash } from "../../store/companion.ts";
import { keys } from "../../store/keys.ts";
import { NAMESPACE_FIELD, terms } from "../../store/kind.ts";
import type { ResourceKind } from "./kind.ts";
import { isSource, sourcesIn, tokenOf } from "./references.ts";

export const rolloutKind: ResourceKind<RolloutState, RolloutSpec> = {
  kind: rollouts,
  title: "Rollout",
  schema: rolloutSchema,
  present: presentRollout,
  isOver: ({ state }) => isOver(state),
  defined: definedRollouts,
  references: {
    termsFor: (target) =>
      isSource(target) || target.kind === tokens
        ? ROLLOUT_PHASES.filter((phase) => !isOver({ phase })).map((phase) => terms.field("status.phase", phase))
        : [],
    async targetsOf(store, id) {
      const found = await store.get(rollouts, id);
      return found ? [...sourcesIn(found.shown, id.namespace), ...tokenOf(found.head.state.actor)] : [];
    },
  },
  portable: {
    companions: { targets: hash(keys.rolloutTargets), hold: cell(keys.rolloutHold) },
    async arrive(_engine, tx, { metadata, state }) {
      await holdRollout(tx, metadata);
      return isOver(state)
        ? undefined
        : `Roll-out "${metadata.name}" was ${state.phase}, and is Paused here for an admin.`;
    },
  },
};

export const changeKind: ResourceKind<ChangeState, ChangeSpec> = {
  kind: changes,
  title: "ClusterChange",
  schema: changeSchema,
  present: presentChange,
  isOver: ({ state }) => state.endTime !== undefined,
  defined: definedChanges,
  references: {
    termsFor: (target) =>
      isSource(target) || target.kind === tokens || target.kind === clusters
        ? CHANGE_PHASES.filter((phase) => !hasEnded({ phase })).map((phase) => terms.field("status.phase", phase))
        : [],
    async targetsOf(store, id) {
      const found = await store.get(changes, id);
      if (!found) return [];
      const cluster = { kind: clusters, namespace: id.namespace, name: found.shown.cluster };
      return [cluster, ...sourcesIn(found.shown, id.namespace), ...tokenOf(found.head.state.actor)];
    },
  },
  portable: {
    companions: { stages: hash(keys.changeStages) },
    async arrive(_engine, tx, { metadata, state }) {
      await holdChange(tx, metadata);
      return hasEnded(state)
        ? undefined
        : `Change "${metadata.name}" was ${state.phase}, and is Paused here for an admin.`;
    },
  },
};

/** Exports the delivery records, so that a redelivered webhook is still recognised as a repeat. */
const deliveries: Companion<unknown, string[]> = {
  pack: (store, _tx, { metadata }) => store.redis.zrange(keys.hookDeliveries(metadata), 0, "-1"),
  unpack(_store, tx, { metadata }, firings = []) {
    for (const firing of firings) rememberDelivery(tx, metadata, firing);
  },
};

export const automationKind: ResourceKind<AutomationState, AutomationSpec> = {
  kind: automations,
  title: "Automation",
  schema: automationSchema,
  present: presentAutomation,
  defined: definedAutomations,
  declarable: {
    masking: automationMasking,
    isSpec: true,
    prune: (_engine, tx, { metadata }) => markAutomationDeleted(tx, metadata),
    finish: finalize,
  },
  references: {
    termsFor: (target) => [
      isSource(target) || target.kind === tokens ? terms.all : terms.field(NAMESPACE_FIELD, target.namespace),
    ],
    async targetsOf(store, id) {
      const found = await store.get(automations, id);
      if (!found || found.head.metadata.deletionTimestamp) return [];
      const { namespace } = id;
      const specs = found.shown.templates.flatMap(({ operation }) => operation ?? []);
      return [
        ...clustersNamedIn(found.shown).map((name) => ({ kind: clusters, namespace, name })),
        ...specs.flatMap(({ after = [] }) => after.map((name) => ({ kind: operations, namespace, name }))),
        ...sourcesIn(found.shown, namespace),
        ...tokenOf(found.head.state.owner),
      ];
    },
  },
  portable: {
    companions: { deliveries },
    async arrive(_engine, tx, { metadata }) {
      await holdAutomation(tx, metadata);
      return `Automation "${metadata.name}" is held, and fires nothing until you resume it.`;
    },
  },
};
