import { formatId, type ResourceId } from "../model/envelope.ts";

/** One hash tag, so that one script may touch any of our keys. */
export const KEY_PREFIX = "{clusterops}:";

/** The value of `keys.format` from a restore's first write to its last. */
export const RESTORING = "restoring";

/** Every key that the service writes, but for BullMQ's own under `queue`. */
export const keys = {
  /** The version of this layout, or `RESTORING`. */
  format: `${KEY_PREFIX}format`,
  /** The installation's id and digest key, encrypted. */
  identity: `${KEY_PREFIX}identity`,
  /** The counter behind resourceVersion. */
  version: `${KEY_PREFIX}version`,
  /** The counter that orders the entries of lanes and other queues. */
  tickets: `${KEY_PREFIX}tickets`,
  /** A stream of the latest changes, for watches. */
  events: `${KEY_PREFIX}events`,
  /** The pub/sub channel whose messages name the topic that changed. */
  signals: `${KEY_PREFIX}signals`,
  /** Clusters by when a worker must next reconcile them. It serves as outbox, poll timer and sweep index. */
  due: `${KEY_PREFIX}due`,
  /** For each due cluster, a mark that changes whenever it gets new work. */
  dueMarks: `${KEY_PREFIX}due-marks`,
  /** The equivalents of `due` and `dueMarks` for roll-outs. */
  dueRollouts: `${KEY_PREFIX}due-rollouts`,
  dueRolloutMarks: `${KEY_PREFIX}due-rollout-marks`,
  /** The same for changes. */
  dueChanges: `${KEY_PREFIX}due-changes`,
  dueChangeMarks: `${KEY_PREFIX}due-change-marks`,
  /** The same for clusters that follow their definitions. */
  dueFollowers: `${KEY_PREFIX}due-followers`,
  dueFollowerMarks: `${KEY_PREFIX}due-follower-marks`,
  /** The attempts that count against the fleet's limit. */
  slots: `${KEY_PREFIX}slots`,
  /** Clusters that wait for a slot, in the order of their turns. */
  slotQueue: `${KEY_PREFIX}slot-queue`,
  /** Attempts whose log or clean-up needs a worker, by when that worker's lease ends. */
  openAttempts: `${KEY_PREFIX}open-attempts`,
  /** The workers that share Jobs' logs, by when each one's entry expires. The key expires while there are few logs. */
  collectors: `${KEY_PREFIX}collectors`,
  /** Automations by when a worker must next reconcile them. It keeps schedules firing if the queue loses them. */
  dueAutomations: `${KEY_PREFIX}due-automations`,
  /** While a backup runs, the keys and the index members that have changed since it began. */
  journal: `${KEY_PREFIX}journal`,
  /** Set by a restore, until all that began after the backup has ended or been adopted. */
  mayHaveStrays: `${KEY_PREFIX}may-have-strays`,
  /** Set from when Redis is found to have lost writes until unfinished work is held. Nothing commits meanwhile. */
  lostWrites: `${KEY_PREFIX}lost-writes`,
  /** The ids of events that no worker has yet handed to their notifiers. */
  outbox: `${KEY_PREFIX}outbox`,
  outboxEvent: (id: string): string => `${KEY_PREFIX}outbox-event:${id}`,
  /** Pending deliveries, by when the sweep must ensure that each has a job. */
  deliveriesDue: `${KEY_PREFIX}deliveries-due`,
  /** How a notifier's last tries went. */
  notifierHealth: (uid: string): string => `${KEY_PREFIX}notifier-health:${uid}`,
  /** The uids of deleted notifiers whose deliveries are still to be removed. */
  deletedNotifiers: `${KEY_PREFIX}deleted-notifiers`,
  /** Clusters that may have a kubeconfig, by when a worker next probes their API server. */
  probes: `${KEY_PREFIX}probes`,
  /** A hash of what is known of the images and commits that playbooks have run from, by namespace and name. */
  installers: `${KEY_PREFIX}installers`,
  /** The custom resources that have a link, so that one which is deleted while no worker runs is noticed. */
  linkedObjects: `${KEY_PREFIX}linked-objects`,
  queue: `${KEY_PREFIX}queue`,

  /** Audit entries by their id, which is their time. */
  audit: (trail: string): string => `${KEY_PREFIX}audit:${trail}`,
  record: (plural: string, id: ResourceId): string => `${KEY_PREFIX}record:${plural}:${formatId(id)}`,
  /** The custom resource that a resource belongs to. */
  link: (plural: string, id: ResourceId): string => `${KEY_PREFIX}link:${plural}:${formatId(id)}`,
  /** A sorted set of record ids, oldest first. */
  index: (plural: string, term: string): string => `${KEY_PREFIX}index:${plural}:${term}`,
  /** A frozen input, with its reference count. */
  text: (hash: string): string => `${KEY_PREFIX}text:${hash}`,
  /** The names of a cluster's unfinished operations, in order. */
  lane: (cluster: ResourceId): string => `${KEY_PREFIX}lane:${formatId(cluster)}`,
  /** Which attempts hold the lane, and which last changed the cluster. */
  laneState: (cluster: ResourceId): string => `${KEY_PREFIX}lane-state:${formatId(cluster)}`,
  /** The names of the operations that last joined the lane, by scope. */
  latest: (cluster: ResourceId): string => `${KEY_PREFIX}latest:${formatId(cluster)}`,
  /** What is known to be installed on a cluster, and how its unfinished operations would change that. */
  installation: (cluster: ResourceId): string => `${KEY_PREFIX}installation:${formatId(cluster)}`,
  /** What the last probe of a cluster's API showed. */
  health: (cluster: ResourceId): string => `${KEY_PREFIX}health:${formatId(cluster)}`,
  /** A cluster's nodes, as last observed. */
  observation: (cluster: ResourceId): string => `${KEY_PREFIX}observation:${formatId(cluster)}`,
  /** A cluster's node counts and conditions. */
  conditions: (cluster: ResourceId): string => `${KEY_PREFIX}conditions:${formatId(cluster)}`,
  /** The texts that hold the inventory and the variables of a cluster's last success. */
  lastInputs: (cluster: ResourceId): string => `${KEY_PREFIX}last-inputs:${formatId(cluster)}`,
  /** The inventories that last listed each of a cluster's nodes. */
  pastInventories: (cluster: ResourceId): string => `${KEY_PREFIX}past-inventories:${formatId(cluster)}`,
  /** Which variables a cluster's hosts were last given, and what was left half-way. */
  applied: (cluster: ResourceId): string => `${KEY_PREFIX}applied:${formatId(cluster)}`,
  /** What a cluster's last preflight found. */
  survey: (cluster: ResourceId): string => `${KEY_PREFIX}survey:${formatId(cluster)}`,
  /** A cluster's unfinished change, and whether that has reserved its lane. */
  clusterChange: (cluster: ResourceId): string => `${KEY_PREFIX}cluster-change:${formatId(cluster)}`,
  /** What a cluster that follows its definition last found and started. */
  following: (cluster: ResourceId): string => `${KEY_PREFIX}following:${formatId(cluster)}`,
  /** The rights that a session of the console had when it was signed out. */
  signedOut: (tokenUid: string): string => `${KEY_PREFIX}signed-out:${tokenUid}`,
  /** A cluster's failed operations that nothing has mended. */
  failures: (cluster: ResourceId): string => `${KEY_PREFIX}failures:${formatId(cluster)}`,
  /** The ids of a namespace's items that were dismissed from the list of what needs a person. */
  dismissed: (namespace: string): string => `${KEY_PREFIX}dismissed:${namespace}`,
  /** A change's stages, by their place in the order. */
  changeStages: (change: ResourceId): string => `${KEY_PREFIX}change-stages:${formatId(change)}`,
  /** The clusters that list a host, by a hash of its address and port. */
  hostUsers: (hash: string): string => `${KEY_PREFIX}host-users:${hash}`,
  /** The hashes under which a cluster appears in `hostUsers`. */
  claimedHosts: (cluster: ResourceId): string => `${KEY_PREFIX}claimed-hosts:${formatId(cluster)}`,
  /** The attempts that use a machine or are ready to, in order. The hash is the same as in `hostUsers`. */
  machineQueue: (hash: string): string => `${KEY_PREFIX}machine-queue:${hash}`,
  /** The fingerprints that were pinned when an attempt joined its machine queues, by machine hash. */
  machinePins: (attemptId: string): string => `${KEY_PREFIX}machine-pins:${attemptId}`,
  /** A hash of a cluster's pinned host keys, by address and port. They are public keys. */
  hostKeys: (cluster: ResourceId): string => `${KEY_PREFIX}host-keys:${formatId(cluster)}`,
  /** A hash of each host's last check, by name. */
  hostChecks: (cluster: ResourceId): string => `${KEY_PREFIX}host-checks:${formatId(cluster)}`,
  /** The unfinished operations that need a resource. */
  neededBy: (plural: string, id: ResourceId): string => `${KEY_PREFIX}needed-by:${plural}:${formatId(id)}`,
  /** Each cluster's part in a roll-out, by its place in the order. */
  rolloutTargets: (rollout: ResourceId): string => `${KEY_PREFIX}rollout-targets:${formatId(rollout)}`,
  /** While a roll-out is paused, halted or cancelled, why its operations may not start. */
  rolloutHold: (rollout: ResourceId): string => `${KEY_PREFIX}rollout-hold:${formatId(rollout)}`,
  uniqueKey: (namespace: string, hash: string): string => `${KEY_PREFIX}unique:${namespace}/${hash}`,
  idempotencyKey: (namespace: string, hash: string): string => `${KEY_PREFIX}idempotency:${namespace}/${hash}`,
  idempotencyKeysOf: (operation: ResourceId): string => `${KEY_PREFIX}idempotency-of:${formatId(operation)}`,
  /** Hashes of the webhook deliveries that an automation has taken, oldest first. */
  hookDeliveries: (automation: ResourceId): string => `${KEY_PREFIX}hook-deliveries:${formatId(automation)}`,
  /** A stream of chunks, each under the offset of its end. */
  log: (attemptId: string): string => `${KEY_PREFIX}log:${attemptId}`,
  logState: (attemptId: string): string => `${KEY_PREFIX}log-state:${attemptId}`,
  /** Where an archived log is. It is a list of one, so that a deletion can move it without reading it. */
  logPointer: (attemptId: string): string => `${KEY_PREFIX}log-at:${attemptId}`,
  /** Closed logs that are still in Redis, by when a worker may next try to archive them. */
  logsToArchive: `${KEY_PREFIX}logs-to-archive`,
  /** The pointers of deleted logs, until a worker moves their objects to `looseLogObjects`. */
  deletedLogPointers: `${KEY_PREFIX}deleted-log-pointers`,
  /** Objects that may be in the archive with no log pointing to them, by when they are to be removed. */
  looseLogObjects: `${KEY_PREFIX}loose-log-objects`,
  /** Artifacts' objects that no record points to, as `STEM BYTES`, by when they are to be removed. */
  looseArtifacts: `${KEY_PREFIX}loose-artifacts`,
  /** Clusters that have artifacts, by when a worker next prunes those. */
  dueArtifacts: `${KEY_PREFIX}due-artifacts`,
  /** The backups and exports that are copying artifacts. No loose object is removed while it exists. It expires. */
  artifactCopies: `${KEY_PREFIX}artifact-copies`,
  /** A hash of how far each set of artifacts has been imported. It expires. */
  artifactImports: `${KEY_PREFIX}artifact-imports`,
  /** The combined state of an attempt's reports. */
  findings: (attemptId: string): string => `${KEY_PREFIX}findings:${attemptId}`,
};
