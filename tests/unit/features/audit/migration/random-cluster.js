// A team's files and the flags of its plan, drawn from a seed. Each cluster is small enough to rehearse in minutes.
import { uniformInt } from 'pure-rand/distribution/uniformInt';
import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus';

const [FEWEST_QUEUES, MOST_QUEUES] = [5, 25];
/** The most queues that one pattern adds. */
const LARGEST_PATTERN = 3;
const VHOSTS = ['/', '/', 'billing', '/prod', 'café été', "team's", 'a&b=c', '-legacy', '50%'];
const STEMS = ['orders', 'mail', 'Billing', 'jobs eu', 'größe', "it's", 'a/b', 'x+y(1)', '<b>'];
const UPGRADES = [...Array(5).fill(['3.13.7', '4.2']), ...Array(4).fill(['3.13.7', '4.3']), ['4.2.5', '4.3']];

function drawsOf(seed) {
  const generator = xoroshiro128plus(seed);
  // Neighbouring seeds start alike until the first jump.
  generator.jump();
  const between = (lowest, highest) => uniformInt(generator, lowest, highest);
  return { between, oneIn: (count) => between(1, count) === 1, pick: (all) => all[between(0, all.length - 1)] };
}

const deadLetters = (exchange, key) => ({
  'x-dead-letter-exchange': exchange,
  ...(key !== undefined && { 'x-dead-letter-routing-key': key }),
});

/** Each adds what one application might declare. Its names begin with `stem`. */
const PATTERNS = {
  routing({ stem, queue, exchange, bind, pick, between }) {
    const type = pick(['direct', 'topic', 'fanout', 'headers']);
    const source = exchange(stem, type);
    for (const word of ['created', 'paid', 'sent'].slice(0, between(1, 3))) {
      const key = { direct: word, topic: pick([`${word}.#`, `*.${word}`]) }[type];
      bind(source, queue(word), key, type === 'headers' ? { 'x-match': pick(['all', 'any']), event: word } : {});
    }
  },
  'exchange to exchange'({ stem, queue, exchange, bind }) {
    const [outer, inner] = [exchange(stem, 'topic'), exchange(`${stem}.inner`, 'fanout')];
    bind(outer, inner, 'eu.#', {}, 'exchange');
    bind(inner, queue('eu'));
    bind(outer, queue('all'), '#');
  },
  'alternate exchange'({ stem, queue, exchange, bind, policy, oneIn }) {
    const spare = exchange(`${stem}.spare`, 'fanout');
    const [setting, isByPolicy] = [{ 'alternate-exchange': spare }, oneIn(2)];
    const source = exchange(stem, 'direct', isByPolicy ? {} : setting);
    if (isByPolicy) policy(source, setting, 'exchanges');
    bind(source, queue('known'), 'known');
    bind(spare, queue('unrouted'));
  },
  delay({ stem, queue, exchange, bind, pick }) {
    const [later, now] = [exchange(`${stem}.later`, 'topic'), exchange(stem, 'direct')];
    bind(later, queue('waiting', { 'x-message-ttl': pick([5000, 20_000, 3_600_000]), ...deadLetters(now) }), '#');
    for (const word of ['sms', 'push']) bind(now, queue(word), word);
  },
  retry({ stem, queue, exchange, bind, pick }) {
    const work = queue('work', deadLetters('', `${stem}.retry`));
    queue('retry', { 'x-message-ttl': pick([3000, 15_000]), ...deadLetters('', work) });
    bind(exchange(stem, 'direct'), work, 'work');
  },
  'dead-letter chain'({ stem, queue, exchange, bind, policy }) {
    const [failed, parked] = [exchange(`${stem}.failed`, 'fanout'), exchange(`${stem}.parked`, 'topic')];
    queue('first', deadLetters(failed));
    bind(failed, queue('second'));
    policy(`${stem}.second`, { 'dead-letter-exchange': parked });
    bind(parked, queue('last'), '#');
  },
  'length limit'({ queue, policy, pick, oneIn }) {
    const limit = pick([{ 'max-length': 50 }, { 'max-length': 100_000 }, { 'max-length-bytes': 50_000_000 }]);
    const settings = { ...limit, overflow: pick(['drop-head', 'reject-publish', 'reject-publish-dlx']) };
    const asArguments = Object.fromEntries(Object.entries(settings).map(([key, value]) => [`x-${key}`, value]));
    if (oneIn(2)) queue('bounded', asArguments);
    else policy(queue('bounded'), settings);
  },
  priorities: ({ queue, pick }) => queue('urgent', { 'x-max-priority': pick([3, 10]) }),
  lazy: ({ queue, policy, oneIn }) =>
    oneIn(2) ? queue('archive', { 'x-queue-mode': 'lazy' }) : policy(queue('archive'), { 'queue-mode': 'lazy' }),
  'operator policy': ({ queue, operatorPolicy, pick }) =>
    operatorPolicy(queue('capped'), pick([{ 'max-length': 200_000 }, { 'message-ttl': 86_400_000 }])),
  shovel: ({ queue, shovel }) => shovel(queue('outbox'), queue('inbox')),
  quorum: ({ queue, oneIn }) =>
    queue('ledger', { 'x-queue-type': 'quorum', ...(oneIn(2) && { 'x-delivery-limit': 5 }) }),
  stream: ({ stem, queue, exchange, bind }) =>
    bind(exchange(stem, 'fanout'), queue('log', { 'x-queue-type': 'stream' })),
  unmirrored: ({ queue }) => queue('local'),
};

export const PATTERN_NAMES = Object.keys(PATTERNS);

/** What a pattern declares with. Only the highest policy applies to a queue, so one of its own repeats the mirroring. */
function toolsFor(file, vhost, stem, mirroring) {
  const durable = { vhost, durable: true, auto_delete: false };
  const only = (name) => `^${name.replace(/[^\p{L}\d ]/gu, '\\$&')}$`;
  const uri = `amqp:///${encodeURIComponent(vhost)}`;
  return {
    stem,
    queue(word, args = {}) {
      file.queues.push({ ...durable, name: `${stem}.${word}`, arguments: args });
      return `${stem}.${word}`;
    },
    exchange(name, type, args = {}) {
      file.exchanges.push({ ...durable, name, type, internal: false, arguments: args });
      return name;
    },
    bind: (source, destination, key = '', args = {}, to = 'queue') =>
      file.bindings.push({ vhost, source, destination, destination_type: to, routing_key: key, arguments: args }),
    policy(name, settings, applyTo = 'queues') {
      const definition = { ...(applyTo === 'queues' && mirroring), ...settings };
      file.policies.push({ vhost, name, pattern: only(name), 'apply-to': applyTo, priority: 5, definition });
    },
    operatorPolicy(name, definition) {
      const value = { pattern: only(name), 'apply-to': 'queues', priority: 0, definition };
      file.parameters.push({ vhost, component: 'operator_policy', name, value });
    },
    shovel(from, to) {
      const ends = { 'src-uri': uri, 'src-queue': from, 'dest-uri': uri, 'dest-queue': to };
      file.parameters.push({ vhost, component: 'shovel', name: stem, value: { ...ends, 'ack-mode': 'on-confirm' } });
    },
  };
}

export function randomCluster(seed) {
  const draws = drawsOf(seed);
  const { between, oneIn, pick } = draws;
  const [rabbitmq, upgradeTo] = pick(UPGRADES);
  const canMirror = rabbitmq.startsWith('3.');
  // One node has no mirrors, and so no queue to move.
  const nodes = pick([1, 2, 2, 2, 2, 3]);
  const vhosts = [...new Set(Array.from({ length: pick([1, 1, 2]) }, () => pick(VHOSTS)))];
  const mirroring =
    canMirror &&
    pick([
      { 'ha-mode': 'all' },
      { 'ha-mode': 'all', 'ha-sync-mode': 'automatic' },
      { 'ha-mode': 'exactly', 'ha-params': 2, 'ha-sync-mode': 'automatic' },
    ]);
  const everyQueue = { name: 'ha', pattern: '^(?!.*\\.local$)', 'apply-to': pick(['queues', 'all']), priority: 0 };
  const definitions = {
    rabbitmq_version: rabbitmq,
    vhosts: vhosts.map((name) => ({ name })),
    parameters: [],
    policies: mirroring ? vhosts.map((vhost) => ({ vhost, ...everyQueue, definition: mirroring })) : [],
    queues: [],
    exchanges: [],
    bindings: [],
  };

  const patterns = [];
  const wanted = between(FEWEST_QUEUES, MOST_QUEUES - LARGEST_PATTERN + 1);
  while (definitions.queues.length < wanted) {
    const unused = PATTERN_NAMES.filter((name) => !patterns.includes(name));
    const pattern = pick(unused.length > 0 ? unused : PATTERN_NAMES);
    const vhost = vhosts[patterns.length % vhosts.length];
    const stem = `${pick(STEMS)}-${patterns.push(pattern)}`;
    PATTERNS[pattern]({ ...draws, ...toolsFor(definitions, vhost, stem, mirroring) });
  }

  const settings = [
    nodes === 3 && `cluster_partition_handling = ${pick(['pause_minority', 'autoheal'])}`,
    canMirror && oneIn(2) && `classic_queue.default_version = ${between(1, 2)}`,
    canMirror && oneIn(5) && 'frame_max = 4096',
    oneIn(3) && 'consumer_timeout = 3600000',
    oneIn(3) && 'heartbeat = 30',
    'vm_memory_high_watermark.relative = 0.6',
  ];
  const plugins = ['management', patterns.includes('shovel') && 'shovel', oneIn(4) && 'amqp1_0'];
  return {
    definitions,
    conf: `${settings.filter(Boolean).join('\n')}\n`,
    plugins: oneIn(3) ? undefined : plugins.filter(Boolean).map((name) => `rabbitmq_${name}`),
    rabbitmq,
    upgradeTo,
    nodes,
    // Each batch is a stage, and takes a rehearsal most of a minute.
    batch: oneIn(2) ? undefined : Math.ceil(definitions.queues.length / between(2, 3)),
    patterns,
  };
}
