// What each fault is. The scenario language, the judge, the reports and the injector all read this table, so a new
// fault is one entry here and one handler in handlers.ts.
import { z } from 'zod';
import { DATA_FILES, FILE_KINDS } from '../rabbitmq/data-files.js';
import type { QueueType } from '../rabbitmq/queue-type.js';
import { configSchema } from './cluster.js';
import { milliseconds } from './duration.js';
import { duration, mapping, name, names, type Target, target, version, wholeNumber } from './values.js';

export type NodeState = 'running' | 'paused' | 'down' | 'destroyed';
export const EVERY_STATE: readonly NodeState[] = ['running', 'paused', 'down', 'destroyed'];

/** What a fault or a scenario takes of the runtime. A scenario that needs what the runtime lacks is skipped. */
export const CAPABILITIES = [
  'disks',
  'delay',
  'nftables',
  'randomMatch',
  'cpuQuota',
  'memoryLimit',
  'pods',
  'hostname',
  'growth',
  'balancer',
  'prometheus',
] as const;
export type Capability = (typeof CAPABILITIES)[number];

export type Repair = 'start' | 'resume' | 'heal' | 'relieve';

export interface FaultSpec {
  /** What the step takes. Its targets are the whole of that, or are under `node`, or under `from` and `to`. */
  readonly args: z.ZodType;
  /** Completes "n1 was ...". */
  readonly past: string;
  /** The states that its nodes may be in. */
  readonly hits: readonly NodeState[];
  /** It can begin an outage. */
  readonly harms: boolean;
  /** It can end one. */
  readonly repairs: boolean;
  /** How the node's peers learn of it: at once, through their failure detectors, or not at all. */
  readonly peers: 'told' | 'detect' | 'unaware';
  readonly leaves?: NodeState;
  /** The step that ends it, if it lasts. */
  readonly undoneBy?: Repair;
  /** What the timeline calls a node that it lasts on, if the node's state does not say it. */
  readonly label?: string;
  readonly needs?: readonly Capability[];
  /** It acts on links: all that leave its groups of nodes, all of each of its nodes, or those between its two ends. */
  readonly links?: 'around' | 'each' | 'between';
  /** What keeps the cluster from being whole while it lasts. */
  readonly blocks?: 'peers' | 'clients' | 'exit';
  /** It pauses the broker's container, if only for a moment. */
  readonly pauses?: true;
  /** It lives in the broker's memory, and ends when the broker exits. */
  readonly diesWithBroker?: true;
  /** Emptying the cluster does not undo it. */
  readonly isPermanent?: true;
}

const HARM = { harms: true, repairs: false } as const;
const REPAIR = { harms: false, repairs: true, peers: 'told' } as const;
const REBOOT = { harms: true, repairs: true, peers: 'told', leaves: 'running' } as const;
const DEATH = { ...HARM, args: target, hits: ['running', 'paused'], leaves: 'down', undoneBy: 'start' } as const;
const ON_NETWORK = { ...HARM, hits: EVERY_STATE, undoneBy: 'heal', needs: ['nftables'] } as const;
const SPLIT = { ...ON_NETWORK, peers: 'detect', blocks: 'peers' } as const;
const SHORTAGE = { ...HARM, hits: ['running'], undoneBy: 'relieve' } as const;

/** `[n1, n2]` reads as one target, and would be two groups. */
const groups = z.preprocess(
  (given, context) => {
    if (Array.isArray(given) && given.length > 1 && given.every((group) => typeof group === 'string')) {
      const message = 'say which nodes stay together: [[n1, n2], [n3]] makes two groups, and [[n1], [n2], [n3]] three';
      context.addIssue({ code: 'custom', message });
    }
    return given;
  },
  z.array(target).min(1, 'give the groups, such as [[n1, n2], [n3]]'),
);

const hostname = z
  .string()
  .regex(/^[a-z][a-z0-9-]{0,30}[a-z0-9]$/, 'expected a host name of lower-case letters, digits and hyphens');

const corruption = mapping({
  node: target,
  file: z.enum(FILE_KINDS),
  how: z.enum(['flip', 'truncate', 'delete']).default('flip'),
  queue: name.optional(),
  bytes: wholeNumber(1, 16).optional(),
})
  .refine(({ file, queue }) => queue === undefined || !DATA_FILES[file].isShared, {
    error: 'all queues share this file: leave out "queue"',
    path: ['queue'],
  })
  .refine(({ how, bytes }) => bytes === undefined || how === 'flip', {
    error: 'only "how: flip" takes a number of bytes',
    path: ['bytes'],
  });

const processKill = mapping({
  node: target,
  process: z.enum(['member', 'wal', 'segmentWriter', 'streamCoordinator', 'metadataStore']),
  queue: name.optional(),
}).refine(({ process, queue }) => (process === 'member') === (queue !== undefined), {
  error: 'the process "member" needs a "queue", and no other takes one',
  path: ['process'],
});

const ON_FILES = { ...HARM, hits: ['down'], peers: 'unaware', isPermanent: true } as const;

const TABLE = {
  kill: { ...DEATH, past: 'killed', peers: 'told' },
  stop: { ...DEATH, past: 'stopped', peers: 'told', hits: ['running'] },
  start: { ...REPAIR, args: target, past: 'started', hits: ['down'], leaves: 'running' },
  restart: { ...REBOOT, args: target, past: 'restarted', hits: ['running'] },
  pause: {
    ...HARM,
    args: target,
    past: 'paused',
    hits: ['running'],
    peers: 'detect',
    leaves: 'paused',
    undoneBy: 'resume',
    pauses: true,
  },
  resume: { ...REPAIR, args: target, past: 'resumed', hits: ['paused'], leaves: 'running' },
  disconnect: { ...HARM, args: target, past: 'cleared of connections', hits: ['running'], peers: 'told' },
  dropConnections: {
    ...HARM,
    args: target,
    past: 'cut from the clients of the balancer',
    hits: EVERY_STATE,
    peers: 'unaware',
  },
  drain: {
    ...SHORTAGE,
    args: target,
    past: 'drained',
    peers: 'told',
    label: 'in maintenance',
    blocks: 'clients',
    diesWithBroker: true,
  },
  destroy: {
    ...HARM,
    args: target,
    past: 'destroyed',
    hits: ['running', 'paused', 'down'],
    peers: 'told',
    leaves: 'destroyed',
    isPermanent: true,
  },
  recreate: {
    ...REBOOT,
    args: mapping({
      node: target,
      volume: z.enum(['keep', 'new']).default('keep'),
      hostname: hostname.optional(),
      config: configSchema.optional(),
    }),
    past: 're-created',
    hits: ['running', 'down', 'destroyed'],
    isPermanent: true,
  },
  upgrade: {
    ...REBOOT,
    args: mapping({
      node: target,
      to: version,
      config: configSchema.optional(),
      how: z.enum(['rolling', 'together', 'rollout']).optional(),
    }),
    past: 'upgraded',
    hits: ['running', 'down'],
    isPermanent: true,
  },
  addNode: { ...REPAIR, args: names, past: 'added', hits: [], leaves: 'running', needs: ['growth'], isPermanent: true },
  loseMachine: { ...DEATH, past: 'lost', peers: 'detect', needs: ['nftables'] },
  powerCut: { ...DEATH, past: 'cut off from power', peers: 'detect', needs: ['disks', 'nftables'], pauses: true },
  outOfMemory: {
    ...DEATH,
    past: 'killed for want of memory',
    hits: ['running'],
    peers: 'told',
    needs: ['memoryLimit'],
  },
  killProcess: {
    ...HARM,
    args: processKill,
    past: 'hit by the death of a process',
    hits: ['running'],
    peers: 'told',
    isPermanent: true,
  },
  corrupt: { ...ON_FILES, args: corruption, past: 'left with a damaged file' },
  wipeMember: {
    ...ON_FILES,
    args: mapping({ node: target, queue: name.optional() }),
    past: "cleared of a member's files",
  },

  evict: { ...REBOOT, args: target, past: 'evicted', hits: ['running'], needs: ['pods'] },
  deletePod: {
    ...REBOOT,
    args: mapping({ node: target, volume: z.enum(['keep', 'new']).default('keep') }),
    past: 'replaced',
    hits: ['running', 'down'],
    needs: ['pods'],
    isPermanent: true,
  },
  rollout: {
    ...REBOOT,
    args: target.refine((given) => String(given) === 'all', 'a rollout takes every pod: write "all"'),
    past: 'restarted by a rollout',
    hits: ['running'],
    needs: ['pods'],
  },

  isolate: { ...SPLIT, args: target, past: 'isolated', label: 'cut off', links: 'around' },
  partition: { ...SPLIT, args: groups, past: 'partitioned', label: 'partitioned', links: 'around' },
  cut: {
    ...SPLIT,
    args: mapping({ from: target, to: target, oneWay: z.boolean().default(false) }),
    past: 'cut apart',
    label: 'link cut',
    links: 'between',
  },
  flap: {
    ...HARM,
    args: mapping({ node: target, down: duration, up: duration, times: wholeNumber(1, 1000) }),
    past: 'isolated again and again',
    hits: EVERY_STATE,
    peers: 'detect',
    needs: ['nftables'],
    links: 'around',
  },
  blip: { ...HARM, args: target, past: 'cut off for an instant', hits: ['running'], peers: 'told', links: 'each' },
  packetLoss: {
    ...ON_NETWORK,
    args: mapping({ node: target, percent: wholeNumber(1, 99) }),
    past: 'made to lose packets',
    peers: 'detect',
    label: 'losing packets',
    needs: ['nftables', 'randomMatch'],
    links: 'each',
  },
  cutClients: {
    ...ON_NETWORK,
    args: target,
    past: 'cut off from clients',
    hits: ['running'],
    peers: 'unaware',
    label: 'clients cut off',
    blocks: 'clients',
  },
  delay: {
    ...ON_NETWORK,
    args: mapping({
      from: target,
      to: target,
      by: duration.refine((text) => milliseconds(text) <= 2000, 'this is too long: the limit is 2s each way'),
    }),
    past: 'moved apart',
    peers: 'unaware',
    label: 'delayed',
    needs: ['delay'],
    links: 'between',
  },
  heal: {
    ...REPAIR,
    args: z.union([z.null(), name], 'write "- heal", or name one fault that has "as"'),
    past: 'reconnected',
    hits: EVERY_STATE,
  },

  alarm: {
    ...SHORTAGE,
    args: mapping({ node: target, resource: z.enum(['memory', 'disk']).default('memory') }),
    past: 'put in alarm',
    peers: 'told',
    label: 'alarm',
    diesWithBroker: true,
  },
  fillDisk: {
    ...SHORTAGE,
    args: target,
    past: 'left with no disk space',
    peers: 'unaware',
    label: 'disk full',
    needs: ['disks'],
  },
  stallDisk: {
    ...SHORTAGE,
    args: target,
    past: 'left with a disk that takes no writes',
    peers: 'unaware',
    label: 'disk stalled',
    needs: ['disks'],
    blocks: 'exit',
  },
  starveCpu: {
    ...SHORTAGE,
    args: mapping({ node: target, percent: wholeNumber(1, 99).default(5) }),
    past: 'starved of CPU',
    peers: 'unaware',
    label: 'short of CPU',
    needs: ['cpuQuota'],
  },
  relieve: { ...REPAIR, args: target, past: 'relieved', hits: ['running', 'down'] },
} as const satisfies Record<string, FaultSpec>;

export type Fault = keyof typeof TABLE;
export type FaultArgs<F extends Fault> = z.output<(typeof TABLE)[F]['args']>;

export const FAULTS: Readonly<Record<Fault, FaultSpec>> = TABLE;
export const FAULT_NAMES = Object.keys(TABLE) as Fault[];
export const FAULT_ARGS = Object.fromEntries(FAULT_NAMES.map((fault) => [fault, TABLE[fault].args])) as {
  [F in Fault]: (typeof TABLE)[F]['args'];
};

export function isFault(verb: string): verb is Fault {
  return Object.hasOwn(TABLE, verb);
}

/** The queue that a step names beside its targets, and the types that it may have. */
export function queueOf(fault: Fault, args: unknown): { key: string; types: readonly QueueType[] } | undefined {
  const { queue: key, file } = (args ?? {}) as Partial<FaultArgs<'corrupt'>>;
  if (key === undefined) return undefined;
  const holds = file && DATA_FILES[file].holds;
  if (holds) return { key, types: [holds] };
  return { key, types: fault === 'wipeMember' ? ['quorum', 'stream'] : ['quorum', 'stream', 'classic'] };
}

/** A step's targets, each with the path to it within the step. */
export function targetsOf(fault: Fault, args: unknown): { path: (string | number)[]; target: Target }[] {
  // The nodes that `addNode` names do not exist yet.
  if (fault === 'heal' || fault === 'addNode') return [];
  if (fault === 'partition') return (args as Target[]).map((each, index) => ({ path: [index], target: each }));
  const fields = args as Record<string, Target>;
  const keys = FAULTS[fault].links === 'between' ? ['from', 'to'] : ['node'].filter((key) => key in fields);
  if (keys.length === 0) return [{ path: [], target: args as Target }];
  return keys.map((key) => ({ path: [key], target: fields[key] as Target }));
}
