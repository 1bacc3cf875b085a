// Holds all that a service sent after the first fault against the like of it from before: messages, replies and HTTP answers.

import { counted, figure, listed } from '../../base/formatting.js';
import { grouped } from '../../base/grouped.js';
import { MOST_PARTS, UNNUMBERED } from '../../history/shapes.js';
import { type Finding, fail, inconclusive, pass } from '../verdict.js';
import type { Calls } from './calls.js';
import type { Span } from './episodes.js';
import { type Job, nounOf } from './jobs.js';
import { type Case, type Departure, departuresIn, FEW } from './likeness.js';
import { type Outputs, triesTo } from './outputs.js';
import type { Publishes } from './publishes.js';
import type { RequestLog } from './requests.js';
import { isAccounted, type Try } from './service-log.js';
import type { Trait, Traits } from './traits.js';

const MOST_TOLD = 4;
/** The end of the run may cut off the body of an answer that began within this. */
const ENDING_MS = 1000;

/** `until` is when the last of it was sent. */
type Timed = Case & { readonly until: number };

interface Series {
  /** As in "its messages in orders". */
  readonly what: string;
  readonly cases: readonly Timed[];
  readonly queue?: string;
  /** A caller reads an answer, so an error in one is no harm while a fault lasts. */
  readonly of: 'jobs' | 'messages' | 'answers';
}

interface Subject {
  readonly name: string;
  readonly healthy: readonly Span[];
  readonly stoppedAt: number;
  readonly jobs: readonly Job[];
  readonly outputs: Outputs;
  readonly traits: Traits;
  readonly requests: RequestLog;
  readonly calls: Calls;
  readonly publishes: Publishes;
}

export interface Likeness {
  readonly compared: string[];
  /** The series of which too little came before the first fault. */
  readonly unlearned: string[];
  /** The worst first. */
  readonly findings: Finding[];
  /** How many jobs lack some of the messages that their kind always led to. */
  readonly short: { readonly queue: string; readonly count: number }[];
}

function countsOf(messages: readonly (readonly Trait[])[]): Pick<Case, 'size' | 'counts'> {
  const counts = new Map<Trait, number>();
  for (const trait of messages.flat()) counts.set(trait, (counts.get(trait) ?? 0) + 1);
  return { size: messages.length, counts };
}

function isTaken({ state }: Try): boolean {
  return state === 'confirmed' || state === 'written';
}

/** A try that failed may have been unlike the one that got through. */
function isSent(attempt: Try): boolean {
  return isTaken(attempt) || (attempt.log.tries[attempt.seq] === attempt && isAccounted(attempt));
}

function seriesOf(service: Subject): Series[] {
  const { jobs, outputs, traits, requests, calls, publishes, stoppedAt } = service;
  const alike = new Map<string, Pick<Case, 'size' | 'counts'>>();
  const contentOf = (tries: readonly Try[], hasId: (attempt: Try) => boolean): Pick<Case, 'size' | 'counts'> => {
    const key = JSON.stringify(
      tries.map((each) => [each.log.first.exchange, each.routingKey, each.shape, hasId(each)]),
    );
    const content = alike.get(key) ?? countsOf(tries.map((each) => traits.ofMessage(each, hasId(each))));
    alike.set(key, content);
    return content;
  };
  const alone = (attempt: Try): Timed => ({
    id: attempt.log.idOf(attempt.seq),
    at: attempt.t,
    until: attempt.t,
    ...contentOf([attempt], ({ isTraced, outsideBody }) => isTraced && !outsideBody),
  });

  const done = jobs.filter((job) => job.isTaken && job.isFinished && !outputs.lost.has(job));
  const ofJobs = [...grouped(done, ({ source }) => source)].flatMap(([source, some]) =>
    [...new Set(some.flatMap(({ tries }) => tries.flatMap(({ log }) => log.queues)))].map((queue): Series => {
      const cases = some.flatMap((job): Timed[] => {
        const { id, at, settledAt } = job;
        const tries = triesTo(queue, job).filter(isSent);
        const until = tries.reduce((latest, { t }) => Math.max(latest, t), settledAt);
        return tries.length > 0
          ? [{ id, at, until, ...contentOf(tries, (each) => !each.outsideBody?.includes(id)) }]
          : [];
      });
      return { what: `its messages in ${queue} for ${nounOf(source, 2)}`, cases, queue, of: 'jobs' };
    }),
  );
  const traced = new Set(jobs.flatMap(({ tries }) => tries));
  const others = publishes.all.filter((attempt) => !traced.has(attempt) && isSent(attempt));
  const ofMessages = [...publishes.sent.keys()].map((queue): Series => {
    const cases = others.filter(({ log }) => log.queues.includes(queue)).map(alone);
    return { what: `its messages in ${queue}`, cases, of: 'messages' };
  });
  const isReply = ({ log, isTraced }: Try): boolean => log.isIgnored && log.first.exchange === '' && isTraced;
  const replies = calls.asServed.length > 0 ? others.filter(isReply).map(alone) : [];
  const answers = requests.all.flatMap(({ n, sentAt, ms, answer }): Timed[] =>
    answer && answer.shape !== UNNUMBERED
      ? [{ id: n, at: sentAt, until: sentAt + ms, ...countsOf([traits.ofAnswer(answer.status, answer.shape)]) }]
      : [],
  );
  // An answer whose body does not end has no shape, so only this series shows it.
  const [whole, cut] = [countsOf([traits.ofWholeAnswer()]), countsOf([[]])];
  const endings = requests.all.flatMap(({ n, sentAt, ms, outcome, answer }): Timed[] =>
    traits.hasShapes && outcome === 'accepted' && sentAt + ms < stoppedAt - ENDING_MS
      ? [{ id: n, at: sentAt, until: sentAt + ms, ...(answer ? whole : cut) }]
      : [],
  );
  const all: Series[] = [
    ...ofJobs,
    ...ofMessages,
    { what: 'its replies', cases: replies, of: 'answers' },
    { what: 'its 2xx answers', cases: answers, of: 'answers' },
    { what: 'the responses to its accepted requests', cases: endings, of: 'answers' },
  ];
  return all
    .map((series) => ({ ...series, cases: series.cases.filter(({ until }) => until < traits.fullAt) }))
    .filter(({ cases }) => cases.length > 0);
}

function findingOf(name: string, what: string, departures: readonly Departure[], of: number): Finding[] {
  const certain = departures.filter(({ isCertain }) => isCertain);
  const [first] = certain.length > 0 ? certain : departures;
  if (!first) return [];
  const { had } = first.habit;
  const like = (certain.length > 0 ? certain : departures).filter(({ habit }) => habit.had === had);
  // That a part is gone says all about it.
  const told = [...grouped(like, ({ habit }) => habit.trait.name).values()].slice(0, MOST_TOLD) as [Departure][];
  const traits = told.map(([{ habit }]) => habit.trait);
  const odd = [...new Set(told.flatMap(([each]) => each.odd))];
  const [texts, later] = [traits.map(({ text }) => text), `${figure(odd.length)} of ${counted(of, 'later case')}`];
  const said = {
    all: `always came with ${listed(texts)}. That was not so in ${later}`,
    kind: `always came with ${listed(texts)}, if they were of one kind. That was not so in ${later}`,
    some: `often came with ${listed(texts)}. Later, less than half that share did`,
    none: `never came with ${listed(texts, 'or')}. They did in ${later}`,
  }[had];
  const detail =
    `${name} ${first.isCertain ? 'has' : 'may have'} changed what it sends. Before any fault, ${what} ${said}. ` +
    `If that is meant, name ${listed(traits.map((each) => each.name))} in "varies" or --varies.`;
  const examples = { first: odd.slice(0, 10).map(({ id, at }) => ({ id, sentAt: at })) };
  return [(first.isCertain ? fail : inconclusive)(detail, examples)];
}

export function likenessOf(service: Subject): Likeness {
  const [first, ...spans] = service.healthy;
  const likeness: Likeness = { compared: [], unlearned: [], findings: [], short: [] };
  if (!first || spans.length === 0) return likeness;
  for (const { what, cases, queue, of } of seriesOf(service)) {
    const before = cases.filter(({ until }) => until < first.to);
    const settled = spans
      .map(({ from, to }) => cases.filter(({ at, until }) => at >= from && until < to))
      .map((calm) => calm.slice(Math.floor(calm.length / 2)));
    const placed = new Set([...before, ...settled.flat()]);
    const disturbed = of === 'answers' ? [] : cases.filter((each) => !placed.has(each));
    const all = departuresIn({ before, settled, disturbed, isPaced: of !== 'messages' });
    const departures = all.filter(({ isShort }) => !isShort);
    const short = new Set(all.flatMap(({ isShort, odd }) => (isShort ? odd : [])));
    if (queue && short.size > 0) likeness.short.push({ queue, count: short.size });
    likeness[before.length < FEW ? 'unlearned' : 'compared'].push(what);
    likeness.findings.push(...findingOf(service.name, what, departures, settled.flat().length + disturbed.length));
  }
  likeness.findings.sort((a, b) => Number(b.verdict === 'fail') - Number(a.verdict === 'fail'));
  return likeness;
}

export function changedShapes(service: Subject & { readonly likeness: Likeness }): Finding | undefined {
  const { name, traits, healthy, likeness } = service;
  if (likeness.findings[0]) return likeness.findings[0];
  if (Number.isFinite(traits.fullAt) && healthy.length > 1)
    return inconclusive(
      `What ${name} sent had so many shapes that they reached the limit of ${figure(MOST_PARTS)} parts, and the later ones were not compared. ` +
        'Name the parts that hold its data in "varies" or --varies.',
    );
  if (likeness.compared.length === 0 || !traits.hasShapes) return undefined;
  return pass(`What ${name} sent after the first fault had the shape that it had before.`);
}
