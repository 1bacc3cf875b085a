// What becomes of a message, worked out from the JSON of an export alone. It shares no code with the planner.
const KEYS = [
  'dead-letter-exchange',
  'dead-letter-routing-key',
  'message-ttl',
  'max-length',
  'max-length-bytes',
  'overflow',
];

/** A policy with a key that the type lacks does not apply at all. */
const LACKS = {
  classic: /^(delivery-limit|dead-letter-strategy)$/,
  quorum: /^(ha-|queue-mode$)/,
  stream: /^(ha-|queue-mode$|dead-letter-|message-ttl$|max-length$|overflow$|delivery-limit$)/,
  exchange: /^$/,
};

function policyOf(policies, { vhost, name }, type) {
  const scopes = type === 'exchange' ? ['exchanges'] : ['queues', type === 'stream' ? 'streams' : `${type}_queues`];
  const applies = (each) =>
    each.vhost === vhost &&
    ['all', ...scopes].includes(each['apply-to']) &&
    RegExp(each.pattern).test(name) &&
    !Object.keys(each.definition).some((key) => LACKS[type].test(key));
  return policies.filter(applies).sort((a, b) => b.priority - a.priority)[0]?.definition ?? {};
}

function settingsOf({ policies, operators }, queue) {
  const type = queue.arguments['x-queue-type'] ?? 'classic';
  const [own, operator] = [policies, operators].map((list) => policyOf(list, queue, type));
  const resolved = (key) => {
    const [argument, ...ruled] = [queue.arguments[`x-${key}`], own[key], operator[key]];
    const order = key === 'overflow' && type === 'quorum' ? [...ruled, argument] : [argument, ...ruled];
    const given = order.filter((each) => each !== undefined);
    return typeof given[0] === 'number' ? Math.min(...given) : given[0];
  };
  return Object.fromEntries(KEYS.map((key) => [key, resolved(key)]));
}

function fits([first, ...pattern], words) {
  if (first === undefined) return words.length === 0;
  if (first === '#') return fits(pattern, words) || (words.length > 0 && fits([first, ...pattern], words.slice(1)));
  return words.length > 0 && (first === '*' || first === words[0]) && fits(pattern, words.slice(1));
}

/** The message has its key in the header "event" too. */
const TAKES = {
  fanout: () => true,
  direct: (binding, key) => binding.routing_key === key,
  topic: (binding, key) => fits(binding.routing_key.split('.'), key.split('.')),
  headers: (binding, key) => binding.arguments.event === key,
};

function destinations(cluster, vhost, name, key, passed = []) {
  const own = (list) => list.filter((each) => each.vhost === vhost);
  if (name === '') return own(cluster.queues).flatMap((each) => (each.name === key ? key : []));
  const exchange = own(cluster.exchanges).find((each) => each.name === name);
  if (!exchange || passed.includes(name)) return [];
  const onTo = (next) => destinations(cluster, vhost, next, key, [...passed, name]);
  const taken = own(cluster.bindings).filter((each) => each.source === name && TAKES[exchange.type](each, key));
  const alternate =
    exchange.arguments['alternate-exchange'] ?? policyOf(cluster.policies, exchange, 'exchange')['alternate-exchange'];
  if (taken.length === 0) return alternate === undefined ? [] : onTo(alternate);
  return taken
    .flatMap((each) => (each.destination_type === 'queue' ? each.destination : onTo(each.destination)))
    .sort();
}

export function clusterOf({ queues = [], exchanges = [], bindings = [], policies = [], parameters = [] }) {
  const operators = parameters.flatMap(({ component, vhost, name, value }) =>
    component === 'operator_policy' ? { vhost, name, ...value } : [],
  );
  return { queues, exchanges, bindings, policies, operators };
}

/** For each exchange and key where a message goes, and for each queue where it goes if it is rejected, expires or overflows. */
export function fatesIn(cluster, keys) {
  const published = cluster.exchanges.flatMap(({ vhost, name }) =>
    keys.map((key) => [vhost, name, key, destinations(cluster, vhost, name, key)]),
  );
  const died = cluster.queues.flatMap((queue) => {
    const { vhost, name } = queue;
    const { 'dead-letter-exchange': to, 'dead-letter-routing-key': as, ...limits } = settingsOf(cluster, queue);
    const { 'message-ttl': ttl, 'max-length': length, 'max-length-bytes': bytes, overflow = 'drop-head' } = limits;
    return [name, ...keys].map((key) => {
      const rejected = to === undefined ? [] : destinations(cluster, vhost, to, as ?? key);
      const full = (length ?? bytes) !== undefined && { length, bytes, overflow };
      return [vhost, name, key, { rejected, ttl, full }];
    });
  });
  return new Set([...published, ...died].map((each) => JSON.stringify(each)));
}
