// The scenarios that a decision needs. They only measure: what is tolerable is judged afterwards, so runs can be reused.
import { UsageError } from '../../base/errors.js';
import { slugOf } from '../../base/formatting.js';
import { milliseconds } from '../../scenario/duration.js';
import { parseScenario } from '../../scenario/parse.js';
import { nodeNames, type Scenario } from '../../scenario/schema.js';
import { scenarioText } from '../../scenario/write.js';
import { hasMirrorPolicy, memberPlacement, releaseOf, tickSecondsOf } from './design.js';
import { awaitConsumers, loadOf, OTHERS, QUEUE, startLoad } from './load.js';
import { OWN_VHOST, type OwnFiles } from './own-files.js';
import type { Option, RequiredFault, Requirement, Requirements } from './requirements-schema.js';
import { type Obstacle, type UpgradePath, upgradePath, upgradeSteps } from './upgrade.js';

/** How long a fault is left in place for a queue that does not come back, unless a longer stall is tolerable. */
const WATCH_SECONDS = 30;
/** The kernel writes dirty pages back after about 30 s, so a shorter run would understate what a power cut loses. */
const WRITE_BACK_SECONDS = 35;

interface HazardSpec {
  /** Completes "must survive ...". */
  readonly words: string;
  readonly verb: string;
  readonly hits: 'leader' | 'two' | 'zone' | 'all';
}

export const FAULT_SPECS: Readonly<Record<RequiredFault, HazardSpec>> = {
  restart: { words: 'a graceful restart of a node', verb: 'restart', hits: 'leader' },
  crash: { words: 'the crash of a node', verb: 'kill', hits: 'leader' },
  freeze: { words: 'a frozen node', verb: 'pause', hits: 'leader' },
  partition: { words: 'a node cut off from its peers', verb: 'isolate', hits: 'leader' },
  machineLoss: { words: 'the silent loss of a machine', verb: 'loseMachine', hits: 'leader' },
  machineLossDuringMaintenance: {
    words: 'the silent loss of a machine while another is down for maintenance',
    verb: 'loseMachine',
    hits: 'leader',
  },
  twoMachines: { words: 'the silent loss of two machines', verb: 'loseMachine', hits: 'two' },
  zoneLoss: { words: 'the silent loss of a zone', verb: 'loseMachine', hits: 'zone' },
  diskLoss: { words: 'the loss of a node and its disk for good', verb: 'destroy', hits: 'leader' },
  powerCut: { words: 'a power cut of one node', verb: 'powerCut', hits: 'leader' },
  powerCutAll: { words: 'a power cut of every node', verb: 'powerCut', hits: 'all' },
  rollingUpgrade: { words: 'a rolling upgrade', verb: 'upgrade', hits: 'all' },
};

/** A scenario for `decide`, as text and as it will run. */
export interface TrialScenario {
  readonly text: string;
  readonly scenario: Scenario;
  /** The nodes that the fault hits, among them the queue's leader or home. */
  readonly victims: readonly string[];
  /** The messages that must be in the queue before the fault. */
  readonly backlog: number;
  /** The victim, if a client publishes through it. What that client loses counts, and its stall does not. */
  readonly cutOff?: string | undefined;
  /** What `cluster.like` names. */
  readonly own?: OwnFiles | undefined;
  readonly upgrade?: UpgradePath | undefined;
  readonly obstacle?: Obstacle | undefined;
}

interface Experiment extends Omit<TrialScenario, 'text' | 'scenario'> {
  readonly purpose: string;
  readonly question: string;
  /** How many queues there are beside the watched one. */
  readonly others: number;
  readonly steps: readonly unknown[];
}

/** Mirrors that the broker would choose are first put on the chosen nodes. The option's own policy then keeps them there. */
function policiesOf(option: Option, place: object): { policies?: object[]; first: object[] } {
  const { policy: definition, nodes } = option;
  if (!definition) return { first: [] };
  const policy = { name: 'option', ...place, pattern: '.*', definition };
  const { members } = memberPlacement(option);
  if (definition['ha-mode'] !== 'exactly' || members.length === nodes) return { policies: [policy], first: [] };
  const placed = { ...definition, 'ha-mode': 'nodes', 'ha-params': members.map((node) => `rabbit@${node}`) };
  return { policies: [{ ...policy, definition: placed }], first: [{ policy }] };
}

function trial(
  file: Requirements,
  key: string,
  { purpose, question, others, steps, ...facts }: Experiment,
): TrialScenario {
  const option = file.options[key] as Option;
  const {
    description: _,
    current: _current,
    type,
    members: asked,
    arguments: queueArguments,
    policy: _policy,
    persistent: _persistent,
    own: _own,
    ...cluster
  } = option;
  const { members } = memberPlacement(option);
  const place = facts.own ? { vhost: OWN_VHOST } : {};
  const { policies, first } = policiesOf(option, place);
  const queue = (which: readonly string[] | number): object => ({
    type,
    ...place,
    node: members[0],
    ...(type !== 'classic' && { members: which }),
    arguments: queueArguments,
  });
  // Placing a member takes a command, so the broker places those of the other queues unless the option names them.
  const rest = others > 0 && { ...queue(Array.isArray(asked) ? members : members.length), copies: others };
  const text = scenarioText({
    name: `${slugOf(key)}-${purpose}`,
    question,
    cluster: { ...cluster, rabbitmq: facts.upgrade?.from ?? releaseOf(file, option), like: facts.own?.name },
    queues: { [QUEUE]: queue(members), ...(rest && { [OTHERS]: rest }) },
    policies,
    steps: [...first, ...steps],
    outcome: { [QUEUE]: { lost: 'any' }, ...(rest && { [OTHERS]: { lost: 'any' } }) },
  });
  try {
    return { ...facts, text, scenario: parseScenario(text, 'trial') };
  } catch (error) {
    throw new UsageError(
      `option "${key}" cannot be run: ${(error as Error).message.replace(/^trial:\d+:\d+: /gm, '')}`,
    );
  }
}

/** The fault hits the leader or the home, stays in place, and meets a queue that holds every message so far. */
export function faultTrial(
  file: Requirements,
  key: string,
  { survive, to, maxLost, maxStall }: Requirement,
): TrialScenario {
  const option = file.options[key] as Option;
  const { words, verb, hits } = FAULT_SPECS[survive];
  const all = nodeNames(option.nodes);
  const { members, worstZone } = memberPlacement(option);
  const ranked = [...new Set([...members, ...all])];
  const victims = { leader: ranked.slice(0, 1), two: ranked.slice(0, 2), zone: worstZone, all }[hits];
  const serviced = survive === 'machineLossDuringMaintenance' ? ranked.slice(1, 2) : [];
  const survivors = all.filter((node) => !victims.includes(node) && !serviced.includes(node));
  const via = survivors.length > 0 ? survivors : all;

  const { others, otherRate } = loadOf(file.workload);
  const queues = others > 0 ? [QUEUE, OTHERS] : QUEUE;
  // With many queues, the rate would take too long to put twice the tolerable loss into the watched one.
  const backlog = Math.max(file.workload.backlog, others > 0 ? 2 * maxLost : 0);
  const filling = others > 0 ? 0 : Math.ceil((2 * maxLost) / file.workload.rate);
  const twoMessagesEach = others > 0 ? Math.ceil(2 / otherRate) : 0;
  const lead = Math.max(twoMessagesEach, maxLost === 0 ? 3 : Math.max(WRITE_BACK_SECONDS, filling));
  // Mirrors lose messages when one takes over, and after a silent fault that waits for the nodes' ticks.
  const awaitsTicks = hasMirrorPolicy(option) && survive !== 'rollingUpgrade';
  const takeOver = awaitsTicks ? Math.ceil(1.25 * tickSecondsOf(option)) + 15 : 0;
  const tolerated = maxStall === undefined ? takeOver : Math.ceil(milliseconds(maxStall) / 1000) + 5;
  const watch = `${Math.max(WATCH_SECONDS, tolerated)}s`;
  // A leader of mirrors can go on confirming when it is alone, and one side's messages are then thrown away.
  const cutOff = survive === 'partition' && hasMirrorPolicy(option) && survivors.length > 0 ? victims[0] : undefined;
  const served = (within: string): object => ({ expect: { available: queues, within } });
  const pause = { sleep: `${Math.max(2, twoMessagesEach)}s` };
  const afterwards = [pause, ...awaitConsumers(file, option, watch)];
  const made = (
    routes: readonly string[],
    steps: readonly object[],
    more: Partial<TrialScenario> = {},
  ): TrialScenario =>
    trial(file, key, {
      purpose: slugOf(survive.replace(/[A-Z]/g, '-$&')),
      question: `What does ${words} cost ${key}?`,
      steps: [...startLoad(file, option, { via, routes, backlog, cutOff }), { sleep: `${lead}s` }, ...steps],
      ...{ others, victims, backlog, cutOff, own: option.own, ...more },
    });

  if (survive === 'rollingUpgrade') {
    const upgrade = upgradePath(releaseOf(file, option), to) as UpgradePath;
    const { steps, obstacle } = upgradeSteps(option, releaseOf(file, option), upgrade, ranked, [queues].flat());
    return made(['any'], obstacle ? steps : [...steps, ...afterwards], { upgrade, obstacle });
  }
  if (cutOff) {
    const untilBothSidesKnow = { sleep: `${Math.ceil(tickSecondsOf(option) / 2)}s` };
    const servedByTheRest = { expect: { available: QUEUE, via, within: watch } };
    // The ending starts it again, which ends a split under Mnesia. It comes last, so that it cannot help the consumers.
    const restart = [{ kill: victims }, pause];
    return made(via, [{ isolate: victims }, servedByTheRest, untilBothSidesKnow, ...afterwards, ...restart]);
  }
  const comesBack = survive === 'restart' || survive === 'powerCutAll';
  return made(via, [
    ...(serviced.length > 0 ? [{ stop: serviced }, served(watch)] : []),
    // A node with no peers cannot be cut off from them, so it is cut off from its clients.
    { [verb === 'isolate' && survivors.length === 0 ? 'cutClients' : verb]: victims },
    ...(survive === 'powerCutAll' ? [{ start: all }] : []),
    ...(survivors.length > 0 || comesBack ? [served(comesBack ? '10m' : watch), ...afterwards] : [{ sleep: watch }]),
  ]);
}

/** Of one queue alone, whatever the workload and the team's own definitions. */
export function priceTrial(file: Requirements, key: string): TrialScenario {
  const option = file.options[key] as Option;
  const { size, rate } = file.workload;
  const publish = { to: QUEUE, size, persistent: option.persistent, via: memberPlacement(option).members.slice(0, 1) };
  const steps = [
    { publish: { ...publish, count: Math.min(20_000, Math.ceil(40e6 / size)), inFlight: 500 }, as: 'flat-out' },
    { measure: QUEUE },
    { publish: { ...publish, rate }, as: 'steady' },
    { sleep: '3s' },
  ];
  const question = `What does ${key} cost?`;
  return trial(file, key, { purpose: 'price', question, steps, others: 0, victims: [], backlog: 0 });
}
