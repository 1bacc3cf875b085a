// What an operator does while a fault of a soak lasts.
import { type Occasion, OWN_VHOST, type PlannedAction, pick, type SoakStep } from './action.js';
import { churn, consumers, rebalance } from './races.js';

const POLICY = 'quorum-lab-soak';
/** No soak comes near any of these, so a policy excuses no loss. */
const ROOMY_LIMITS = [{ 'max-length': 1e9 }, { 'max-length-bytes': 1e12 }, { 'message-ttl': 4e9 }];

function ctl(node: string, run: readonly string[], options: object = {}): SoakStep {
  return { ctl: { node, run, ...options } };
}

/** The broker may turn a request down in a fault. What it does to messages then is the question, so the steps go on. */
function attempt(node: string, run: readonly string[]): SoakStep {
  return ctl(node, run, { mayFail: true });
}

/**
 * The queue is emptied first, so that its deletion takes no message with it. The steps `delete` and `declare` wait for every
 * running node to hear of the change, which one that is cut off cannot, so this uses RabbitMQ's own tools.
 */
function redeclare({ number, spared, random }: Occasion): PlannedAction {
  const name = `jobs-${number}`;
  const type = pick(['quorum', 'quorum', 'quorum', 'stream'], random);
  const declared = { name, vhost: OWN_VHOST, durable: true, auto_delete: false, arguments: { 'x-queue-type': type } };
  return {
    overhead: 8,
    queues: { [name]: { type, vhost: OWN_VHOST } },
    before: type === 'stream' ? [] : [{ publish: { to: name, count: 100 } }, { consume: { from: name, count: 100 } }],
    during: [
      ctl(spared, ['rabbitmqctl', 'delete_queue', '--vhost', OWN_VHOST, name]),
      ctl(spared, ['rabbitmqctl', 'import_definitions', 'new.json'], { files: { 'new.json': { queues: [declared] } } }),
      { publish: { to: name, rate: 20 }, as: `to-${name}` },
      { sleep: `${random(1, 4)}s` },
    ],
    after: [{ end: `to-${name}` }],
  };
}

/** Takes the victim out of every quorum queue or out of one stream, and puts it back afterwards. */
function resize({ nodes, victim, spared, queues, random }: Occasion): PlannedAction {
  const member = `rabbit@${victim}`;
  const [label, stream] = Object.entries(queues).find(([, { type }]) => type === 'stream') ?? [];
  if (label !== undefined && stream && random(1, 4) === 1) {
    const words = ['--vhost', stream.vhost ?? '/', '--', stream.name ?? label, member];
    return {
      overhead: 8,
      during: [attempt(spared, ['rabbitmq-streams', 'delete_replica', ...words])],
      after: [attempt(spared, ['rabbitmq-streams', 'add_replica', ...words])],
    };
  }
  const everywhere = Object.keys(queues).filter(
    (each) => queues[each]?.members === nodes && queues[each].type !== 'stream',
  );
  return {
    overhead: 12,
    during: [attempt(spared, ['rabbitmq-queues', 'shrink', member])],
    after: [
      ctl(spared, ['rabbitmq-queues', 'grow', member, 'all']),
      ...(everywhere.length === 0
        ? []
        : [
            { expect: { members: everywhere, are: nodes, within: '1m' } },
            { expect: { caughtUp: everywhere, within: '3m' } },
          ]),
    ],
  };
}

/** An operator policy is merged with a queue's own policy, and does not take its place. */
function policy({ spared, queues, random }: Occasion): PlannedAction {
  const { vhost = '/' } = pick(Object.values(queues), random);
  const limit = JSON.stringify(pick(ROOMY_LIMITS, random));
  const set = attempt(spared, ['rabbitmqctl', 'set_operator_policy', '--vhost', vhost, POLICY, '.*', limit]);
  const clear = attempt(spared, ['rabbitmqctl', 'clear_operator_policy', '--vhost', vhost, POLICY]);
  return random(0, 1) === 0
    ? { overhead: 4, during: [set], after: [clear] }
    : { overhead: 4, before: [set], during: [clear] };
}

/** In a fault RabbitMQ can fail to record either change and still report success, which the step `drain` would not accept. */
function drain({ spared, random }: Occasion): PlannedAction {
  const revive = ['rabbitmq-upgrade', 'revive'];
  return {
    overhead: 12,
    during: [attempt(spared, ['rabbitmq-upgrade', 'drain']), { sleep: `${random(1, 4)}s` }, attempt(spared, revive)],
    after: [ctl(spared, revive)],
  };
}

export const ACTIONS = { redeclare, resize, policy, drain, churn, rebalance, consumers } as const satisfies Record<
  string,
  (at: Occasion) => PlannedAction
>;
export type SoakAction = keyof typeof ACTIONS;
export const SOAK_ACTIONS = Object.keys(ACTIONS) as SoakAction[];

/** The last node's upgrade is followed by the feature flags, as RabbitMQ's guide says. */
export function upgrade(node: string, to: string, isLast: boolean): PlannedAction {
  return {
    overhead: 20,
    during: [{ upgrade: { node, to } }],
    after: isLast ? [ctl(node, ['rabbitmqctl', 'enable_feature_flag', 'all'])] : [],
  };
}
