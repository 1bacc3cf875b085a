// The team's own shovels, as the lab runs them: between its own queues, with URIs that have no host.
import type { FieldTable } from '../../../base/field-table.js';
import type { Audited } from '../../../definitions/audit.js';
import type { ResolvedQueue } from '../../../definitions/model/queue.js';
import type { Link } from '../../../definitions/read/definitions.js';
import { idOf, type Named } from '../../../rabbitmq/resources.js';
import type { Exchange } from '../../../rabbitmq/routing.js';
import type { WrittenStep } from '../../../scenario/steps.js';
import { admitCommand, type Refuse } from './admit.js';
import { operands } from './runbook.js';
import { Ways } from './ways.js';

export interface OwnShovel extends Named {
  readonly value: FieldTable;
}

/** Begins the name of each step that starts one. */
const STEP = 'shovel-';

/** `queues` and `exchanges` are those that the lab has. Each shovel that it cannot run comes with the reason. */
export function shovelsOf(
  audited: Audited,
  queues: readonly ResolvedQueue[],
  exchanges: readonly Exchange[],
): { shovels: OwnShovel[]; notRun: string[] } {
  const ways = new Ways(audited);
  const [queueById, exchangeIds] = [new Map(queues.map((each) => [idOf(each), each])), new Set(exchanges.map(idOf))];
  const goesRound = (source: ResolvedQueue): boolean => {
    const next = (queue: ResolvedQueue): ResolvedQueue[] =>
      ways.shovelled({ queue, key: undefined }).map((each) => each.queue);
    const reached = new Set(next(source));
    for (const queue of reached) for (const each of next(queue)) reached.add(each);
    return reached.has(source);
  };
  const definitionOf = ({ ends }: Link): FieldTable | string => {
    const { source, destination } = ends ?? {};
    if (!source || !destination) return 'it may lead to another cluster';
    const from = queueById.get(idOf({ vhost: source.vhost, name: source.queue ?? '' }));
    if (!from?.durable || from.type === 'stream') return 'it reads no durable queue that the lab has';
    const { vhost, queue, exchange, key } = destination;
    const isThere =
      queue === undefined
        ? exchangeIds.has(idOf({ vhost, name: exchange ?? '' }))
        : queueById.has(idOf({ vhost, name: queue }));
    if (!isThere) return 'it writes to no queue or exchange that the lab has';
    if (goesRound(from)) return 'its messages could go round for ever';
    return {
      ...{ 'src-uri': `amqp:///${encodeURIComponent(from.vhost)}`, 'src-queue': from.name },
      'dest-uri': `amqp:///${encodeURIComponent(vhost)}`,
      ...(queue === undefined
        ? { 'dest-exchange': exchange as string, ...(key !== undefined && { 'dest-exchange-key': key }) }
        : { 'dest-queue': queue }),
    };
  };
  const all = audited.definitions.links.flatMap((link) =>
    link.kind === 'shovel' ? { vhost: link.vhost, name: link.name, value: definitionOf(link) } : [],
  );
  return {
    shovels: all.flatMap(({ value, ...named }) => (typeof value === 'string' ? [] : { ...named, value })),
    notRun: all.flatMap(({ vhost, name, value }) =>
      typeof value === 'string' ? `${name} (in ${vhost}): ${value}` : [],
    ),
  };
}

/** A shovel may be defined in a vhost that has no queue. */
export function stepsToStart(shovels: readonly OwnShovel[], vhosts: ReadonlySet<string>): object[] {
  const ctl = (...words: string[]): object => ({ ctl: { node: 'n1', run: ['rabbitmqctl', ...words] } });
  const homes = [...new Set(shovels.map(({ vhost }) => vhost))].filter((vhost) => vhost !== '/' && !vhosts.has(vhost));
  return [
    ...homes.map((vhost) => ctl('add_vhost', ...operands(vhost))),
    ...shovels.map(({ vhost, name, value }, index) => ({
      ...ctl('set_parameter', `--vhost=${vhost}`, ...operands('shovel', name, JSON.stringify(value))),
      as: `${STEP}${index + 1}`,
    })),
  ];
}

/** Anyone can edit a plan's scenario, so its shovels are admitted as a runbook's are. */
export function shovelsIn(steps: readonly WrittenStep[], refuse: Refuse): OwnShovel[] {
  return steps.flatMap((step) => {
    if (!('ctl' in step) || !step.as?.startsWith(STEP)) return [];
    const { subcommand, vhost, operands: words } = admitCommand(step.ctl.run, refuse);
    const [, name = '', value = ''] = words;
    return subcommand === 'set_parameter' && words.length === 3
      ? { vhost, name, value: JSON.parse(value) }
      : refuse(`the step ${step.as} must set one shovel`);
  });
}
