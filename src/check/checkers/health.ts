import { counted, listed, timeSpan } from '../../base/formatting.js';
import type { ClusterState } from '../../history/cluster-state.js';
import type { Event, EventOf } from '../../history/events.js';
import type { HealthId } from '../../rabbitmq/health.js';
import type { Checker, Judgement } from '../checker.js';
import {
  connectedTo,
  Disconnections,
  diagnoseConsumers,
  isHeldOnPurpose,
  mayBeCutOff,
  type StuckConsumer,
} from '../health/consumers.js';
import { titleOf } from '../health/diagnosis.js';
import { Examination, keyOf, type Standing } from '../health/examination.js';
import { describeExpected, isExpected, matches } from '../health/expected.js';
import { crashesIn, findingOf, type HealthFinding, summaryOf } from '../health/findings.js';
import { diagnosePublishers, waitingPublishers } from '../health/publishers.js';
import { unjudgedHealth } from '../health/unjudged.js';
import type { RunRecord } from '../record.js';
import { type Finding, fail, inconclusive, pass } from '../verdict.js';

/** The lab's own clients leave before the final drain, and the drain empties the queues, which would hide these. */
const HIDDEN_BY_DRAIN: readonly HealthId[] = [
  'consumer-stuck',
  'publisher-stuck',
  'unacked-without-consumer',
  'disk-not-reclaimed',
];
/** A cluster that is still changing after this long gets no verdict. */
const LONGEST_MS = 180_000;
/** Nor does one with a node that stays silent for this long. */
const SILENT_MS = 30_000;

type Found = Standing & Pick<StuckConsumer, 'awaited'> & { readonly step?: number };

/** What the last look before the drain showed, of all that the drain would hide. */
interface BeforeDrain {
  readonly found: readonly Found[];
  readonly gaps: readonly string[];
  readonly cutOff: readonly string[];
  readonly waiting: readonly string[];
}

/** Whether the cluster is whole again, at the end of the run and at each `examine` step. */
export class HealthChecker implements Checker {
  /** The looks of the step in progress, or of the ending. Undefined until the first. */
  examination: Examination | undefined;
  /** The history is from before runs were examined. */
  isOld = false;
  #began = 0;
  #isDrained = false;
  #readAt = 0;
  /** What the examinations that are over have left. */
  readonly #found: Found[] = [];
  readonly #unread: string[] = [];
  #beforeDrain: BeforeDrain | undefined;
  /** What the latest look left unread. */
  #gaps: readonly string[] = [];
  #latest: readonly ClusterState[] = [];
  readonly #disconnections = new Disconnections();

  constructor(private readonly record: RunRecord) {}

  take(event: Event): void {
    if (event.type === 'start') this.isOld = event.isUnexamined === true;
    else if (event.type === 'examined') this.#look(event);
    else if (event.type === 'disconnected' || event.type === 'cancelled') this.#disconnections.take(event);
    else if (event.type === 'step' || event.type === 'ending')
      [this.examination, this.#beforeDrain] = [undefined, undefined];
    else if ((event.type === 'stepDone' || event.type === 'abandoned') && event.step !== null) {
      const { step } = event;
      if (this.record.step(step).verb !== 'examine') return;
      const unexpected = this.examination?.findings.filter(
        (each) => !each.isDeliberate && !isExpected(this.record, each),
      );
      this.#found.push(...(unexpected ?? []).map((each) => ({ ...each, step })));
      this.#unread.push(...(this.examination?.unread ?? [`step ${step} did not examine it`]));
    }
  }

  #look({ clusters, asked, t, ...when }: EventOf<'examined'>): void {
    const { record } = this;
    const isDrained = when.isDrained === true;
    if (!this.examination || isDrained !== this.#isDrained) [this.#began, this.#readAt] = [asked, asked];
    this.examination ??= new Examination(
      (from, to) => record.timeline.watchedBetween(from, to),
      (found, all) => isHeldOnPurpose(record, all, found),
    );
    if (isDrained && !this.#isDrained) this.examination.raiseGoals();
    const clients = clusters.flatMap((state) =>
      [diagnoseConsumers, diagnosePublishers].flatMap((rule) => rule(record, state, this.#began)),
    );
    this.examination.take(clusters, asked, t, clients);
    [this.#isDrained, this.#latest] = [isDrained, clusters];
    this.#gaps = [...this.examination.unread, ...(isDrained ? [] : uncounted(clusters))];
    if (this.#gaps.length === 0) this.#readAt = t;
    if (isDrained || record.execution.step?.verb === 'expect') return;
    this.#beforeDrain = {
      found: this.examination.findings.filter(({ id }) => HIDDEN_BY_DRAIN.includes(id)),
      gaps: this.#gaps,
      waiting: waitingPublishers(record),
      cutOff: record.labels.queues.flatMap(({ label }) =>
        connectedTo(record, label).flatMap((each) => (mayBeCutOff(record, each) ? `${label} on ${each.node}` : [])),
      ),
    };
  }

  /** Whether another look could still change the verdict. The drain waits only for leaders, and for what it would hide. */
  isOpen(now: number, isBeforeDrain = false): boolean {
    const { examination } = this;
    if (!examination) return true;
    if (now - this.#began > LONGEST_MS) return false;
    if (this.#gaps.length > 0 && now - this.#readAt < SILENT_MS) return true;
    const matters = ({ id }: Standing): boolean => !isBeforeDrain || id === 'no-leader' || HIDDEN_BY_DRAIN.includes(id);
    return examination.findings.some((each) => !each.isLasting && matters(each));
  }

  /** What the latest look shows to be broken for good, though the scenario does not expect it. */
  get broken(): Standing[] {
    const { findings = [] } = this.examination ?? {};
    return findings.filter((each) => each.isLasting && !each.isDeliberate && !isExpected(this.record, each));
  }

  finish(): Judgement {
    const { record } = this;
    if (this.isOld) {
      const why = 'an earlier quorum-lab recorded this run, and did not examine it';
      return { checks: [], notJudged: [{ what: 'Whether the cluster was whole at the end', why }] };
    }
    const isOwed = ({ awaited }: Found): boolean =>
      !awaited || record.queue(awaited.queue).reads.wasDrained(awaited.publishLog, awaited.seq);
    const last: readonly Found[] = this.#isDrained ? (this.examination?.findings ?? []) : [];
    const { found: hidden = [], cutOff = [], waiting = [] } = this.#beforeDrain ?? {};
    const all = [...this.#found, ...hidden, ...last].filter(isOwed);
    const firsts = [
      ...new Map(
        all
          .toSorted((a, b) => Number(a.isLasting) - Number(b.isLasting) || (a.step ?? 0) - (b.step ?? 0))
          .map((each) => [keyOf(each), each]),
      ).values(),
    ];
    const isCounted = (each: Found): boolean =>
      Boolean(!each.isDeliberate || record.scenario.health?.some((it) => matches(record, it, each)));
    const found = firsts.filter(isCounted);
    const health = found.filter(({ isLasting }) => isLasting).map((each) => this.#findingOf(each));
    const incidents = [...crashesIn(this.#latest), ...this.#disconnections.incidents(record)];
    const nodes = this.#latest.flatMap((state) => state.nodes);
    const isAllGone = this.#isDrained && health.length === 0 && nodes.every(({ state }) => state === 'gone');
    return {
      checks: isAllGone ? [] : [{ id: 'health', ...this.#verdictOn(found) }],
      figures: { health, incidents },
      notJudged: unjudgedHealth(
        record,
        this.#latest,
        firsts.filter((each) => !isCounted(each)),
        { cutOff, waiting: health.some(({ id }) => id === 'publisher-stuck') ? [] : waiting },
      ),
    };
  }

  #findingOf(found: Found): HealthFinding {
    const { vhost, queue, step } = found;
    return {
      ...findingOf(found),
      queue: this.record.labels.named(vhost ?? '', queue ?? '')?.label ?? queue,
      ...(step !== undefined && { step }),
      ...(isExpected(this.record, found) && { isExpected: true }),
    };
  }

  #verdictOn(found: readonly Found[]): Finding {
    const { record } = this;
    const unexpected = found.filter((each) => !isExpected(record, each));
    const broken = unexpected.filter(({ isLasting }) => isLasting);
    const step = broken[0]?.step;
    if (broken.length > 0) {
      const detail = `The cluster is not whole${step === undefined ? ' at the end' : ` at step ${step}`}. ${summaryOf(broken)}`;
      return fail(detail, { findings: [...new Set(broken.map(({ id }) => id))], ...(step !== undefined && { step }) });
    }
    if (!this.#isDrained || !this.examination) return inconclusive('The run ended before the cluster was examined.');
    const unread = [...new Set([...this.#unread, ...(this.#beforeDrain?.gaps ?? []), ...this.#gaps])];
    if (!this.#beforeDrain) unread.push('it was not examined before the final drain');
    if (unread.length > 0) return inconclusive(`The lab cannot tell whether the cluster is whole: ${listed(unread)}.`);
    if (unexpected.length > 0)
      return inconclusive(`The cluster was still changing after ${timeSpan(LONGEST_MS)}. ${summaryOf(unexpected)}`);
    const lasting = found.filter(({ isLasting }) => isLasting);
    const missing = (record.scenario.health ?? []).filter(
      (it) => !it.optional && !lasting.some((each) => matches(record, it, each)),
    );
    if (missing.length > 0) {
      const detail = `The scenario expects ${listed(missing.map(describeExpected))}, which the cluster does not show.`;
      return record.ranAsWritten && lasting.length === found.length ? fail(detail) : inconclusive(detail);
    }
    if (lasting.length > 0) return pass(`The cluster is broken only as the scenario expects. ${summaryOf(lasting)}`);
    return pass(describeWhole(this.#latest));
  }
}

/** A queue whose leader is too busy to answer shows neither its consumers nor its unacked messages. A stream's writer never does. */
function uncounted(clusters: readonly ClusterState[]): string[] {
  return clusters
    .flatMap(({ groups }) => groups)
    .filter(
      ({ kind, name, members }) =>
        name !== undefined &&
        members.some(({ isBusy, role }) => isBusy && (role === 'unknown' || (role === 'leader' && kind !== 'stream'))),
    )
    .map((group) => `${titleOf(group)} did not answer`);
}

function describeWhole(clusters: readonly ClusterState[]): string {
  const nodes = clusters.flatMap((state) => state.nodes);
  const running = nodes.filter(({ state }) => state === 'running').length;
  const queues = clusters.flatMap(({ groups }) => groups).filter(({ name }) => name !== undefined);
  const members = queues.flatMap((queue) => queue.members).filter(({ role }) => role !== 'down').length;
  const links = clusters
    .flatMap((state) => state.links)
    .filter(({ on }) => on.some(({ state }) => state === 'running')).length;
  const parts = [counted(running, 'node'), `${counted(members, 'member')} of ${counted(queues.length, 'queue')}`];
  const who = running < nodes.length ? 'What is left of the cluster' : 'The cluster';
  return `${who} is whole at the end: ${listed(links > 0 ? [...parts, counted(links, 'link')] : parts)} run, and none is behind.`;
}
