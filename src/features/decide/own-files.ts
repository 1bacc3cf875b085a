// What a team's own files give an option: its cluster, and the kind of queue that the decision is about.
import { createHash } from 'node:crypto';
import { type Conf, NO_CONF } from '../../base/conf.js';
import { UsageError } from '../../base/errors.js';
import type { FieldTable } from '../../base/field-table.js';
import { auditDefinitions } from '../../definitions/audit.js';
import type { Drop } from '../../definitions/dropped.js';
import { lacksVersion, refuseUnread, unreadBesidePlugins } from '../../definitions/exact.js';
import { LIKE_ADVICE, type Like, readLike } from '../../definitions/like.js';
import { isMirroring } from '../../definitions/model/keys.js';
import { merge, without } from '../../definitions/model/policies.js';
import { queueKindOf, type ResolvedQueue } from '../../definitions/model/queue.js';
import { defaultPolicies } from '../../definitions/model/settings.js';
import { type ClusterFiles, readClusterFiles } from '../../definitions/read/cluster-files.js';
import type { Volatility } from '../../definitions/read/parts.js';
import { thirdPartyPlugins } from '../../definitions/rules/upgrade.js';
import type { QueueType } from '../../rabbitmq/queue-type.js';
import { idOf } from '../../rabbitmq/resources.js';
import { seriesOf } from '../../rabbitmq/versions.js';
import type { AmqpTable } from '../../scenario/values.js';
import { collect } from '../../stats/measures.js';

/** The workload's queues have a vhost to themselves, so that no policy of the team's changes the design unseen. */
export const OWN_VHOST = 'quorum-lab-workload';
const LAST_WITH_MIRRORS = '3.13';

/** The commonest kind of durable queue. */
export interface CommonQueueKind {
  readonly design: { readonly type: QueueType; readonly members?: number; readonly policy?: AmqpTable };
  readonly words: string;
  readonly queues: readonly ResolvedQueue[];
  /** How many durable queues are of another kind. */
  readonly others: number;
}

/** What runs today, as far as the files say. */
export interface Today {
  /** As the files give it. */
  readonly stated: string | undefined;
  /** The release of that series which the lab runs. */
  readonly rabbitmq: string | undefined;
  readonly nodes: number;
  readonly kind: CommonQueueKind | undefined;
  /** Those that do not come with the broker, so that no run has them. */
  readonly thirdPartyPlugins: readonly string[];
  /** Why the team's brokers start empty in a new container, if they do. The lab's never do. */
  readonly volatile: Volatility | undefined;
}

/** The files as the trials of one option get them. */
export interface OwnFiles {
  /** A definitions file. Its name follows from its text, so runs on other definitions are not reused. */
  readonly name: string;
  readonly text: string;
  /** How many queues it has, and how many more gave their place to the workload's. */
  readonly idle: number;
  readonly replaced: number;
  readonly hasMirroring: boolean;
  /** All of rabbitmq.conf, though the lab takes only a part. It must not be written anywhere. */
  readonly conf: Conf;
  readonly dropped: readonly Drop[];
  readonly today: Today;
}

/** Only how it is copied and stored. A limit would drop the backlog that the lab needs. */
function designOf({ type, members, policy, operatorPolicy }: ResolvedQueue): CommonQueueKind['design'] {
  if (type !== 'classic') return { type, members };
  const whole = merge(policy.policy?.definition, operatorPolicy.policy?.definition);
  const { 'ha-params': _, ...kept } = without(whole, (key) => !isMirroring(key) && key !== 'queue-version');
  const counted = (kept['ha-mode'] ?? 'all') === 'all' ? kept : { ...kept, 'ha-mode': 'exactly', 'ha-params': members };
  const sorted = Object.entries(counted).sort(([a], [b]) => a.localeCompare(b));
  return { type, ...(sorted.length > 0 && { policy: Object.fromEntries(sorted) as AmqpTable }) };
}

function kindIn(queues: Iterable<ResolvedQueue>, type: QueueType | undefined): CommonQueueKind | undefined {
  const lasting = [...queues].filter(({ durable, autoDelete, refusal }) => durable && !autoDelete && !refusal);
  const [most] = collect(
    lasting.filter((each) => type === undefined || each.type === type),
    (each) => JSON.stringify(designOf(each)),
  ).sort((a, b) => b.length - a.length || a[0].members - b[0].members);
  return (
    most && {
      design: designOf(most[0]),
      words: queueKindOf(most[0]),
      queues: most,
      others: lasting.length - most.length,
    }
  );
}

function mirrors(definition: unknown): boolean {
  return 'ha-mode' in (definition as FieldTable);
}

interface Said {
  readonly current?: boolean | undefined;
  readonly rabbitmq?: string | undefined;
  readonly nodes?: number | undefined;
  readonly type?: QueueType | undefined;
}

function todayIn(files: ClusterFiles, said: Said, usual: string): Today {
  const stated = files.stated.rabbitmq ?? files.definitions.exportedFrom;
  const policies = [...files.definitions.policies, ...defaultPolicies(files.conf ?? NO_CONF)];
  const hasMirrors = policies.some(({ definition }) => mirrors(definition));
  const series = stated ?? (hasMirrors ? LAST_WITH_MIRRORS : undefined);
  const rabbitmq = said.rabbitmq ?? (series && seriesOf(series).tested);
  // The other options say themselves which version and how many nodes they have.
  const isOpen = said.current && lacksVersion(files);
  const audited = auditDefinitions({
    ...files,
    rabbitmq: isOpen ? said.rabbitmq : (rabbitmq ?? usual),
    nodes: said.nodes,
  });
  if (said.current)
    refuseUnread(
      unreadBesidePlugins(audited).filter(({ kind }) => kind === 'file'),
      LIKE_ADVICE,
    );
  const { broker } = audited;
  return {
    stated,
    rabbitmq,
    nodes: broker.nodes,
    kind: kindIn(broker.queues.values(), said.type),
    thirdPartyPlugins: thirdPartyPlugins(broker, files.reading.plugins ?? []).map(({ name }) => name),
    volatile: files.reading.deployment?.volatile,
  };
}

/** A team's files, read once. What the current option says of itself wins over them. */
export class TeamFiles {
  readonly today: Today;
  readonly #conf: Conf;

  constructor(
    private readonly paths: readonly string[],
    private readonly pick: string | undefined,
    said: Said,
    usualVersion: string,
  ) {
    const files = readClusterFiles(paths, pick);
    this.today = todayIn(files, said, usualVersion);
    this.#conf = files.conf ?? NO_CONF;
  }

  /** The workload's queues take the place of as many of the team's, so that each option gives them its own design. */
  onCluster(
    cluster: Parameters<typeof readLike>[1],
    workloadQueues: number,
  ): Pick<Like, 'config' | 'plugins'> & { own: OwnFiles } {
    const { topology, config, plugins, dropped } = readLike(this.paths, { ...cluster, pick: this.pick });
    if (topology.vhosts.some(({ name }) => name === OWN_VHOST))
      throw new UsageError(`the lab needs the vhost ${OWN_VHOST} for itself: rename it in ${this.paths.join(', ')}`);
    const replaced = new Set(this.today.kind?.queues.slice(0, workloadQueues).map(idOf));
    const stays = (vhost: unknown, name: unknown): boolean =>
      !replaced.has(idOf({ vhost: String(vhost), name: String(name) }));
    const queues = topology.queues.filter(({ vhost, name }) => stays(vhost, name));
    const bindings = topology.bindings.filter(
      ({ vhost, destination, destination_type: to }) => to !== 'queue' || stays(vhost, destination),
    );
    const text = `${JSON.stringify({ ...topology, queues, bindings }, null, 2)}\n`;
    const policies = [...topology.policies, ...topology.parameters.map(({ value }) => value as FieldTable)];
    const own = {
      name: `like-${createHash('sha256').update(text).digest('hex').slice(0, 16)}.json`,
      text,
      idle: queues.length,
      replaced: replaced.size,
      hasMirroring: policies.some(({ definition }) => mirrors(definition)),
      conf: this.#conf,
      dropped,
      today: this.today,
    };
    return { config, plugins, own };
  }
}
