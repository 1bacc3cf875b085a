// What a scenario with a second site must hold to. That site has queues and links, and the first has everything else.
import { kindOf } from './expectations.js';
import type { Path } from './problems.js';
import type { References } from './references.js';
import { type Site, siteOf } from './sites.js';
import { type Step, subjectsOf } from './steps.js';

const MOST_LINKS = 20;
/** These take every node for a member of one cluster. */
const OF_ONE_CLUSTER = ['backup', 'restore', 'measure', 'client', 'service'];

function siteOfQueue({ labels, scenario }: References, key: string): Site {
  return siteOf(scenario.cluster, labels.select(key)[0]?.node ?? '');
}

/** The queues that the step needs to be in the first site. */
function firstSiteQueuesOf(step: Step): readonly string[] {
  if (step.verb === 'declare' || step.verb === 'delete') return subjectsOf(step).queues;
  if (step.verb === 'bind' || step.verb === 'unbind') return [step.args.queue];
  if (step.verb !== 'expect') return [];
  const it = step.args;
  if ('exists' in it || 'absent' in it) return ('exists' in it ? it.exists : it.absent).queues ?? [];
  const kind = kindOf(it);
  const isOfFirst = ['available', 'unavailable', 'shutOut', 'redeclare', 'onDisk'].includes(kind);
  return isOfFirst ? [(it as Record<string, string | string[]>)[kind] ?? []].flat() : [];
}

function checkCluster(refs: References): void {
  const { cluster, queues, bindings = [] } = refs.scenario;
  const path = ['cluster', 'secondSite'];
  for (const [index, node] of cluster.secondSite?.entries() ?? []) refs.node([...path, index], node);
  if (siteOf(cluster, 'n1') === 'second') refs.refuse(path, 'n1 belongs to the first site: name other nodes');
  for (const key of ['balancer', 'like', 'definitions'] as const)
    if (cluster[key] !== undefined) refs.refuse(['cluster', key], `"${key}" does not go with a second site`, true);
  for (const [key, { members, deadLetter, node }] of Object.entries(queues)) {
    const site = siteOf(cluster, node);
    const size = refs.nodes.filter((each) => siteOf(cluster, each) === site).length;
    if (Array.isArray(members) ? members.some((each) => siteOf(cluster, each) !== site) : (members ?? 0) > size)
      refs.refuse(['queues', key, 'members'], `a queue's members are nodes of its own site, which has ${size}`);
    if (deadLetter !== undefined && (site === 'second' || siteOfQueue(refs, deadLetter) === 'second'))
      refs.refuse(['queues', key, 'deadLetter'], 'dead letters stay within the first site');
  }
  for (const [index, { queue }] of bindings.entries())
    if (siteOfQueue(refs, queue) === 'second')
      refs.refuse(
        ['bindings', index, 'queue'],
        'the exchanges are in the first site: lead one to this queue with "federation"',
      );
}

function checkLinks(refs: References): void {
  const { shovels = {}, federation = {}, exchanges = {} } = refs.scenario;
  const sources = Object.values(shovels).map(({ from }) => from);
  const checkEnd = (path: Path, key: string): void => {
    const queue = refs.singleQueue(path, key);
    if (queue && (queue.type === 'stream' || queue.exclusive || queue.atStart === false))
      refs.refuse(path, 'a link needs a quorum queue or a shared classic one, which is there from the start');
  };
  for (const [name, { from, to }] of Object.entries(shovels)) {
    checkEnd(['shovels', name, 'from'], from);
    checkEnd(['shovels', name, 'to'], to);
    if (siteOfQueue(refs, from) !== 'first' || siteOfQueue(refs, to) !== 'second')
      refs.refuse(
        ['shovels', name],
        'a shovel leads from a queue of the first site to one whose "node" is in the second',
        true,
      );
    if (sources.indexOf(from) !== sources.lastIndexOf(from))
      refs.refuse(['shovels', name, 'from'], `two shovels read "${from}": keep one`);
  }
  for (const [name, { from, to }] of Object.entries(federation)) {
    checkEnd(['federation', name, 'to'], to);
    if ([...Object.values(shovels), ...Object.values(federation)].filter((link) => link.to === to).length > 1)
      refs.refuse(
        ['federation', name, 'to'],
        `another link leads to "${to}", and would hide this one's losses: give each a queue`,
      );
    if (siteOfQueue(refs, to) !== 'second')
      refs.refuse(['federation', name, 'to'], 'give this queue a "node" in the second site');
    refs.exchange(['federation', name, 'from'], from, refs.labels.select(to));
    const { type } = refs.labels.exchange(from);
    if (!['direct', 'fanout'].includes(type) || exchanges[from]?.atStart === false)
      refs.refuse(
        ['federation', name, 'from'],
        'the lab federates a direct or a fanout exchange, which is there from the start',
      );
  }
  if (sources.length + Object.keys(federation).length > MOST_LINKS)
    refs.refuse(['cluster'], `too many links: the limit is ${MOST_LINKS}`, true);
}

function checkStep(refs: References, step: Step): void {
  const path = ['steps', step.number - 1, step.verb];
  if (OF_ONE_CLUSTER.includes(step.verb) || (step.verb === 'expect' && 'cluster' in step.args))
    refs.refuse(path, 'this takes all nodes for one cluster, so it does not go with a second site', true);
  const [remote] = firstSiteQueuesOf(step).filter((key) => siteOfQueue(refs, key) === 'second');
  if (remote) refs.refuse(path, `"${remote}" is in the second site, and this works only in the first`, true);
  if (step.verb === 'consume' && new Set(step.args.from.map((key) => siteOfQueue(refs, key))).size > 1)
    refs.refuse([...path, 'from'], 'these queues are in two sites: give each site its own step');
  if (step.verb !== 'publish') return;
  const { exchange, routingKey = '', to } = step.args;
  const isCarried = (key: string): boolean =>
    Object.values(refs.scenario.federation ?? {}).some(
      (link) =>
        link.to === key &&
        link.from === exchange &&
        (link.routingKey === routingKey || refs.labels.exchange(link.from).type === 'fanout'),
    );
  for (const key of to.filter((each) => siteOfQueue(refs, each) === 'second' && !isCarried(each)))
    refs.refuse(
      [...path, 'to'],
      `"${key}" is in the second site: publish to a shovel's queue, or with the exchange and key of a federation link to it`,
    );
}

export function checkSites(refs: References, steps: readonly Step[]): void {
  const { cluster, shovels, federation } = refs.scenario;
  if (!cluster.secondSite) {
    for (const [key, links] of Object.entries({ shovels, federation }))
      if (links)
        refs.refuse([key], 'a link needs a second site, such as "cluster: { nodes: 4, secondSite: n4 }"', true);
    return;
  }
  checkCluster(refs);
  checkLinks(refs);
  for (const step of steps) checkStep(refs, step);
}
