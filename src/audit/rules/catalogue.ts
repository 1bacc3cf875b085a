export const SEVERITIES = ['error', 'warning', 'info'] as const;
export type Severity = (typeof SEVERITIES)[number];

export interface Rule {
  readonly severity: Severity;
  readonly summary: string;
  readonly fix: string;
  /** The built-in scenario that demonstrates it. */
  readonly scenario: string;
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
    fix: 'Upgrade to each series on the way, and run "rabbitmqctl enable_feature_flag all" after each.',
    scenario: 'upgrade-from-3.13',
  },
  'mirroring-refused': {
    severity: 'error',
    summary:
      'Mirroring is gone from 4.0 on. An import stops at this policy, an upgraded node does not boot beside its peers while it is set, and its queues have one copy.',
    fix: 'Move its queues to quorum queues, then take the "ha-" keys out of the policy.',
    scenario: 'mirrors-after-upgrade',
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
      'Dead letters reach no queue. They are dropped without a word or, if at least once, pile up in their source.',
    fix: 'Declare the dead-letter exchange, and bind a durable queue to it with the key that the dead letters carry.',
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
    fix: 'Add it to "vhosts".',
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
      'From 4.3.5 on the broker refuses a topic binding with more than two "#" wildcards. An import stops there.',
    fix: 'Write its key with two "#" at most. The audit goes on without it.',
    scenario: 'definitions-import',
  },
  'malformed-entry': {
    severity: 'error',
    summary: 'The audit can tell what this entry means, but an import stops at it or misreads it.',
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
    summary:
      'A message that is requeued more often than the delivery limit is dropped: there is no dead-letter exchange.',
    fix: 'Set "dead-letter-exchange" in its policy, and bind a quorum queue to that exchange.',
    scenario: 'delivery-limit',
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
    summary:
      'RabbitMQ 4.x refuses this mirroring policy, and a mirrored queue can lose confirmed messages in a partition.',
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
  'entry-skipped': {
    severity: 'warning',
    summary: 'An import skips this entry without an error.',
    fix: 'Rename it, or remove it.',
    scenario: 'definitions-import',
  },
  'not-audited': {
    severity: 'warning',
    summary: 'The audit went on without this, so what it says of the queues may be wrong.',
    fix: 'Join included files into one, fill in variables, and write patterns with plain regular expressions.',
    scenario: 'policy-priority',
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
} as const satisfies Record<string, Rule>;

export type FindingId = keyof typeof RULES;
export const FINDING_IDS = Object.keys(RULES) as [FindingId, ...FindingId[]];

export interface FindingSubject {
  readonly kind: 'queue' | 'exchange' | 'binding' | 'policy' | 'vhost' | 'setting' | 'upgrade';
  /** Null for what is in no vhost. */
  readonly vhost: string | null;
  readonly name: string;
  readonly detail?: string | undefined;
}

/** One rule, broken by one thing. */
export interface Hit extends FindingSubject {
  readonly id: FindingId;
}
