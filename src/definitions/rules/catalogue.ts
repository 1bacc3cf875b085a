import type { Place } from '../../base/place.js';

export const SEVERITIES = ['error', 'warning', 'info'] as const;
export type Severity = (typeof SEVERITIES)[number];

export interface AuditRule {
  readonly severity: Severity;
  readonly summary: string;
  readonly fix: string;
  /** The built-in scenario that demonstrates it, if one does. */
  readonly scenario: string | null;
}

const TO_QUORUM = 'declare a quorum queue ("x-queue-type": "quorum") and move the traffic to it';

/** Worst first. An id is never renamed or reused: waivers and scripts name them. */
export const RULES = {
  'setting-stops-boot': {
    severity: 'error',
    summary: 'A node does not boot with this setting.',
    fix: 'Correct the setting, or remove it.',
    scenario: 'settings-refused',
  },
  'setting-unknown': {
    severity: 'error',
    summary:
      'Neither the broker nor a bundled plugin knows this setting, and a node does not boot with one that is unknown.',
    fix: "Correct its name, or remove it. If it is a third party's plugin's, waive this.",
    scenario: 'settings-refused',
  },
  'upgrade-skips-series': {
    severity: 'error',
    summary: 'A cluster cannot make this upgrade in one step.',
    fix: 'Upgrade to each series on the way. "audit --plan DIR" writes the steps down.',
    scenario: 'upgrade-from-3.13',
  },
  'mirroring-refused': {
    severity: 'error',
    summary:
      'Mirroring is gone from 4.0 on. An import stops at this policy, and an upgraded node does not boot beside its peers while it is set.',
    fix: 'Move its queues to quorum queues, then take the "ha-" keys out of the policy.',
    scenario: 'mirrors-after-upgrade',
  },
  'storage-not-kept': {
    severity: 'error',
    summary:
      'A broker in a new container or pod starts empty, and any upgrade makes a new one. What the audit says of faults holds only while the old one stays.',
    fix: 'Give each broker a volume of its own for its data. If the data may go, waive this.',
    scenario: 'container-volume-lost',
  },
  'hostname-not-kept': {
    severity: 'error',
    summary:
      'A new container or pod gets a new host name, after which the data folder is named. So the broker starts empty beside its old data.',
    fix: 'Set "hostname" to the host name that the broker has now.',
    scenario: 'container-renamed',
  },
  'non-durable-queue': {
    severity: 'error',
    summary:
      'A non-durable queue is gone after its node restarts, with every message, persistent and confirmed or not.',
    fix: 'Declare it durable, best as a quorum queue. If it is transient on purpose, waive this.',
    scenario: 'restart-matrix',
  },
  'dead-letter-nowhere': {
    severity: 'error',
    summary:
      'Dead letters reach no other queue. They are dropped without a word or, if at least once, pile up in their source.',
    fix: 'Bind a durable queue to the dead-letter exchange with the key that they carry, and give that queue no way back to itself.',
    scenario: 'dead-letter-nowhere',
  },
  'dangling-binding': {
    severity: 'error',
    summary: 'A binding names something that the file does not define. An import stops there.',
    fix: 'Define what is missing, or remove the binding.',
    scenario: 'definitions-import',
  },
  'vhost-undeclared': {
    severity: 'error',
    summary: 'A vhost is used and is not under "vhosts". An import stops there, unless the broker has it already.',
    fix: 'Add it to "vhosts", or give the file that defines it.',
    scenario: 'definitions-import',
  },
  'queue-refused': {
    severity: 'error',
    summary: 'The broker does not declare this queue. An import stops there, or leaves the queue out without a word.',
    fix: 'Correct the queue, or give it a type that takes what it asks for.',
    scenario: 'definitions-import',
  },
  'policy-refused': {
    severity: 'error',
    summary: 'The broker refuses this policy, and an import stops there. The audit goes on without it.',
    fix: 'Correct the policy, or remove it.',
    scenario: 'definitions-import',
  },
  'binding-refused': {
    severity: 'error',
    summary:
      'The broker refuses an unknown "x-match", and from 4.3.5 on a topic key with over two "#". An import stops there.',
    fix: 'Correct "x-match", or write its key with two "#" at most. The audit goes on without it.',
    scenario: 'definitions-import',
  },
  'malformed-entry': {
    severity: 'error',
    summary: 'An import stops at this entry, or misreads it.',
    fix: 'Write it as an export would: every key, and no quotes around true, false or a number.',
    scenario: 'definitions-import',
  },
  'unreplicated-queue': {
    severity: 'warning',
    summary:
      'A classic queue has one copy. It is down while its node is, is lost with that disk, and keeps messages through a restart only if persistent and confirmed.',
    fix: `On three nodes or more, ${TO_QUORUM}.`,
    scenario: 'replace-node',
  },
  'too-few-members': {
    severity: 'warning',
    summary: 'With fewer than three members, a quorum queue or a stream stops when one of them does.',
    fix: 'On three nodes or more, grow it to three: "rabbitmq-queues add_member", or "rabbitmq-streams add_replica".',
    scenario: 'too-few-members',
  },
  'delivery-limit-drops': {
    severity: 'warning',
    summary: 'A message that is requeued more often than the delivery limit is dropped: no other queue gets it.',
    fix: 'Set "dead-letter-exchange" in its policy, and bind a quorum queue to that exchange.',
    scenario: 'delivery-limit',
  },
  'overflow-ignored': {
    severity: 'warning',
    summary:
      'A quorum queue accepts "reject-publish-dlx" and treats it as "drop-head": when full it refuses nothing, and throws out its oldest confirmed messages.',
    fix: 'Set "overflow" to "reject-publish".',
    scenario: 'overflow-modes',
  },
  'expires-before-ttl': {
    severity: 'warning',
    summary:
      'A queue that expires takes its messages with it, and dead-letters none. Publishing does not keep it alive, so it can go before their time to live ends.',
    fix: 'Remove "expires", or have the publisher declare the queue again for each message, with an expiry beyond the time to live.',
    scenario: 'expires-before-ttl',
  },
  'link-ack-mode': {
    severity: 'warning',
    summary:
      'This link takes a message off its source before the destination has confirmed it, so a refusal or a failure there loses it.',
    fix: 'Set "ack-mode" to "on-confirm".',
    scenario: 'link-ack-modes',
  },
  'mirrors-split': {
    severity: 'warning',
    summary:
      'In a partition each side of a mirrored queue confirms on its own, and what one side confirmed is thrown away afterwards.',
    fix: 'Until they are quorum queues, set cluster_partition_handling to pause_minority, on three nodes or more.',
    scenario: 'mirrored-partition',
  },
  'import-before-peers': {
    severity: 'warning',
    summary:
      'A node imports its definitions at boot without waiting for its peers. In a new cluster, quorum queues and streams get members only on the nodes that have joined by then.',
    fix: 'Set cluster_formation.target_cluster_size_hint to the number of nodes.',
    scenario: 'import-before-peers',
  },
  'no-users': {
    severity: 'warning',
    summary:
      'A new node that imports definitions at boot makes no default user, and these have no user, so nobody can log in.',
    fix: 'Add "users" and their "permissions" to the definitions. If something adds a user later, waive this.',
    scenario: null,
  },
  'dead-letter-queue-unbound': {
    severity: 'warning',
    summary: 'By its name this is a dead-letter queue, but nothing is bound to it and no dead letter reaches it.',
    fix: 'Bind it to the dead-letter exchange of the queue that it is for. If an application publishes to it, waive this.',
    scenario: 'dead-letter-nowhere',
  },
  'dead-letter-weaker': {
    severity: 'warning',
    summary: 'Dead letters go to a queue that survives less than the one they left.',
    fix: 'Make the dead-letter queue as durable and as replicated as its source.',
    scenario: 'dead-letter-restart',
  },
  'dead-letter-at-most-once': {
    severity: 'warning',
    summary: 'Dead-lettering is at most once: a dead letter is lost if its new queue is down or refuses it.',
    fix: 'On a quorum queue, set both "dead-letter-strategy": "at-least-once" and "overflow": "reject-publish".',
    scenario: 'dead-letter-node-down',
  },
  'mirroring-deprecated': {
    severity: 'warning',
    summary: 'Mirroring is deprecated, and RabbitMQ 4.x refuses this policy.',
    fix: 'Before upgrading, move its queues to quorum queues and take the "ha-" keys out of the policy.',
    scenario: 'mirrors-to-quorum',
  },
  'non-durable-exchange': {
    severity: 'warning',
    summary:
      'Under Mnesia a non-durable exchange and its bindings are gone after the cluster restarts. Under Khepri, which new clusters have from 4.2 on, they stay.',
    fix: 'Declare it durable.',
    scenario: 'topology-mnesia',
  },
  'auto-delete-queue': {
    severity: 'warning',
    summary:
      'An auto-delete queue is deleted, with its messages, when its last consumer goes. Any fault can cause that.',
    fix: 'Declare it without "auto_delete". If it is transient on purpose, waive this.',
    scenario: 'auto-delete',
  },
  'queue-type-ignored': {
    severity: 'warning',
    summary: 'An import ignores the type that the file states, and makes a queue of another type.',
    fix: 'Put "x-queue-type" in its arguments, or "default_queue_type" in the "metadata" of its vhost.',
    scenario: 'definitions-import',
  },
  'policy-not-applied': {
    severity: 'warning',
    summary:
      'A policy matches this queue and none of it applies, because one of its keys is not for this type of queue.',
    fix: 'Give each type of queue a policy of its own, with "apply-to".',
    scenario: 'policy-priority',
  },
  'policy-tie': {
    severity: 'warning',
    summary: 'Policies of equal priority match this queue. Only one applies, and RabbitMQ does not promise which.',
    fix: 'Give them different priorities.',
    scenario: 'policy-priority',
  },
  'plugin-exchange': {
    severity: 'warning',
    summary:
      'This type of exchange needs a plugin. Without it an import stops there. The audit cannot follow its routing.',
    fix: 'Enable the plugin on every node before importing, and waive this.',
    scenario: 'definitions-import',
  },
  'plugin-missing': {
    severity: 'warning',
    summary: 'This needs a plugin that the files do not enable. Without it the broker refuses the entry.',
    fix: 'Enable the plugin on every node.',
    scenario: 'plugin-gone',
  },
  'upgrade-needs-plugin': {
    severity: 'warning',
    summary:
      'This plugin does not come with RabbitMQ. An upgraded node boots without it, and every publish to one of its exchanges then fails.',
    fix: 'Install a build for each series on the way together with the broker, or stop using the plugin first.',
    scenario: 'plugin-gone',
  },
  'upgrade-needs-change': {
    severity: 'warning',
    summary: 'A version on the way breaks this, or its release notes ask for a step first.',
    fix: 'Make the change before that version runs. "audit --plan DIR" lists all that each version breaks for clients.',
    scenario: 'old-clients-refused',
  },
  'entry-skipped': {
    severity: 'warning',
    summary: 'This entry has no effect, and an import gives no error.',
    fix: 'Rename it, or remove it.',
    scenario: 'definitions-import',
  },
  'two-replicas': {
    severity: 'warning',
    summary: 'A majority of two is two, so the quorum queues stop whenever either pod does.',
    fix: 'Run three replicas, or one.',
    scenario: 'too-few-members',
  },
  'ordered-start': {
    severity: 'warning',
    summary:
      'After every pod has stopped, the first is not ready until it finds its peers, and Kubernetes makes no other until it is ready.',
    fix: 'Set "podManagementPolicy" to Parallel.',
    scenario: 'restart-ordered',
  },
  'liveness-needs-peers': {
    severity: 'warning',
    summary:
      'This liveness probe fails while a node recovers or waits for its peers, so Kubernetes kills it and it begins again.',
    fix: 'Remove the probe, or have it run "rabbitmq-diagnostics ping".',
    scenario: 'liveness-kills',
  },
  'force-boot': {
    severity: 'warning',
    summary:
      'Under Mnesia, a node that is forced to boot does not wait for peers that have newer data, so what only they know can be lost.',
    fix: 'Turn it off, and set "podManagementPolicy" to Parallel.',
    scenario: 'force-boot',
  },
  'no-pre-stop-hook': {
    severity: 'warning',
    summary:
      'With no pre-stop hook that waits or drains, a pod stops even if a quorum queue needs it for its majority.',
    fix: 'Add a hook that runs "rabbitmq-upgrade await_online_quorum_plus_one" and then "rabbitmq-upgrade drain".',
    scenario: 'no-pre-stop-hook',
  },
  'grace-too-short': {
    severity: 'warning',
    summary:
      'The grace period can end while the pre-stop hook still waits for a peer, and Kubernetes then stops the broker all the same.',
    fix: 'Raise "terminationGracePeriodSeconds" well above the time that a pod takes to come back.',
    scenario: 'short-grace',
  },
  'no-disruption-budget': {
    severity: 'warning',
    summary: 'Nothing keeps Kubernetes from evicting a majority of the pods at once.',
    fix: 'Add a PodDisruptionBudget with "maxUnavailable: 1" that selects these pods, or give its file.',
    scenario: 'evict-two',
  },
  'pods-not-spread': {
    severity: 'warning',
    summary:
      'Nothing in these files keeps the pods on different machines, so the loss of one machine can take a majority.',
    fix: 'Add a "podAntiAffinity" or "topologySpreadConstraints" on kubernetes.io/hostname that selects these pods.',
    scenario: 'two-zones',
  },
  'watermark-over-limit': {
    severity: 'warning',
    summary:
      "The memory watermark is not kept below the container's limit, so the broker can be killed before its alarm holds publishers back.",
    fix: 'Set "vm_memory_high_watermark.absolute" to about 60% of the limit.',
    scenario: 'watermark-over-limit',
  },
  'memory-below-wal': {
    severity: 'warning',
    summary:
      'Quorum queues keep their write-ahead log in memory, and this limit is under three times its size. The log alone can then raise a memory alarm that stays, or get the broker killed.',
    fix: 'Raise the limit, or lower "raft.wal_max_size_bytes".',
    scenario: 'wal-fills-memory',
  },
  'plan-needs-decision': {
    severity: 'warning',
    summary:
      'Only "audit --plan" finds this. The plan could lose messages or refuse clients here, and cannot prevent it.',
    fix: 'Change the files as the runbook says, or waive this. Until then no move begins, and no rehearsal passes.',
    scenario: 'mirrors-to-quorum',
  },
  'not-audited': {
    severity: 'warning',
    summary: 'The audit went on without this, so it cannot pass.',
    fix: 'Do what its line says, and audit again. If it bears on no queue, waive this.',
    scenario: null,
  },
  'upgrade-needs-flags': {
    severity: 'info',
    summary: 'The upgrade needs feature flags, and no file shows which are enabled.',
    fix: 'Run "rabbitmqctl enable_feature_flag all" before each step of the upgrade.',
    scenario: 'flags-before-upgrade',
  },
  'framework-queues': {
    severity: 'info',
    summary: 'These belong to a framework or carry replies, and are temporary on purpose.',
    fix: 'Nothing, if their owner declares them again when it reconnects.',
    scenario: 'auto-delete',
  },
  'even-members': {
    severity: 'info',
    summary: 'An even number of members survives no more failures than one fewer, and an even split stops both halves.',
    fix: 'Use three members, or five.',
    scenario: 'too-few-members',
  },
  'policy-shadowed': {
    severity: 'info',
    summary:
      'Policies do not add up. Only the one of highest priority applies, so this queue goes without what another sets.',
    fix: 'Repeat the keys that it needs in the policy that wins.',
    scenario: 'policy-priority',
  },
  'lazy-mode': {
    severity: 'info',
    summary: 'Lazy mode is ignored from 3.12 on, and it never made a transient message outlive a restart.',
    fix: 'Remove "x-queue-mode" and "queue-mode". A quorum queue refuses the first, and takes no policy with the second.',
    scenario: 'restart-matrix',
  },
  'vhost-assumed': {
    severity: 'info',
    summary:
      'Entries name no vhost, as in the export of a single one. Such a file can be imported into a vhost, and not at boot.',
    fix: 'Import it with POST /api/definitions/VHOST, or add "vhost" to each entry.',
    scenario: 'definitions-import',
  },
} as const satisfies Record<string, AuditRule>;

export type FindingId = keyof typeof RULES;
export const FINDING_IDS = Object.keys(RULES) as [FindingId, ...FindingId[]];

/** The findings that each makes needless, of the same subject. None is more severe than the one that replaces it. */
export const REPLACES: Partial<Record<FindingId, readonly FindingId[]>> = {
  'storage-not-kept': ['hostname-not-kept'],
  'mirroring-refused': ['mirroring-deprecated'],
  'non-durable-queue': ['auto-delete-queue', 'lazy-mode'],
  'dead-letter-nowhere': ['dead-letter-at-most-once'],
  // What a fault would do to a queue that cannot exist.
  'queue-refused': [
    'non-durable-queue',
    'unreplicated-queue',
    'too-few-members',
    'delivery-limit-drops',
    'overflow-ignored',
    'dead-letter-at-most-once',
    'auto-delete-queue',
    'even-members',
    'lazy-mode',
  ],
  'queue-type-ignored': ['unreplicated-queue'],
};

export interface FindingSubject {
  readonly kind:
    | 'queue'
    | 'exchange'
    | 'binding'
    | 'policy'
    | 'vhost'
    | 'setting'
    | 'upgrade'
    | 'file'
    | 'shovel'
    | 'upstream'
    | 'plugin';
  /** Null for what is in no vhost. */
  readonly vhost: string | null;
  readonly name: string;
  readonly detail?: string | undefined;
  /** Absent if no file has it. */
  readonly at?: Place | undefined;
}

export type Found = readonly [id: FindingId, detail?: string];

/** One rule, broken by one thing. */
export interface Hit extends FindingSubject {
  readonly id: FindingId;
  /** Another name under which a waiver may know it. */
  readonly alias?: string | undefined;
  /** No waiver covers it. */
  readonly isUnwaivable?: boolean | undefined;
}
