// Where a team's files, or the flags, say something else than the running cluster.
import { isDeepStrictEqual } from 'node:util';
import { NO_CONF } from '../base/conf.js';
import { figure, listed } from '../base/formatting.js';
import { placeName } from '../base/place.js';
import { idOf, type Named } from '../rabbitmq/resources.js';
import { type Fact, type Given, nodesFact, versionFact } from './facts.js';
import type { Broker } from './model/broker.js';
import { queueKindOf, type ResolvedQueue } from './model/queue.js';

const MOST_NAMED = 5;

function nameOf({ vhost, name }: Named): string {
  return vhost === '/' ? name : `${name} (in ${vhost})`;
}

function some(opening: string, names: readonly string[]): string[] {
  const rest = names.length > MOST_NAMED ? [`${figure(names.length - MOST_NAMED)} more`] : [];
  return names.length === 0 ? [] : [`${opening}: ${listed([...names.slice(0, MOST_NAMED), ...rest])}.`];
}

function difference(written: ResolvedQueue, real: ResolvedQueue): string[] {
  if (queueKindOf(written) !== queueKindOf(real))
    return [`${nameOf(real)} is a ${queueKindOf(real)}, where they make a ${queueKindOf(written)}`];
  const keys = [...new Set([written, real].flatMap((each) => Object.keys(each.arguments)))].filter(
    (key) => key !== 'x-queue-type' && !isDeepStrictEqual(written.arguments[key], real.arguments[key]),
  );
  return keys.length > 0 ? [`${nameOf(real)} differs in ${listed(keys)}`] : [];
}

/** `imported` is made of the files alone, and `joined` has the running cluster laid over them. */
export function disagreements({ live, ...given }: Given, imported: Broker, joined: Broker): string[] {
  if (!live) return [];
  const against = (said: Fact, real: string, what: string): string[] =>
    said.from === 'assumed' || `${real}.`.startsWith(`${said.value}.`)
      ? []
      : [
          `The running cluster's ${what} is ${real}, and ${said.from === 'file' ? placeName(said.at) : 'the flag'} says ${said.value}.`,
        ];
  const { vhosts, queues, policies } = live.definitions;
  const held = new Set(queues.map(idOf));
  const isListed = ({ vhost }: Named): boolean => vhosts.some(({ name }) => name === vhost);
  const written = [...imported.queues.values()].filter(isListed);
  const real = new Map(policies.map((each) => [`${each.isOperator}${idOf(each)}`, { ...each, at: undefined }]));
  return [
    ...against(versionFact(given), live.rabbitmq.value, 'version'),
    ...against(nodesFact(given, given.conf ?? NO_CONF), String(live.nodes.value), 'size'),
    ...some(
      'The running cluster differs from the files',
      written.flatMap((each) => difference(each, joined.queues.get(idOf(each)) ?? each)),
    ),
    ...some(
      'The running cluster lacks these queues of the files',
      written.filter((each) => !held.has(idOf(each))).map(nameOf),
    ),
    ...some(
      'These policies of the files are missing or different in the running cluster',
      given.definitions.policies
        .filter(
          (each) =>
            isListed(each) &&
            !isDeepStrictEqual({ ...each, at: undefined }, real.get(`${each.isOperator}${idOf(each)}`)),
        )
        .map(nameOf),
    ),
  ];
}
