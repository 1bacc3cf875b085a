// The scenarios that a decision needs. They only measure: what is tolerable is judged afterwards, so runs can be reused.
import { UsageError } from '../errors.js';
import { slugOf } from '../formatting.js';
import { DEFAULT_VERSION } from '../plan/versions.js';
import { milliseconds } from '../scenario/duration.js';
import { parseScenario } from '../scenario/parse.js';
import { nodeNames, type Scenario } from '../scenario/schema.js';
import { scenarioText } from '../scenario/write.js';
import type { Hazard, Option, Requirement, Requirements } from './requirements.js';

export const QUEUE = 'orders';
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

export const FAULT_SPECS: Readonly<Record<Hazard, HazardSpec>> = {
  restart: { words: 'a graceful restart of a node', verb: 'restart', hits: 'leader' },
  crash: { words: 'the crash of a node', verb: 'kill', hits: 'leader' },
  freeze: { words: 'a frozen node', verb: 'pause', hits: 'leader' },
  partition: { words: 'a node cut off from its peers', verb: 'isolate', hits: 'leader' },
  machineLoss: { words: 'the silent loss of a machine', verb: 'loseMachine', hits: 'leader' },
  twoMachines: { words: 'the silent loss of two machines', verb: 'loseMachine', hits: 'two' },
  zoneLoss: { words: 'the silent loss of a zone', verb: 'loseMachine', hits: 'zone' },
  diskLoss: { words: 'the loss of a node and its disk for good', verb: 'destroy', hits: 'leader' },
  powerCut: { words: 'a power cut of one node', verb: 'powerCut', hits: 'leader' },
  powerCutAll: { words: 'a power cut of every node', verb: 'powerCut', hits: 'all' },
};

/** The members, the leader first. Where the broker would choose them, the worst choice is taken: as few zones as can be. */
export function placementOf({ nodes, zones, type, members }: Option): { members: string[]; worstZone: string[] } {
  const groups = zones ? Object.values(zones) : [nodeNames(nodes)];
  const count = typeof members === 'number' ? members : { classic: 1, quorum: Math.min(3, nodes), stream: nodes }[type];
  const chosen = Array.isArray(members)
    ? members
    : groups
        .toSorted((a, b) => b.length - a.length)
        .flat()
        .slice(0, count);
  const held = (zone: readonly string[]): number => zone.filter((node) => chosen.includes(node)).length;
  const [worstZone = []] = groups.toSorted((a, b) => held(b) - held(a) || b.length - a.length);
  return {
    members: chosen.toSorted((a, b) => Number(worstZone.includes(b)) - Number(worstZone.includes(a))),
    worstZone,
  };
}

/** A scenario for `decide`, as text and as it will run. */
export interface Trial {
  readonly text: string;
  readonly scenario: Scenario;
  /** The nodes that the fault hits, among them the queue's leader or home. */
  readonly victims: readonly string[];
}

function trial(
  file: Requirements,
  key: string,
  purpose: string,
  question: string,
  steps: readonly unknown[],
  victims: readonly string[] = [],
): Trial {
  const option = file.options[key] as Option;
  const {
    description: _,
    type,
    members: _members,
    arguments: queueArguments,
    persistent: _persistent,
    ...cluster
  } = option;
  const { members } = placementOf(option);
  const text = scenarioText({
    name: `${slugOf(key)}-${purpose}`,
    question,
    cluster: { ...cluster, rabbitmq: cluster.rabbitmq ?? file.rabbitmq ?? DEFAULT_VERSION },
    queues: { [QUEUE]: { type, node: members[0], ...(type !== 'classic' && { members }), arguments: queueArguments } },
    steps,
    outcome: { [QUEUE]: { lost: 'any' } },
  });
  try {
    return { text, victims, scenario: parseScenario(text, 'trial') };
  } catch (error) {
    throw new UsageError(
      `option "${key}" cannot be run: ${(error as Error).message.replace(/^trial:\d+:\d+: /gm, '')}`,
    );
  }
}

/** The fault hits the leader or the home, stays in place, and meets a queue that holds every message so far. */
export function faultTrial(file: Requirements, key: string, { survive, maxLost, maxStall }: Requirement): Trial {
  const option = file.options[key] as Option;
  const { words, verb, hits } = FAULT_SPECS[survive];
  const all = nodeNames(option.nodes);
  const { members, worstZone } = placementOf(option);
  const ranked = [...new Set([...members, ...all])];
  const victims = { leader: ranked.slice(0, 1), two: ranked.slice(0, 2), zone: worstZone, all }[hits];
  const survivors = all.filter((node) => !victims.includes(node));
  const comesBack = survive === 'restart' || survive === 'powerCutAll';
  const { rate, size } = file.workload;
  const lead = maxLost === 0 ? 3 : Math.max(WRITE_BACK_SECONDS, Math.ceil((2 * maxLost) / rate));
  const watch = `${Math.max(WATCH_SECONDS, Math.ceil(milliseconds(maxStall ?? '0s') / 1000) + 5)}s`;
  const via = survivors.length > 0 ? survivors : all;
  const steps = [
    { publish: { to: QUEUE, rate, size, persistent: option.persistent, via } },
    { sleep: `${lead}s` },
    // A node with no peers cannot be cut off from them, so it is cut off from its clients.
    { [verb === 'isolate' && survivors.length === 0 ? 'cutClients' : verb]: victims },
    ...(survive === 'powerCutAll' ? [{ start: all }] : []),
    ...(survivors.length > 0 || comesBack
      ? [{ expect: { available: QUEUE, within: comesBack ? '10m' : watch } }, { sleep: '2s' }]
      : [{ sleep: watch }]),
  ];
  return trial(file, key, slugOf(survive.replace(/[A-Z]/g, '-$&')), `What does ${words} cost ${key}?`, steps, victims);
}

export function priceTrial(file: Requirements, key: string): Trial {
  const option = file.options[key] as Option;
  const { size, rate } = file.workload;
  const publish = { to: QUEUE, size, persistent: option.persistent, via: placementOf(option).members.slice(0, 1) };
  const steps = [
    { publish: { ...publish, count: Math.min(20_000, Math.ceil(40e6 / size)), inFlight: 500 }, as: 'flat-out' },
    { measure: QUEUE },
    { publish: { ...publish, rate }, as: 'steady' },
    { sleep: '3s' },
  ];
  return trial(file, key, 'price', `What does ${key} cost?`, steps);
}
