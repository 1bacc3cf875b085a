// Prints the definitions of a 3.13.7 cluster with 400 queues in two vhosts, most of them mirrored. docs/reference/migration.md
// has the figures of its migration.
const SERVICES = 40;
const MIRRORED = { 'ha-mode': 'exactly', 'ha-params': 2, 'ha-sync-mode': 'automatic' };
const vhosts = ['/', 'billing'];
const [queues, exchanges, bindings] = [[], [], []];

for (let number = 1; number <= SERVICES; number++) {
  const vhost = vhosts[number % 4 === 0 ? 1 : 0];
  const service = `service-${number}`;
  const queue = (name, args = {}) => queues.push({ vhost, name, durable: true, auto_delete: false, arguments: args });
  const deadLettersTo = (name) => ({ 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': `${service}.${name}` });
  exchanges.push({ vhost, name: service, type: 'topic', durable: true, auto_delete: false, arguments: {} });
  for (const topic of ['created', 'updated', 'deleted', 'commands', 'replies']) {
    const destination = `${service}.${topic}`;
    queue(destination, deadLettersTo('failed'));
    bindings.push({ vhost, source: service, destination, destination_type: 'queue', routing_key: `${topic}.#` });
  }
  queue(`${service}.failed`);
  queue(`${service}.retry`, { 'x-message-ttl': 30_000, ...deadLettersTo('commands') });
  queue(`${service}.archive`, number % 4 === 1 ? { 'x-max-priority': 5 } : { 'x-queue-mode': 'lazy' });
  queue(`bulk.${service}`);
  queue(`local.${service}`, number % 2 === 0 ? { 'x-queue-type': 'quorum' } : {});
}

const policies = vhosts.flatMap((vhost) => [
  { vhost, name: 'mirror', pattern: '^service-', 'apply-to': 'queues', priority: 1, definition: MIRRORED },
  {
    ...{ vhost, name: 'bulk', pattern: '^bulk\\.', 'apply-to': 'queues', priority: 1 },
    definition: { ...MIRRORED, 'queue-mode': 'lazy', 'max-length': 1_000_000 },
  },
]);
const header = { rabbitmq_version: '3.13.7', vhosts: vhosts.map((name) => ({ name })) };
console.log(JSON.stringify({ ...header, policies, exchanges, queues, bindings }, null, 2));
