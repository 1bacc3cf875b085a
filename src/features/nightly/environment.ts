// What a run stood on, and how that differs between two nights.
import type { Result } from '../../check/result.js';
import type { Image } from '../../history/events.js';
import type { Scenario } from '../../scenario/schema.js';

type Facts = Record<string, string>;

export interface Change {
  readonly what: string;
  /** Null if it was not set, or not recorded. */
  readonly from: string | null;
  readonly to: string | null;
}

const STEP_COUNT = 'number of steps';
const STEP = 'scenario steps.';

function imageOf(image: Image | undefined): string | undefined {
  return image?.id === image?.ref ? image?.ref : image?.id.slice(0, 19);
}

function scenarioFacts(scenario: Scenario, settings: Readonly<Facts>): [string, unknown][] {
  const { name: _name, question: _question, description: _description, bug: _bug, cluster, steps, ...rest } = scenario;
  const { rabbitmq: _rabbitmq, config = {}, ...others } = cluster;
  const unseen = Object.entries(config).filter(([key]) => !Object.hasOwn(settings, key));
  return [
    ...unseen.map(([key, value]): [string, unknown] => [`setting ${key}`, value]),
    [STEP_COUNT, steps.length],
    ...steps.map((step, index): [string, unknown] => [`${STEP}${index + 1}`, step]),
    ...Object.entries({ cluster: others, ...rest }).map(([key, value]): [string, unknown] => [
      `scenario ${key}`,
      value,
    ]),
  ];
}

/** Leaves out what differs in every run, such as the seed and the names of volumes. */
export function environmentFacts({ environment }: Result, scenario: Scenario | undefined): Facts {
  const { images, settings = {}, engine, lab } = environment;
  const facts: [string, unknown][] = [
    ['RabbitMQ', environment.rabbitmq],
    ['Erlang', environment.erlang],
    ['metadata store', environment.metadataStore],
    ['broker image', environment.kubernetes?.brokers.n1?.image ?? imageOf(images?.broker)],
    ...Object.entries(images?.upgrades ?? {}).map(([to, image]): [string, unknown] => [
      `image of ${to}`,
      imageOf(image),
    ]),
    ...Object.entries(settings).map(([key, value]): [string, unknown] => [`setting ${key}`, value]),
    ['plugins', environment.plugins?.toSorted().join(', ')],
    ...(scenario ? scenarioFacts(scenario, settings) : []),
    ['CPU', environment.cpuModel],
    ['number of CPUs', environment.cpus],
    ['memory', engine && `${Math.round(engine.memoryBytes / 2 ** 30)} GiB`],
    ['architecture', engine?.architecture],
    ['kernel', engine?.kernel],
    ['operating system', engine?.os],
    ['runtime', environment.runtime],
    ['engine', engine?.version],
    ['Compose', engine?.compose],
    ['host image', imageOf(images?.host)],
    ['balancer image', imageOf(images?.balancer)],
    ['cluster', environment.reused ? 'reused' : 'fresh'],
    ['jobs', environment.jobs ?? 1],
    ['quorum-lab', lab?.version],
    ['Node', lab?.node],
  ];
  return Object.fromEntries(
    facts.flatMap(([what, value]) =>
      value === undefined ? [] : [[what, typeof value === 'string' ? value : JSON.stringify(value)]],
    ),
  );
}

/** What a stall's length depends on, other than software. A new kernel is a change to be named, like a new Erlang. */
export function describeMachine(facts: Readonly<Facts>): string {
  const { CPU = 'unknown CPU', 'number of CPUs': cpus = '?', memory, architecture, runtime, jobs = '1' } = facts;
  return [`${cpus} x ${CPU}`, memory, architecture, runtime, jobs !== '1' && `${jobs} jobs`].filter(Boolean).join(', ');
}

function parsed(text: string | null): unknown {
  try {
    return JSON.parse(text ?? '');
  } catch {
    return text ?? undefined;
  }
}

/** Goes into a part of a scenario as far as both sides have it, by the paths that `--set` takes. */
function narrowed(what: string, from: unknown, to: unknown): Change[] {
  const text = (value: unknown): string | null =>
    value === undefined ? null : typeof value === 'string' ? value : JSON.stringify(value);
  if (text(from) === text(to)) return [];
  if (!(from instanceof Object && to instanceof Object) || Array.isArray(from) || Array.isArray(to))
    return [{ what, from: text(from), to: text(to) }];
  const [was, is] = [new Map(Object.entries(from)), new Map(Object.entries(to))];
  return [...new Set([...was.keys(), ...is.keys()])].flatMap((key) =>
    narrowed(`${what}.${key}`, was.get(key), is.get(key)),
  );
}

/** Each side has the facts of each of its repeats, which may have run on several machines. */
export function changesBetween(before: readonly Facts[], now: readonly Facts[]): Change[] {
  const valueIn = (side: readonly Facts[], what: string): string | null =>
    [...new Set(side.flatMap((facts) => facts[what] ?? []))].sort().join(' and ') || null;
  const changes = [...new Set([...now, ...before].flatMap(Object.keys))]
    .map((what) => ({ what, from: valueIn(before, what), to: valueIn(now, what) }))
    .filter(({ from, to }) => from !== to);
  // A step that is put in moves all those after it, so only the first that differs is told.
  const moved = changes.some(({ what }) => what === STEP_COUNT)
    ? changes.filter(({ what }) => what.startsWith(STEP))
    : [];
  return changes.flatMap((change) => {
    if (moved.includes(change)) return change === moved[0] ? [change] : [];
    return change.what.startsWith('scenario ')
      ? narrowed(change.what, parsed(change.from), parsed(change.to))
      : [change];
  });
}
