// What a running cluster holds, laid over what a team's files declare.
import { idOf, type Named } from '../rabbitmq/resources.js';
import type { Broker } from './model/broker.js';
import type { Definitions } from './read/definitions.js';
import type { Stated } from './read/parts.js';
import type { FindingId, Hit } from './rules/catalogue.js';

export interface LiveCluster {
  readonly rabbitmq: Stated<string>;
  readonly nodes: Stated<number>;
  /** Of the vhosts that were listed in full. */
  readonly definitions: Definitions;
}

/** These say what an import would do, and what a cluster holds needs none. */
const OF_AN_IMPORT: readonly FindingId[] = [
  'policy-refused',
  'mirroring-refused',
  'binding-refused',
  'dangling-binding',
  'plugin-exchange',
  'entry-skipped',
  'malformed-entry',
  'vhost-undeclared',
  'vhost-assumed',
  'queue-refused',
];

/** Where both have an entry, the cluster's stands. */
export function withLive(written: Definitions, { definitions: live }: LiveCluster): Definitions {
  const over = <T>(own: readonly T[], theirs: readonly T[], keyOf: (each: T) => string): T[] => {
    const held = new Set(theirs.map(keyOf));
    return [...theirs, ...own.filter((each) => !held.has(keyOf(each)))];
  };
  const byName = (each: Named): string => idOf(each);
  // Their arguments are not collected, so on a headers exchange any of them may have a condition.
  const bindings = live.bindings.map((each) => ({ ...each, arguments: { 'x-match': 'any' } }));
  return {
    ...written,
    vhosts: over(live.vhosts, written.vhosts, ({ name }) => name),
    queues: over(written.queues, live.queues, byName),
    exchanges: over(written.exchanges, live.exchanges, byName),
    policies: over(written.policies, live.policies, (each) => `${each.isOperator}${idOf(each)}`),
    bindings: over(bindings, written.bindings, ({ vhost, source, to, destination, routingKey }) =>
      JSON.stringify([vhost, source, to, destination, routingKey]),
    ),
  };
}

/** `imported` is made of the files alone, which must still load into an empty broker. `hits` are about both together. */
export function hitsBeside(imported: Broker, hits: readonly Hit[]): Hit[] {
  const refused = [...imported.queues.values()].flatMap(({ vhost, name, at, refusal: detail }): Hit[] =>
    detail === undefined ? [] : [{ id: 'queue-refused', kind: 'queue', vhost, name, detail, at }],
  );
  const isOfImport = ({ id }: Hit): boolean => OF_AN_IMPORT.includes(id);
  return [...imported.hits.filter(isOfImport), ...refused, ...hits.filter((each) => !isOfImport(each))];
}
