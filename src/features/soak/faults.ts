// The faults that a soak draws, each with its repair.
import type { Random } from '../../base/random.js';
import { type Occasion, PATIENCE, pick, type SoakStep as Step } from './action.js';

/** What a fault needs to know of its soak. */
export interface Ground {
  readonly queues: Occasion['queues'];
  readonly hasTinyLogs: boolean;
  readonly hasKhepri: boolean;
  /** An operator may have left a stream with fewer replicas. */
  readonly mayResize: boolean;
}

export interface Strike extends Ground {
  readonly victims: readonly string[];
  readonly others: readonly string[];
  /** The wait while the fault lasts, and what is done meanwhile. */
  readonly hold: readonly Step[];
  readonly random: Random;
}

export interface SoakEpisode {
  /** Seconds that the fault, its repair and the wait for service usually take, beside the hold. */
  readonly overhead: number;
  /** Faults that leave every link up can also hit a majority. */
  readonly mayHitMajority?: true;
  /** It hits one node, and the operator does nothing meanwhile, so that every other copy stays whole. */
  readonly damagesFiles?: true;
  steps(strike: Strike): Step[];
}

const restarted =
  (verb: string): SoakEpisode['steps'] =>
  ({ victims, hold }) => [{ [verb]: victims }, ...hold, { start: victims }];

function labelsOf({ queues }: Ground, type: string): string[] {
  return Object.keys(queues).filter((label) => (queues[label]?.type ?? 'quorum') === type);
}

/** Ra's supervisors give up, as they are meant to, if a process dies again within 5 s. */
function killProcess(strike: Strike): Step[] {
  const { victims, queues, hold, random, hasKhepri } = strike;
  const queue = pick(Object.keys(queues), random);
  const role = Number(queues[queue]?.members) > 1 && random(0, 1) === 0 ? 'follower' : 'leader';
  const others = [
    'wal',
    'segmentWriter',
    ...(labelsOf(strike, 'stream').length > 0 ? ['streamCoordinator'] : []),
    ...(hasKhepri ? ['metadataStore'] : []),
  ];
  const target =
    random(1, 3) === 1
      ? { node: { [role]: queue }, process: 'member', queue }
      : { node: victims, process: pick(others, random) };
  return [{ killProcess: target }, { sleep: '5s' }, ...hold];
}

/**
 * Only files that other nodes have a copy of are damaged. The node may forget what it had acknowledged, so the others must
 * serve before it returns, and then hold every confirmed message. It runs with its damage, if it boots, and is then wiped.
 */
function corrupt(strike: Strike): Step[] {
  const { victims: node, hold, random, hasTinyLogs, mayResize } = strike;
  const [quorum, [stream]] = [labelsOf(strike, 'quorum'), labelsOf(strike, 'stream')];
  const kinds = ['wal', ...(hasTinyLogs ? ['segment', 'snapshot'] : []), ...(mayResize ? [] : ['streamSegment'])];
  const [file, how] = [pick(kinds, random), pick(['flip', 'truncate', 'delete'], random)];
  const own = file === 'streamSegment' ? { queue: stream } : {};
  const serves = { expect: { available: own.queue ?? quorum, within: PATIENCE } };
  return [
    // The files must be there, also after the last wipe.
    { sleep: '6s' },
    ...[{ kill: node }, { corrupt: { node, file, how, ...own } }, serves, { start: node }],
    ...hold,
    ...[{ kill: node }, { wipeMember: { node, ...own } }, serves, { start: node }],
  ];
}

const USUAL = {
  kill: { overhead: 10, mayHitMajority: true, steps: restarted('kill') },
  stop: { overhead: 11, steps: restarted('stop') },
  loseMachine: { overhead: 12, steps: restarted('loseMachine') },
  pause: {
    overhead: 2,
    mayHitMajority: true,
    steps: ({ victims, hold }) => [{ pause: victims }, ...hold, { resume: victims }],
  },
  isolate: { overhead: 5, steps: ({ victims, hold }) => [{ isolate: victims }, ...hold, 'heal'] },
  cut: { overhead: 5, steps: ({ victims: [from], others: [to], hold }) => [{ cut: { from, to } }, ...hold, 'heal'] },
  packetLoss: {
    overhead: 2,
    steps: ({ victims: node, hold }) => [{ packetLoss: { node, percent: 10 } }, ...hold, 'heal'],
  },
  disconnect: { overhead: 1, steps: ({ victims, hold }) => [{ disconnect: victims }, ...hold] },
  alarm: { overhead: 2, steps: ({ victims: node, hold }) => [{ alarm: { node } }, ...hold, { relieve: node }] },
} as const satisfies Record<string, SoakEpisode>;

export const EPISODES = {
  ...USUAL,
  outOfMemory: { overhead: 12, steps: restarted('outOfMemory') },
  killProcess: { overhead: 8, steps: killProcess },
  corrupt: { overhead: 35, damagesFiles: true, steps: corrupt },
} as const satisfies Record<string, SoakEpisode>;

export type SoakFault = keyof typeof EPISODES;
export const SOAK_FAULTS = Object.keys(EPISODES) as SoakFault[];
/** Those that every cluster meets sooner or later. The others are for hunting the broker's bugs. */
export const USUAL_FAULTS = Object.keys(USUAL) as SoakFault[];
