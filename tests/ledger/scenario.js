// Every way of the service, side by side on one node.
import { once } from 'node:events';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { WAYS } from './ways.js';

const SERVICE = fileURLToPath(new URL('service.js', import.meta.url));
const RATE = 5;

export const FAULTS = {
  // The alarm makes sure that publishes are under way when the node dies. A longer one would leave the consumers idle.
  kill: [{ alarm: { node: 'n1' } }, { sleep: '600ms' }, { kill: 'n1' }, { start: 'n1' }],
  drop: [{ dropConnections: 'all' }],
};

/** The last service listens a minute from now. So these are below the ports that the system and the lab hand out meanwhile. */
async function freePorts(count) {
  const ports = [];
  for (let port = 15_000; ports.length < count; port++) {
    const server = createServer().listen(port, '127.0.0.1');
    if (!(await once(server, 'listening').catch(() => false))) continue;
    await once(server.close(), 'close');
    ports.push(port);
  }
  return ports;
}

/** The queues that it fills, and those that the lab feeds, by their last words. */
function queuesOf({ name, kind }) {
  if (kind === 'scheduler' || kind === 'timer' || /replays|line/.test(name)) return { to: ['orders'], fed: [] };
  if (kind === 'api') return { to: ['orders', 'audit', ...(/shard|cc/.test(name) ? ['shard'] : [])], fed: [] };
  if (kind === 'pipeline') return { to: ['in'], fed: [] };
  const to = kind === 'producer' || kind === 'relay' ? ['orders'] : [];
  return { to, fed: kind === 'producer' ? [] : ['in', ...(name === 'forgets-second-queue' ? ['second'] : [])] };
}

/** What its team would tell the lab, for all the ways of one kind. A timer is told nothing. */
function claimsOf({ name, kind }) {
  // These loops wait while they cannot send, and so owe nothing for that time.
  if (kind === 'producer' || kind === 'scheduler')
    return { expendable: [`${name}.orders`], ...(name === 'impatient' && { idempotent: [`${name}.orders`] }) };
  if (kind === 'subscriber') return { expendable: [`${name}.events`] };
  if (name === 'new-ids') return { idempotent: [`${name}.orders`, `${name}.audit`] };
  return {};
}

function partOf(way, port, folder) {
  const { name, kind } = way;
  const label = (queue) => `${name}.${queue}`;
  const { to, fed } = queuesOf(way);
  const type = name === 'transient-messages' ? 'classic' : 'quorum';
  const queues = Object.fromEntries([...to, ...fed].map((queue) => [label(queue), { type }]));
  if (name === 'retries' || name === 'rejects-later') {
    queues[label('in')].deadLetter = label('dead');
    queues[label('dead')] = name === 'retries' ? { arguments: { 'x-message-ttl': 500 }, deadLetter: label('in') } : {};
  }
  const isCalled = kind === 'api' || kind === 'pipeline';
  const service = {
    run: ['node', SERVICE, kind, name],
    env: { LEDGER: join(folder, `${name}.ledger`), ...(isCalled && { PORT: port }) },
    // The lab is not told of the queues that it should learn by itself.
    ...(to.length > 0 && kind !== 'relay' && { to: label(to[0]) }),
    ...((fed.length > 0 || kind === 'pipeline') && { from: label('in') }),
    ...(isCalled && { http: { url: `http://127.0.0.1:${port}/`, rate: RATE, timeout: '2m' } }),
    ...((kind === 'worker' || kind === 'pipeline') && { verify: `awk '$1 == "applied" { print $3 }' "$LEDGER"` }),
    ...claimsOf(way),
    patience: way.isSound ? '60s' : '15s',
  };
  const keys = kind === 'subscriber' ? ['paid', 'sent'] : [];
  const feeds = [
    ...keys.map((routingKey) => ({ to: label('in'), exchange: label('events'), routingKey })),
    ...(keys.length > 0 ? [] : fed.map((queue) => ({ to: label(queue) }))),
  ];
  return {
    queues,
    exchanges: keys.length > 0 ? { [label('events')]: { type: 'topic' } } : {},
    bindings: keys.length > 0 ? [{ exchange: label('events'), queue: label('in'), routingKey: '#' }] : [],
    start: { service, as: name },
    feeds: feeds.map((feed) => ({
      publish: { ...feed, rate: RATE, size: 40, ...(kind === 'server' && { replyTo: true }) },
    })),
    isCalled,
  };
}

/** Each service writes its ledger into `folder`. */
export async function ledgerScenario(fault, folder, ways = WAYS) {
  const ports = await freePorts(ways.length);
  // Those that the lab calls are at work from their start, so they come last.
  const parts = ways.map((way, index) => partOf(way, ports[index], folder)).sort((a, b) => a.isCalled - b.isCalled);
  const merged = (key) => Object.assign({}, ...parts.map((part) => part[key]));
  return {
    name: `ledger-${fault}`,
    // Only a broker that proposes no heartbeat lets amqplib turn it off.
    cluster: { nodes: 1, balancer: true, config: { heartbeat: 0 } },
    queues: merged('queues'),
    exchanges: merged('exchanges'),
    bindings: parts.flatMap(({ bindings }) => bindings),
    steps: [
      ...parts.map(({ start }) => start),
      ...parts.flatMap(({ feeds }) => feeds),
      { sleep: '5s' },
      ...FAULTS[fault],
    ],
  };
}
