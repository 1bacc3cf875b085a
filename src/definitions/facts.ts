// What a verdict rests on, and where each thing comes from.
import type { Conf } from '../base/conf.js';
import { counted } from '../base/formatting.js';
import { grouped } from '../base/grouped.js';
import type { Place } from '../base/place.js';
import { NEWEST_SERIES } from '../rabbitmq/versions.js';
import type { LiveCluster } from './live.js';
import { nodesIn } from './model/settings.js';
import type { ClusterFiles } from './read/cluster-files.js';
import { MAY_STAY_APART } from './read/formation.js';
import type { Stated } from './read/parts.js';

export type Fact = { readonly fact: 'rabbitmq' | 'nodes' | 'clustering' | 'storage' | 'hostname' | 'queues' } & (
  | { readonly value: string; readonly from: 'file'; readonly at: Place }
  | { readonly value: string; readonly from: 'flag' | 'assumed' }
);

export interface Given extends Partial<ClusterFiles> {
  readonly definitions: ClusterFiles['definitions'];
  readonly rabbitmq?: string | undefined;
  readonly upgradeTo?: string | undefined;
  readonly nodes?: number | undefined;
  readonly live?: LiveCluster | undefined;
}

const NOT_SHOWN = 'not shown';
const USUAL_NODES = 3;
const LAST_OF_3 = '3.13.7';

function factOf(fact: Fact['fact'], flag: unknown, stated: Stated<unknown> | undefined, usual: unknown): Fact {
  if (flag !== undefined) return { fact, value: String(flag), from: 'flag' };
  if (stated) return { fact, value: String(stated.value), from: 'file', at: stated.at };
  return { fact, value: String(usual), from: 'assumed' };
}

/** With no word of a version anywhere, an upgrade starts from the last series that has mirroring. */
export function versionFact({ rabbitmq, reading, definitions: { exportedFrom }, upgradeTo, live }: Given): Fact {
  const exported = exportedFrom && reading?.exportedAt ? { value: exportedFrom, at: reading.exportedAt } : undefined;
  const usual = exportedFrom ?? (upgradeTo === undefined ? NEWEST_SERIES : LAST_OF_3);
  return factOf('rabbitmq', rabbitmq, live?.rabbitmq ?? reading?.deployment?.rabbitmq ?? exported, usual);
}

export function nodesFact({ nodes, reading, live }: Given, conf: Conf): Fact {
  return factOf('nodes', nodes, live?.nodes ?? reading?.deployment?.nodes ?? nodesIn(conf), USUAL_NODES);
}

/** It counts if the files or a flag give several nodes. */
export function doubtOfJoining({ nodes = 1, reading }: Given): Stated<string> | undefined {
  const { deployment } = reading ?? {};
  return Math.max(nodes, deployment?.nodes?.value ?? 1) > 1 ? deployment?.doubtOfJoining : undefined;
}

export function factsOf(given: Given, conf: Conf): Fact[] {
  const { keeps, volatile, renamed, isClaimAssumed, at: deployedAt } = given.reading?.deployment ?? {};
  const doubt = doubtOfJoining(given);
  const clustering =
    (doubt && { value: MAY_STAY_APART, at: doubt.at }) ??
    given.reading?.deployment?.clustering ??
    (given.live && { ...given.live.nodes, value: 'as the nodes list each other' });
  const kept = (what: 'storage' | 'hostname'): Fact => {
    const at = keeps?.[what];
    const loss = [volatile, renamed].find((each) => each?.loses === what);
    if (what === 'storage' && at && !loss && isClaimAssumed) return factOf(what, undefined, undefined, 'kept');
    // A reader that looked, and found it neither kept nor lost, has a doubt about it.
    const open = keeps && deployedAt && { value: NOT_SHOWN, at: deployedAt };
    const stated = loss ? { value: 'not kept', at: loss.at } : at ? { value: 'kept', at } : open;
    return factOf(what, undefined, stated, 'kept');
  };
  const queues = [...grouped(given.definitions.queues, ({ at }) => at?.file ?? '').values()].map((alike) => {
    const value = counted(alike.length, 'queue');
    return factOf('queues', undefined, alike[0]?.at && { value, at: alike[0].at }, value);
  });
  const nodes = nodesFact(given, conf);
  const usual = nodes.value === '1' ? 'a lone node' : 'one cluster';
  const facts = [
    versionFact(given),
    nodes,
    factOf('clustering', clustering || given.nodes === undefined ? undefined : usual, clustering, usual),
    kept('storage'),
    kept('hostname'),
    ...(queues.length > 0 ? queues : [factOf('queues', undefined, undefined, 'none')]),
  ];
  // What a tool has yet to render may say anything, so no default stands for it.
  const { unreadable = [] } = given.reading ?? {};
  const at = unreadable.find(({ needsRendering }) => needsRendering)?.at;
  return facts.map((each) =>
    at && each.from === 'assumed' ? { fact: each.fact, value: NOT_SHOWN, from: 'file', at } : each,
  );
}
