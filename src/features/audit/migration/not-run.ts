// What carries or routes messages in the team's files, and a rehearsal lacks or replaces. Each is found by what the lab
// runs, and not by what is known to do harm, so a thing that nobody has thought about is in doubt.
import { isDeepStrictEqual } from 'node:util';
import type { Audited } from '../../../definitions/audit.js';
import { isMirroring, keyOf } from '../../../definitions/model/keys.js';
import { bootImportOf, settingOf } from '../../../definitions/model/settings.js';
import type { Link, WrittenPolicy } from '../../../definitions/read/definitions.js';
import type { FindingSubject } from '../../../definitions/rules/catalogue.js';
import { isLoadable } from '../../../definitions/topology/loadable.js';
import { idOf, type Named } from '../../../rabbitmq/resources.js';
import { CORE_TYPES, type Exchange } from '../../../rabbitmq/routing.js';
import { labPolicy, NEWEST } from './admit.js';
import { entryInLab, partInLab } from './production.js';
import { shovelsOf } from './shovels.js';

type Subject = Pick<FindingSubject, 'kind' | 'vhost' | 'name'>;

export type NotRun = Readonly<
  Record<
    | 'federation'
    | 'shovels'
    | 'pluginExchanges'
    | 'brokerMessages'
    | 'policies'
    | 'parameters'
    | 'bootImport'
    | 'brokerNamed'
    | 'others',
    Subject[]
  >
>;

const as = (kind: Subject['kind'], things: readonly Named[]): Subject[] => [
  ...new Map(things.map(({ vhost, name }) => [idOf({ vhost, name }), { kind, vhost, name }])).values(),
];

const federates = ({ definition }: WrittenPolicy): boolean =>
  Object.keys(definition).some((key) => key.startsWith('federation-'));
const isReplaced = ({ definition }: WrittenPolicy): boolean =>
  !isDeepStrictEqual(labPolicy(definition), definition) ||
  Object.keys(definition).some((key) => !isMirroring(key) && !keyOf(key, NEWEST));
const isOfLink = ({ type }: Exchange): boolean => type === 'x-federation-upstream';
const isBrokers = ({ name }: Exchange): boolean => name.startsWith('amq.rabbitmq.');

/** No export has these exchanges. A binding shows that one is there, but a policy's alternate exchange does not. */
function brokersInUse({ broker: { exchanges, bindings, conf, plugins } }: Audited): Exchange[] {
  const bound = new Set(bindings.map(({ vhost, source }) => idOf({ vhost, name: source })));
  const home = settingOf(conf, 'default_vhost') ?? '/';
  const isOn = ({ vhost, name }: Exchange): boolean =>
    name === 'amq.rabbitmq.event'
      ? (plugins?.includes('rabbitmq_event_exchange') ?? true) &&
        vhost === (settingOf(conf, 'event_exchange.vhost') ?? home)
      : name === 'amq.rabbitmq.log' && vhost === home && settingOf(conf, 'log.exchange') === 'true';
  return [...exchanges.values()].filter(
    (each) => isBrokers(each) && (bound.has(idOf(each)) || (each.alternate !== undefined && isOn(each))),
  );
}

export function notRunOf(audited: Audited): NotRun {
  const { broker, definitions } = audited;
  const { links, policies, queues, unknownParameters } = definitions;
  const lab = partInLab(audited);
  const running = new Set(shovelsOf(audited, lab.queues, lab.exchanges.filter(isLoadable)).shovels.map(idOf));
  /** Its source must keep whatever comes for as long as a move holds the shovel stopped. */
  const canWait = ({ ends }: Link): boolean => {
    const source = ends?.source && broker.queues.get(idOf({ vhost: ends.source.vhost, name: ends.source.queue ?? '' }));
    if (!source || source.autoDelete) return false;
    const { messageTtlMs, expiresMs, maxLength, maxLengthBytes } = source;
    return [messageTtlMs, expiresMs, maxLength, maxLengthBytes].every((limit) => limit === undefined);
  };
  const lacking = [...broker.exchanges.values()].filter((each) => !isLoadable(each) && !isBrokers(each));
  const [importKey] = bootImportOf(broker.conf) ?? [];
  return {
    bootImport: importKey === undefined ? [] : [{ kind: 'setting', vhost: null, name: importKey }],
    brokerNamed: as(
      'queue',
      queues.filter((each) => each.name.startsWith('amq.') && each.durable && !each.autoDelete && !each.exclusive),
    ),
    federation: [
      ...as(
        'upstream',
        links.filter(({ kind }) => kind === 'upstream'),
      ),
      ...as('policy', policies.filter(federates)),
      ...as(
        'queue',
        queues.filter((each) => each.arguments['x-internal-purpose'] === 'federation'),
      ),
      ...as('exchange', lacking.filter(isOfLink)),
    ],
    shovels: as(
      'shovel',
      links.filter((each) => each.kind === 'shovel' && !(each.isPlain && running.has(idOf(each)) && canWait(each))),
    ),
    pluginExchanges: as(
      'exchange',
      lacking.filter((each) => !CORE_TYPES.includes(each.type) && !isOfLink(each)),
    ),
    brokerMessages: as('exchange', brokersInUse(audited)),
    policies: as(
      'policy',
      policies.filter((each) => !federates(each) && isReplaced(each)),
    ),
    parameters: [...new Set(unknownParameters)].map((name) => ({ kind: 'plugin', vhost: null, name })),
    others: [
      ...as('queue', lab.unnamed),
      ...as(
        'exchange',
        lacking.filter(({ type }) => CORE_TYPES.includes(type)),
      ),
      ...as(
        'policy',
        broker.policies.filter((each) => !entryInLab(each)),
      ),
    ],
  };
}
