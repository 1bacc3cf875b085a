import { figure, unknownName } from '../base/formatting.js';
import { checkBackground } from './background.js';
import type { Expectation, ExpectationOf, Things } from './expectations.js';
import { FAULTS, queueOf, targetsOf } from './faults.js';
import type { ExpectedFinding } from './health.js';
import type { Queue } from './labels.js';
import { checkLinks } from './links.js';
import { protocolsOf } from './needs.js';
import { checkOwners } from './owners.js';
import type { Path, Problem } from './problems.js';
import { checkProtocols } from './protocol-checks.js';
import { DEFAULT_PROTOCOL } from './protocols.js';
import { type NameKind, References } from './references.js';
import type { Scenario } from './schema.js';
import { shovelOf } from './shovels.js';
import { checkSites } from './site-checks.js';
import { type Args, type FaultStep, isFaultStep, type Step, type StepOf, stepsOf, subjectsOf } from './steps.js';
import { MAX_NODES } from './values.js';

const MAX_QUEUES = 10_000;

/** What the schema cannot see: names that lead nowhere, and parts that contradict each other. */
export function inconsistencies(scenario: Scenario): Problem[] {
  const queues = Object.values(scenario.queues).reduce((sum, { copies = 1 }) => sum + copies, 0);
  if (queues > MAX_QUEUES) {
    const message = `this makes ${figure(queues)} queues: the limit is ${figure(MAX_QUEUES)}, with their copies`;
    return [{ path: ['queues'], message, atKey: true }];
  }
  const refs = new References(scenario);
  for (const key of refs.labels.keys) checkQueue(refs, refs.labels.select(key));
  for (const [index, binding] of (scenario.bindings ?? []).entries()) refs.binding(['bindings', index], binding);
  for (const [label, { boundTo = [], vhost }] of Object.entries(scenario.exchanges ?? {})) {
    for (const [index, { exchange }] of boundTo.entries()) {
      const path = ['exchanges', label, 'boundTo', index, 'exchange'];
      refs.exchange(path, exchange);
      const isStranger = refs.labels.exchange(exchange, vhost).vhost !== vhost;
      if (isStranger) refs.refuse(path, `the exchanges "${exchange}" and "${label}" must be in the same vhost`);
    }
  }
  const steps = stepsOf(scenario);
  for (const step of steps) {
    const path = ['steps', step.number - 1];
    const named = checkStep(refs, [...path, step.verb], step);
    if (step.refused !== undefined && !step.background && requestsOf(refs, step) > 1) {
      refs.refuse([...path, 'refused'], 'the first refusal would end this step: name one queue or exchange', true);
    }
    if (step.as === undefined) continue;
    if (step.background) refs.give([...path, 'as'], step.as, 'background');
    else if (named) refs.give([...path, 'as'], step.as, named);
    else refs.refuse([...path, 'as'], `"${step.verb}" hits no node and starts no client: remove "as"`, true);
  }
  for (const [index, finding] of (scenario.health ?? []).entries()) checkFinding(refs, ['health', index], finding);
  if (scenario.bug?.byChance && !scenario.health?.some(({ optional }) => !optional))
    refs.refuse(['bug', 'byChance'], 'list under "health" the finding by which the bug shows', true);
  checkZones(refs);
  checkBackground(refs, steps);
  checkOwners(refs, steps);
  checkProtocols(refs, steps);
  checkSites(refs, steps);
  checkPrograms(refs, steps);
  checkTraces(refs, steps);
  checkOutcomes(refs, steps);
  return refs.problems;
}

function requestsOf({ labels }: References, step: Step): number {
  if (step.verb === 'declare' || step.verb === 'delete') {
    const { queues, exchanges } = subjectsOf(step);
    return labels.select(...queues).length + exchanges.length;
  }
  return step.verb === 'bind' || step.verb === 'unbind' ? labels.select(step.args.queue).length : 1;
}

/** Arguments that a key of the queue sets. Saying it twice would let the lab judge another queue than it declared. */
const SET_BY_KEY: Readonly<Record<string, keyof Queue>> = {
  'x-queue-type': 'type',
  'x-quorum-initial-group-size': 'members',
  'x-initial-cluster-size': 'members',
};

function checkQueue(refs: References, copies: readonly Queue[]): void {
  const [queue] = copies;
  if (!queue) return;
  const path = ['queues', queue.key];
  const refuse = (key: string, message: string): void => refs.refuse([...path, key], message);
  refs.node([...path, 'node'], queue.node);

  for (const copy of copies) {
    const duplicate = [refs.labels.named(copy.vhost, copy.name), refs.labels.queue(copy.label)].find((q) => q !== copy);
    if (!duplicate) continue;
    refs.refuse(path, `"${queue.key}" and "${duplicate.key}" both define "${copy.name}": rename one`, true);
    break;
  }
  if (queue.name.startsWith('amq.')) refs.refuse(path, 'names that begin with "amq." are the broker\'s own', true);
  if (queue.type !== 'classic' && (!queue.durable || queue.exclusive)) {
    refuse(queue.durable ? 'exclusive' : 'durable', `a ${queue.type} queue is durable and shared: use "type: classic"`);
  }
  if (queue.type !== 'classic' && queue.autoDelete)
    refuse('autoDelete', `a ${queue.type} queue stays until it is deleted: use "type: classic"`);
  for (const [argument, key] of Object.entries(SET_BY_KEY)) {
    const given = queue.arguments?.[argument];
    const agrees = given === queue[key] || (queue[key] === undefined && typeof given === 'number');
    if (given !== undefined && !agrees) {
      refs.refuse([...path, 'arguments', argument], `this contradicts "${key}": say it there alone`);
    }
  }

  if (queue.members !== undefined && queue.type === 'classic') {
    refuse('members', 'a classic queue lives on one node: use "node", or "type: quorum"');
  } else if (Array.isArray(queue.members)) {
    for (const [index, node] of queue.members.entries()) refs.node([...path, 'members', index], node);
    if (!queue.members.includes(queue.node)) {
      refuse('members', `the queue is declared on ${queue.node}: add it to the members, or set "node"`);
    }
  } else if ((queue.members ?? 0) > refs.nodes.length) {
    refuse('members', `${queue.members} members need as many nodes: raise "cluster.nodes"`);
  }

  if (queue.deadLetter === undefined) return;
  const target = refs.singleQueue([...path, 'deadLetter'], queue.deadLetter);
  if (queue.type === 'stream') refuse('deadLetter', 'a stream has no dead letters: remove this');
  else if (target?.key === queue.key) refuse('deadLetter', 'a queue cannot be its own dead-letter queue');
  else if (target && target.vhost !== queue.vhost) refuse('deadLetter', 'dead letters stay in their own vhost');
}

/** Returns what `as` would name in this step. */
function checkStep(refs: References, path: Path, step: Step): NameKind | undefined {
  if (isFaultStep(step)) return checkFault(refs, path, step);
  switch (step.verb) {
    case 'publish': {
      const queues = refs.queues([...path, 'to'], step.args.to);
      if (step.args.exchange !== undefined) refs.exchange([...path, 'exchange'], step.args.exchange, queues);
      refs.via([...path, 'via'], step.args.via, ['any']);
      return 'publisher';
    }
    case 'consume':
      for (const queue of refs.queues([...path, 'from'], step.args.from)) {
        const { autoAck, reply, ackAfter, hold } = step.args;
        if (queue.type === 'stream' && (autoAck || reply !== 'ack' || ackAfter || hold)) {
          refs.refuse([...path, 'from'], `"${queue.key}" is a stream: its consumers can only ack, by hand and at once`);
        }
      }
      for (const key of Object.keys(step.args.declare ?? {}).filter((each) => !step.args.from.includes(each)))
        refs.refuse([...path, 'declare', key], `"${key}" is not in "from"`, true);
      refs.via([...path, 'via'], step.args.via, ['any']);
      return 'consumer';
    case 'trace':
      if ('like' in step.args) refs.given([...path, 'like'], '"trace" step', step.args.like, ['trace']);
      else
        for (const key of ['compare', 'through', 'reject'] as const) refs.queues([...path, key], step.args[key] ?? []);
      return 'trace';
    case 'collect':
      refs.given(path, '"trace" step', step.args, ['trace']);
      break;
    case 'client':
      refs.queues([...path, 'to'], step.args.to ?? []);
      if (step.args.from !== undefined && refs.singleQueue([...path, 'from'], step.args.from)?.type === 'stream') {
        refs.refuse([...path, 'from'], 'reading a stream removes nothing, so what its consumer says proves nothing');
      }
      refs.via([...path, 'via'], step.args.via);
      return 'program';
    case 'service':
      checkService(refs, path, step.args);
      return 'service';
    case 'killClient':
    case 'restartClient':
      refs.given(path, '"client" step', step.args, ['program', 'service']);
      break;
    case 'ctl':
      refs.target([...path, 'node'], step.args.node);
      if (step.args.mayFail && (step.refused !== undefined || step.args.until))
        refs.refuse([...path, 'mayFail'], '"refused" and "until" say how the tool must end: remove "mayFail"', true);
      return 'nodes';
    case 'backup':
      for (const [key, target] of Object.entries(step.args)) refs.target([...path, key], target);
      if (step.as === undefined) refs.refuse(path, 'name the backup with "as", so that "restore" can find it', true);
      return 'backup';
    case 'restore':
      refs.given(path, 'backup', step.args, ['backup']);
      break;
    case 'end':
      refs.given(path, 'client', step.args, ['publisher', 'consumer', 'program', 'service', 'background']);
      break;
    case 'declare':
    case 'delete':
      checkSubjects(refs, path, step);
      break;
    case 'measure':
      refs.singleQueue(path, step.args);
      break;
    case 'bind':
    case 'unbind':
      refs.binding(path, step.args);
      break;
    case 'expect':
      checkExpectation(refs, path, step.args);
      break;
    case 'sleep':
    case 'examine':
    case 'policy':
      break;
    default:
      step satisfies never;
  }
  return undefined;
}

function checkSubjects(refs: References, path: Path, step: StepOf<'declare' | 'delete'>): void {
  const { queues, exchanges, via } = subjectsOf(step);
  const found = refs.queues(Array.isArray(step.args) ? path : [...path, 'queue'], queues);
  checkThings(refs, path, { exchanges: [...exchanges] }, 'exchange');
  if (via === undefined) return;
  const refuse = (message: string): void => refs.refuse([...path, 'via'], message);
  refs.target([...path, 'via'], via, step.background ? ['any'] : []);
  if (refs.scenario.cluster.secondSite) refuse('with a second site the lab chooses the node: leave "via" out');
  if (!step.background && Array.isArray(via) && (via.length > 1 || via[0] === 'all'))
    refuse('requests through several nodes race with each other: add "background: true", or name one');
  for (const { key, exclusive, members } of found) {
    if (exclusive) refuse(`"${key}" is exclusive, and has its own connection to its "node": leave "via" out`);
    if (step.verb === 'declare' && Array.isArray(members)) refuse(`"${key}" lists its members: leave "via" out`);
  }
}

function checkService(refs: References, path: Path, { to = [], from = [], via, vhost }: Args<'service'>): void {
  const queues = [...refs.queues([...path, 'to'], to), ...refs.queues([...path, 'from'], from)];
  if (vhost === undefined && new Set(queues.map((queue) => queue.vhost)).size > 1)
    refs.refuse(path, 'its queues are in several vhosts: say in "vhost" which one its URL names', true);
  if (via === undefined) refs.balancer(path);
  else refs.via([...path, 'via'], via);
}

function checkThings(refs: References, path: Path, things: Things, exchangesKey = 'exchanges'): void {
  refs.queues([...path, 'queues'], things.queues ?? []);
  for (const [index, label] of (things.exchanges ?? []).entries()) refs.exchange([...path, exchangesKey, index], label);
  for (const [index, binding] of (things.bindings ?? []).entries()) refs.binding([...path, 'bindings', index], binding);
}

function checkExpectation(refs: References, path: Path, it: Expectation): void {
  if ('via' in it) refs.target([...path, 'via'], it.via);
  if ('cluster' in it && it.cluster === 'split' && refs.scenario.cluster.metadataStore === 'khepri')
    refs.refuse([...path, 'cluster'], 'only Mnesia reports a split: use "cluster: { metadataStore: mnesia }"');
  if ('newLeader' in it) refs.queues([...path, 'newLeader'], it.newLeader, ['quorum']);
  else if ('sameLeader' in it) refs.queues([...path, 'sameLeader'], it.sameLeader, ['quorum']);
  else if ('available' in it) refs.queues([...path, 'available'], it.available);
  else if ('unavailable' in it) refs.queues([...path, 'unavailable'], it.unavailable);
  else if ('shutOut' in it) refs.queues([...path, 'shutOut'], it.shutOut);
  else if ('working' in it) refs.given([...path, 'working'], '"client" step', it.working, ['program', 'service']);
  else if ('closed' in it)
    refs.given([...path, 'closed'], '"publish" or "consume" step', it.closed, ['publisher', 'consumer']);
  else if ('exists' in it) checkThings(refs, [...path, 'exists'], it.exists);
  else if ('absent' in it) checkThings(refs, [...path, 'absent'], it.absent);
  else if ('depth' in it) refs.queues([...path, 'depth'], it.depth, ['quorum', 'classic']);
  else if ('members' in it) refs.queues([...path, 'members'], it.members, ['quorum', 'stream']);
  else if ('caughtUp' in it) refs.queues([...path, 'caughtUp'], it.caughtUp, ['quorum']);
  else if ('onDisk' in it) refs.singleQueue([...path, 'onDisk'], it.onDisk);
  else if ('redeclare' in it) refs.singleQueue([...path, 'redeclare'], it.redeclare);
  else if ('finding' in it) checkFinding(refs, path, it);
  else if ('unchanged' in it) {
    refs.given([...path, 'unchanged'], 'backup of the definitions', it.unchanged, ['backup']);
    refs.queues([...path, 'except'], it.except ?? []);
  } else it satisfies ExpectationOf<'cluster' | 'health' | 'defined' | 'alert'>;
}

function checkFinding(refs: References, path: Path, { queue, node }: Pick<ExpectedFinding, 'queue' | 'node'>): void {
  if (queue !== undefined) refs.queues([...path, 'queue'], [queue]);
  if (node !== undefined) refs.node([...path, 'node'], node);
}

function checkZones(refs: References): void {
  const zones = Object.entries(refs.scenario.cluster.zones ?? {});
  const placed = new Map<string, string>();
  for (const [zone, nodes] of zones) {
    for (const [index, node] of nodes.entries()) {
      const path = ['cluster', 'zones', zone, index];
      refs.node(path, node);
      if (placed.has(node)) refs.refuse(path, `${node} is already in zone "${placed.get(node)}": remove it from one`);
      placed.set(node, zone);
    }
  }
  const homeless = refs.nodes.filter((node) => !placed.has(node));
  if (zones.length > 0 && homeless.length > 0)
    refs.refuse(['cluster', 'zones'], `add ${homeless.join(', ')} to a zone`, true);
}

function checkAddition(refs: References, path: Path, added: readonly string[]): void {
  const { cluster, alerts } = refs.scenario;
  const fixed = { 'cluster.secondSite': cluster.secondSite, 'cluster.balancer': cluster.balancer, alerts };
  for (const [key, value] of Object.entries(fixed))
    if (value) refs.refuse(path, `"${key}" knows only the first nodes: leave out one of the two`);
  if (cluster.nodes === 1) refs.refuse(path, 'a single node has no peer discovery: raise "cluster.nodes"');
  // Such a list is declared as a size, and would be declared otherwise once the cluster has grown.
  const full = refs.labels.queues.find(({ members }) => Array.isArray(members) && members.length === cluster.nodes);
  if (full) refs.refuse(path, `"${full.key}" lists every node as a member: write "members: ${cluster.nodes}"`);
  for (const [index, node] of added.entries()) {
    const next = `n${refs.nodes.length + 1}`;
    if (refs.nodes.length === MAX_NODES) refs.refuse([...path, index], `too many nodes: the limit is ${MAX_NODES}`);
    else if (node !== next)
      refs.refuse([...path, index], `the next node is ${next}: "addNode" takes new names, in order`);
    else refs.nodes.push(node);
  }
}

function checkFault(refs: References, path: Path, step: FaultStep): NameKind | undefined {
  for (const each of targetsOf(step.verb, step.args)) refs.target([...path, ...each.path], each.target);
  checkLinks(refs, path, step);
  const queue = queueOf(step.verb, step.args);
  if (queue && refs.queue([...path, 'queue'], queue.key, queue.types)) refs.singleQueue([...path, 'queue'], queue.key);
  if (step.verb === 'addNode') checkAddition(refs, path, step.args);
  if (step.verb === 'dropConnections') refs.balancer(path);
  if (step.verb === 'recreate' && step.args.hostname !== undefined && refs.nodes.length > 1) {
    refs.refuse([...path, 'hostname'], 'peers know a node by its name: this needs "cluster: { nodes: 1 }"');
  }
  if (FAULTS[step.verb].needs?.includes('pods') && refs.scenario.cluster.balancer)
    refs.refuse(path, "the balancer would keep the old pod's address: leave out one of the two");
  if (step.verb !== 'heal') return FAULTS[step.verb].undoneBy ? 'fault' : 'nodes';
  if (step.args !== null) refs.given(path, 'fault that lasts', step.args, ['fault']);
  return undefined;
}

function checkPrograms(refs: References, steps: readonly Step[]): void {
  const fed = new Set<string>();
  const published = new Set<string>();
  for (const step of steps) {
    const path = ['steps', step.number - 1, step.verb];
    for (const key of step.verb === 'publish' ? step.args.to : []) published.add(key);
    // Until a program prints a message's id, only the queue shows which program sent it.
    for (const key of step.verb === 'client' ? (step.args.to ?? []) : []) {
      const message = `an earlier "client" step publishes to "${key}": give each its own queue, or use "restartClient"`;
      if (fed.has(key)) refs.refuse([...path, 'to'], message);
      fed.add(key);
    }
    for (const key of step.verb === 'service' ? (step.args.to ?? []) : []) fed.add(key);
    for (const kind of ['available', 'unavailable', 'shutOut'] as const) {
      const asked = step.verb === 'expect' ? (step.args as Partial<Record<typeof kind, string[]>>)[kind] : undefined;
      const key = asked?.find((each) => fed.has(each) && !published.has(each));
      const message = `"${kind}" goes by the lab's own publishers: "publish" to "${key}" too, or expect "working"`;
      if (key !== undefined) refs.refuse([...path, kind], message);
    }
  }
}

function checkTraces(refs: References, steps: readonly Step[]): void {
  const trace = steps.find(({ verb }) => verb === 'trace');
  if (trace && protocolsOf(refs.scenario).some((protocol) => protocol !== DEFAULT_PROTOCOL))
    refs.refuse(
      ['steps', trace.number - 1, 'trace'],
      'only clients of AMQP 0-9-1 can read tracers: leave out "protocol"',
      true,
    );
}

function checkOutcomes(refs: References, steps: readonly Step[]): void {
  const publishers = steps.flatMap((step) =>
    step.verb === 'publish' || step.verb === 'client' || step.verb === 'service' ? [step] : [],
  );
  const shovels = steps.flatMap((step) => (step.verb === 'ctl' && shovelOf(step.args.run, refs.labels)) || []);
  // Where an exchange leads dead letters or a shovel is known only in the run.
  const hasExchanges =
    shovels.some(({ exchange }) => exchange) || JSON.stringify(refs.scenario).includes('dead-letter-exchange');
  const moves = [...shovels, ...Object.values(refs.scenario.shovels ?? {})];
  const fed = new Set([...refs.labels.queues.map(({ deadLetter }) => deadLetter), ...moves.flatMap(({ to }) => to)]);
  for (const [key, outcome] of Object.entries(refs.scenario.outcome ?? {})) {
    if (!refs.queue(['outcome', key], key, undefined, true)) continue;
    const senders = publishers.flatMap(({ as, args }) =>
      as !== undefined && args.to && (args.to.includes(key) || fed.has(key) || hasExchanges) ? [as] : [],
    );
    for (const name of Object.keys(outcome.from ?? {}).filter((name) => !senders.includes(name))) {
      refs.refuse(['outcome', key, 'from', name], unknownName(`publisher to "${key}":`, name, senders), true);
    }
  }
}
