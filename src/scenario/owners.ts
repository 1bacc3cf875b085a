// An exclusive queue that a `consume` step reads belongs to that consumer, which declares and binds it as it connects.
import { queuesChangedBy } from './background.js';
import type { References } from './references.js';
import { nodeNames, type Scenario } from './schema.js';
import type { Step, StepOf } from './steps.js';

/** Their keys. */
export function ownedQueues({ queues, steps }: Scenario): Set<string> {
  const read = steps.flatMap((step) => ('consume' in step ? step.consume.from : []));
  return new Set(read.filter((key) => Object.hasOwn(queues, key) && queues[key]?.exclusive));
}

function* flawsOf({ labels, scenario }: References, { args }: StepOf<'consume'>): Generator<string> {
  const { via = ['any'], protocol = 'amqp091' } = args;
  const isOneNode = Array.isArray(via) && via.length === 1;
  if (!isOneNode || !['any', 'balancer', ...nodeNames(scenario.cluster.nodes)].includes(String(via)))
    yield 'has one client at a time: name one node in "via", or any';
  if (protocol !== 'amqp091' && protocol !== 'mqtt') yield 'needs a client of AMQP 0-9-1 or MQTT';
  if (args.reply !== 'ack' || args.stayAfterCancel)
    yield 'goes with its client, which must therefore ack and subscribe again: leave out "reply" and "stayAfterCancel"';
  if (labels.select(...args.from).some(({ exclusive }) => !exclusive)) yield 'needs a step without shared queues';
  if (protocol !== 'mqtt') return;
  for (const key of args.from) {
    const own = (scenario.bindings ?? []).filter(({ queue }) => queue === key);
    if (own.length === 0 || own.some(({ exchange, routingKey }) => exchange !== 'amq.topic' || routingKey === ''))
      yield 'of a clean session gets its messages by subscriptions: bind it to amq.topic alone, with a "routingKey"';
  }
}

export function checkOwners(refs: References, steps: readonly Step[]): void {
  const owned = ownedQueues(refs.scenario);
  const owners = new Map<string, Step>();
  for (const step of steps) {
    const path = ['steps', step.number - 1, step.verb];
    const changed = queuesChangedBy(step).find((key) => owned.has(key));
    if (changed) refs.refuse(path, `only the consumer that owns "${changed}" declares, binds and deletes it`, true);
    if (step.verb === 'end') for (const [key, { as }] of owners) if (as === step.args) owners.delete(key);
    if (step.verb !== 'consume') continue;
    const keys = step.args.from.filter((key) => owned.has(key));
    const [flaw] = keys.length > 0 ? flawsOf(refs, step) : [];
    if (flaw) refs.refuse([...path, 'from'], `an exclusive queue ${flaw}`);
    for (const key of keys) {
      const earlier = owners.get(key);
      if (earlier) refs.refuse([...path, 'from'], `the consumer of step ${earlier.number} still owns "${key}"`);
      if (step.args.count === undefined) owners.set(key, step);
    }
  }
}
