// The sections of rabbitmq.conf that can bear on the nodes or the queues, from the broker's schema. Each other section
// is about clients, logs, metrics or a plugin's protocol, and a key outside every section is the finding `setting-unknown`.
import type { Conf } from '../../../base/conf.js';
import { anyOf } from '../harmless.js';
import { type Part, type UnreadablePart, unreadable } from '../parts.js';

interface Section {
  readonly keys: RegExp;
  /** Each `key=value` that is read, or is harmless. Any other is a doubt. */
  readonly known?: RegExp;
  readonly cause: string;
  readonly more?: Partial<UnreadablePart>;
}

const ACCOUNT = '(/var)?/run/secrets/kubernetes\\.io/serviceaccount';
const FORMATION = [
  'peer_discovery_backend=.*|(target_cluster_size_hint|internal_lock_retries|discovery_retry_(limit|interval)|lock_retry_(limit|timeout))=(\\d+|unlimited|\\$\\(.*)',
  'classic_config\\.nodes\\.[^.=]+=.*|randomized_startup_delay_range\\.(min|max)=.*',
  '(consul|etcd|aws|dns|proxy)\\..*',
  'node_type=dis[ck]|node_cleanup\\.interval=.*|node_cleanup\\.only_log_warning=true',
  'k8s\\.(service_name|address_type|hostname_suffix)=.*|k8s\\.(port=443|scheme=https|ordinal_start=0)',
  'k8s\\.host=kubernetes\\.default(\\.svc(\\.cluster\\.local)?)?',
  `k8s\\.(token_path=${ACCOUNT}/token|cert_path=${ACCOUNT}/ca\\.crt|namespace_path=${ACCOUNT}/namespace)`,
];

const JOINING: Section = {
  keys: /^(cluster_formation|distribution)\./,
  known: anyOf(
    `cluster_formation\\.(${FORMATION.join('|')})`,
    'distribution\\.listener\\.(interface=(0\\.0\\.0\\.0|::)|port_range\\.(min|max)=.*)',
  ),
  cause: 'can keep the nodes apart, or remove one: if they form one cluster and stay in it, waive this',
  more: { mayKeepApart: true },
};

const STORAGE: Section = {
  keys: /^(raft|quorum_queue|classic_queue|stream|mnesia|khepri|metadata_store)\b.*dir$/,
  cause: 'keeps data outside the data folder: if that outlives the container, waive this',
};

const POLICY_KEY = `(vhost|queue)_pattern|apply_to|delivery_limit|expires|message_ttl|max_(length(_bytes)?|in_memory_(bytes|length))|classic_queues\\.(ha_(mode|params|sync_mode)|queue_version)`;

const QUEUES: Section = {
  keys: /^(definitions|default_(policies|limits)|(queue|exchange)_types|quorum_queue\.continuous_membership_reconciliation)\./,
  known: anyOf(
    'definitions\\.(import_backend|local\\.path|https\\.url|skip_if_unchanged|hashing\\.algorithm|tls\\..+)=.*',
    `default_policies\\.operator\\.[^.=]+\\.(${POLICY_KEY})=.*`,
    'default_limits\\.vhosts\\.[^.=]+\\.(pattern|max_connections|max_queues)=.*',
    'queue_types\\.(classic|quorum|stream)\\.enabled=.*|exchange_types\\.local_random\\.enabled=true',
    // It only adds members, unless it may remove them.
    'quorum_queue\\.\\w+\\.((enabled|interval|trigger_interval|target_group_size)=.*|auto_remove=false)',
  ),
  cause: 'can change which queues the broker has, or their members: correct it, or waive this if it does not',
};

const SECTIONS = { joining: JOINING, storage: STORAGE, queues: QUEUES };

export function unknownSettings(settings: Conf['settings'], ...sections: (keyof typeof SECTIONS)[]): Part[] {
  return [...settings].flatMap(([key, { value, file, line }]) => {
    const section = sections.map((name) => SECTIONS[name]).find(({ keys }) => keys.test(key));
    if (!section || section.known?.test(`${key}=${value}`)) return [];
    return unreadable({ file, line }, `the setting "${key}" ${section.cause}`, section.more);
  });
}

/** The lab does not work out which entries the broker refuses once it is at a limit. */
export function doubtsOfLimits(
  settings: Conf['settings'],
  counts: Readonly<Record<'queues' | 'exchanges' | 'vhosts', number>>,
): Part[] {
  const limits = [
    [/^(cluster_queue_limit|default_limits\..*\.max_queues)$/, counts.queues],
    // Each vhost has seven exchanges of its own.
    [/^cluster_exchange_limit$/, counts.exchanges + 7 * counts.vhosts],
    [/^vhost_max$/, counts.vhosts],
  ] as const;
  return [...settings].flatMap(([key, { value, file, line }]) =>
    /^\d+$/.test(value) && limits.some(([keys, count]) => keys.test(key) && Number(value) < count)
      ? unreadable(
          { file, line },
          'the files define more than this limit, so the broker may refuse some: raise it, or waive this',
        )
      : [],
  );
}
