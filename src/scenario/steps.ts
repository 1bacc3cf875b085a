import { z } from 'zod';
import { CTL_OPTIONS } from './ctl.js';
import { milliseconds } from './duration.js';
import { errorText, expectationSchema } from './expectations.js';
import { FAULT_ARGS, type Fault, isFault } from './faults.js';
import { clientSchema, serviceSchema } from './programs.js';
import { DEFAULT_PREFETCH, DEFAULT_PROTOCOL, PROTOCOL_KEYS, resume, withDefaults } from './protocols.js';
import { bindingSchema, policySchema } from './topology.js';
import { type Trace, traceSchema } from './trace.js';
import {
  amqpTable,
  duration,
  keyed,
  line,
  mapping,
  name,
  names,
  type Target,
  target,
  text,
  wholeNumber,
  word,
} from './values.js';

const MAX_MESSAGES = 100_000_000;
/** Of one step in the background. */
export const MAX_ROUNDS = 100_000;
const rateHint = 'expected messages per second, from 0.1 to 100000';

const heartbeat = duration.refine(
  (text) => milliseconds(text) % 1000 === 0 && milliseconds(text) <= 3_600_000,
  'a heartbeat is a whole number of seconds, up to 1h',
);

const publish = mapping({
  to: names,
  ...PROTOCOL_KEYS,
  dedupe: z.boolean().optional(),
  exchange: name.optional(),
  routingKey: line.optional(),
  rate: z.number(rateHint).min(0.1, rateHint).max(100_000, rateHint).optional(),
  count: wholeNumber(1, MAX_MESSAGES).optional(),
  persistent: z.boolean().default(true),
  mandatory: z.boolean().default(true),
  confirms: z.boolean().default(true),
  size: wholeNumber(32, 16_000_000).default(256),
  body: text.optional(),
  contentType: name.optional(),
  replyTo: z.boolean().optional(),
  headers: z
    .record(name, z.union([text, z.number(), z.boolean()], 'expected text, a number, true or false'))
    .optional(),
  inFlight: wholeNumber(1, 100_000).default(1000),
  retry: duration.optional(),
  expiration: duration.optional(),
  priority: wholeNumber(0, 255).optional(),
  heartbeat: heartbeat.optional(),
  via: target.optional(),
})
  .refine((step) => (step.rate === undefined) !== (step.count === undefined), 'give either "rate" or "count"')
  .refine((step) => step.confirms || step.retry === undefined, {
    error: '"retry" needs confirms: without them no publish is ever answered',
    path: ['retry'],
  })
  .refine((step) => step.exchange !== undefined || step.routingKey === undefined, {
    error: '"routingKey" needs an "exchange": the default exchange routes by the queue\'s name',
    path: ['routingKey'],
  });

const consume = mapping({
  from: names,
  ...PROTOCOL_KEYS,
  resume: resume.optional(),
  reply: z.enum(['ack', 'requeue', 'reject', 'never']).default('ack'),
  autoAck: z.boolean().default(false),
  dedupe: z.boolean().default(false),
  prefetch: wholeNumber(1, 65_535).default(DEFAULT_PREFETCH),
  arguments: amqpTable.optional(),
  declare: z
    .union(
      [z.boolean(), z.record(name, mapping({ durable: z.boolean().default(true), arguments: amqpTable.default({}) }))],
      'expected true, or for some of the queues { durable, arguments }',
    )
    .optional(),
  heartbeat: heartbeat.optional(),
  count: wholeNumber(1, MAX_MESSAGES).optional(),
  ackAfter: duration.optional(),
  hold: wholeNumber(1, 65_534).optional(),
  stayAfterCancel: z.boolean().optional(),
  via: target.optional(),
})
  .refine((step) => step.ackAfter === undefined || (step.reply === 'ack' && !step.autoAck && !step.dedupe), {
    error: '"ackAfter" needs "reply: ack", and neither "autoAck" nor "dedupe"',
    path: ['ackAfter'],
  })
  .refine((step) => step.hold === undefined || (!step.autoAck && step.reply !== 'never' && step.hold < step.prefetch), {
    error: '"hold" needs manual replies, and a larger "prefetch": to hold every message, write "reply: never"',
    path: ['hold'],
  })
  .refine((step) => step.count === undefined || (step.hold === undefined && !step.stayAfterCancel), {
    error: 'with "count" the consumer disconnects, so it can neither hold nor stay',
    path: ['count'],
  })
  .refine((step) => !step.autoAck || step.reply === 'ack' || step.reply === 'never', {
    error: 'with "autoAck" there is nothing to requeue or reject: use ack or never',
    path: ['reply'],
  })
  .refine((step) => !step.declare || (step.protocol ?? DEFAULT_PROTOCOL) === DEFAULT_PROTOCOL, {
    error: 'only AMQP 0-9-1 declares queues',
    path: ['declare'],
  })
  .refine((step) => !step.dedupe || step.reply === 'ack', { error: '"dedupe" needs "reply: ack"', path: ['dedupe'] });

export const RABBITMQ_TOOLS = [
  'rabbitmqctl',
  'rabbitmq-diagnostics',
  'rabbitmq-plugins',
  'rabbitmq-queues',
  'rabbitmq-streams',
  'rabbitmq-upgrade',
] as const;

const things = {
  queue: mapping({ queue: names, via: target.optional() }),
  exchange: mapping({ exchange: names, via: target.optional() }),
};

const background = z.union(
  [
    z.literal(true),
    mapping({
      after: duration.optional(),
      every: duration.refine((text) => milliseconds(text) >= 10, 'this is too short: the least is 10ms').optional(),
      times: wholeNumber(1, MAX_ROUNDS).optional(),
    }).refine((it) => it.times === undefined || it.every !== undefined, { error: '"times" needs "every"' }),
  ],
  'expected true, or some of { after, every, times }',
);
/** When a step in the background does its work, which is once unless it has `every`. */
export type Background = Exclude<z.output<typeof background>, true>;

const verbs = {
  publish: z.preprocess(withDefaults('publish'), publish),
  consume: z.preprocess(withDefaults('consume'), consume),
  trace: traceSchema,
  collect: name,
  client: clientSchema,
  service: serviceSchema,
  killClient: name,
  restartClient: name,
  end: name,
  sleep: duration,
  expect: expectationSchema,
  examine: z.enum(['cluster']),

  ...FAULT_ARGS,

  backup: keyed('backup', { definitions: mapping({ definitions: target }), volume: mapping({ volume: target }) }),
  restore: name,
  declare: keyed('declaration', things),
  delete: z.union([names, keyed('deletion', things)], 'expected queues, { queue, via } or { exchange, via }'),
  bind: bindingSchema,
  unbind: bindingSchema,
  policy: policySchema,
  measure: name,
  ctl: mapping({ node: target, run: z.tuple([z.enum(RABBITMQ_TOOLS)], word), ...CTL_OPTIONS }),
};

export type Verb = keyof typeof verbs;
export type Args<V extends Verb> = z.output<(typeof verbs)[V]>;

/** The keys by which a step expects to fail. Each takes a part of the broker's own words. */
interface Failure {
  readonly refused?: string | undefined;
  readonly bootFails?: string | undefined;
  readonly crashes?: string | undefined;
}

const CAN_FAIL: Readonly<Record<keyof Failure, readonly string[]>> = {
  refused: ['declare', 'delete', 'bind', 'unbind', 'policy', 'restore', 'ctl'] satisfies Verb[],
  bootFails: ['start', 'restart', 'recreate', 'upgrade', 'evict', 'deletePod'] satisfies Verb[],
  crashes: ['sleep'] satisfies Verb[],
};

const IN_BACKGROUND = ['declare', 'delete', 'bind', 'unbind', 'ctl'] as const satisfies Verb[];

/** A step as it is written: `{ kill: n1, as: victim }`. */
export type WrittenStep = {
  [V in Verb]: { [Key in V]: Args<V> } & { as?: string; background?: true | Background } & Failure;
}[Verb];

const steps = Object.entries(verbs).map(([verb, args]) => {
  const failures = Object.entries(CAN_FAIL).filter(([, fitting]) => fitting.includes(verb));
  const keys = Object.fromEntries(failures.map(([key]) => [key, errorText.optional()]));
  const overlaps = IN_BACKGROUND.some((each) => each === verb) && { background: background.optional() };
  return [verb, mapping({ [verb]: args, as: name.optional(), ...keys, ...overlaps })];
});

export const stepSchema = z.preprocess(
  (step) => (step === 'heal' ? { heal: null } : step),
  keyed('step', Object.fromEntries(steps)),
) as unknown as z.ZodType<WrittenStep>;

export interface StepOf<V extends Verb> extends Failure {
  /** Counts from 1. */
  readonly number: number;
  readonly verb: V;
  readonly args: Args<V>;
  readonly as: string | undefined;
  readonly background?: Background | undefined;
  /** It is no fault, and changes the broker all the same. The `end` of a step in the background completes a change. */
  readonly isChange?: boolean;
}
export type Step = { [V in Verb]: StepOf<V> }[Verb];

export type BackgroundStep = Extract<Step, { verb: (typeof IN_BACKGROUND)[number] }> & { background: Background };
export type FaultStep = Extract<Step, { verb: Fault }>;

const CHANGES: readonly Verb[] = ['ctl', 'declare', 'delete', 'bind', 'unbind', 'policy', 'restore'];

export function isFaultStep(step: Step): step is FaultStep {
  return isFault(step.verb);
}

export function isBackgroundStep(step: Step): step is BackgroundStep {
  return step.background !== undefined;
}

/** The keys of the queues and the labels of the exchanges that a step declares or deletes. */
export function subjectsOf({ args }: StepOf<'declare' | 'delete'>): {
  queues: readonly string[];
  exchanges: readonly string[];
  via: Target | undefined;
} {
  if (Array.isArray(args)) return { queues: args, exchanges: [], via: undefined };
  return {
    queues: 'queue' in args ? args.queue : [],
    exchanges: 'exchange' in args ? args.exchange : [],
    via: args.via,
  };
}

/** Whether the steps go on if this step's tool fails. */
export function toleratesFailure(step: Step): boolean {
  return step.refused !== undefined || (step.verb === 'ctl' && step.args.mayFail === true);
}

export function stepsOf(scenario: { readonly steps: readonly WrittenStep[] }): Step[] {
  const inBackground = new Set<unknown>(scenario.steps.flatMap(({ as, background }) => (background && as) ?? []));
  return scenario.steps.map(({ as, refused, bootFails, crashes, background: given, ...rest }, index) => {
    const [[verb, args]] = Object.entries(rest) as [[Verb, unknown]];
    const isChange = CHANGES.includes(verb) || (verb === 'end' && inBackground.has(args));
    const background = given === true ? {} : given;
    return { number: index + 1, verb, args, as, refused, bootFails, crashes, background, isChange } as Step;
  });
}

export function traceCalled(steps: readonly Step[], as: string): StepOf<'trace'> {
  const found = steps.find((step) => step.as === as);
  if (found?.verb !== 'trace') throw new Error(`no trace is called ${as}`);
  return found;
}

/** The step that has the routes of this one, which may be itself. */
export function firstTraceOf(steps: readonly Step[], step: StepOf<'trace'>): StepOf<'trace'> & { args: Trace } {
  const { args } = step;
  return 'like' in args ? firstTraceOf(steps, traceCalled(steps, args.like)) : { ...step, args };
}
