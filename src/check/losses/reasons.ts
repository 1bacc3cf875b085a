// Why one copy was lost. A cause is given only on evidence, since a wrong one would explain a broker's bug away.

import { timeSpan } from '../../base/formatting.js';
import type { FederationLink, ShovelLink } from '../../scenario/sites.js';
import { AUTO_ACKED, type QueueCopy, UNROUTED } from '../copy.js';
import { damageReasons } from '../damage.js';
import type { PublishLog } from '../publish-log.js';
import type { RunRecord } from '../record.js';
import type { Hop } from '../routes.js';
import { Crossings } from './crossing.js';
import type { Fate } from './deletions.js';
import { Hazards, type LossHazard } from './hazards.js';
import type { Limit } from './limits.js';
import { type LostCopy, type Reason, reason } from './reason.js';
import { type Removal, removalsFrom } from './removals.js';
import type { Stop, Trail } from './trails.js';

const FEW = 10;
const CAUSES = { delivery_limit: 'delivery-limit', maxlen: 'length-limit', expired: 'expired' } as const;

type Found = Iterable<Reason | undefined>;

const isBorneOut = ({ isShown, counted }: Limit): boolean => (counted ? counted.most > 0 : isShown);

function* after(prefix: string, reasons: Found): Found {
  for (const each of reasons) yield each && { ...each, why: `${prefix}, and there ${each.why}` };
}

export class Reasons {
  readonly crossings: Crossings;
  readonly #deletions = new Map<string, Removal | undefined>();
  readonly #hazards = new Map<string, Pick<Hazards, 'all' | 'outages'>>();
  readonly #damage = new Map<string, ReturnType<typeof damageReasons>>();
  /** By the beginning of a change: the first and the last message that was sent during it and came. */
  readonly #arrivals = new Map<QueueCopy, Map<number, readonly [number, number]>>();
  readonly #next = new Map<PublishLog, Map<string, readonly string[]>>();

  constructor(private readonly record: RunRecord) {
    this.crossings = new Crossings(record);
  }

  /** The best first. One with a quota holds only as far as that goes, and the last has none. */
  of(copy: LostCopy, trail: Trail, fate?: Fate): Reason[] {
    const reasons: Reason[] = [];
    for (const each of this.#all(copy, trail, fate)) {
      if (!each || each.quota?.most === 0) continue;
      if (!each.quota)
        return [...reasons.filter(({ isWeak }) => !isWeak || each.cause === 'unknown'), this.#orDamage(each, copy)];
      reasons.push(each);
    }
    return [...reasons, this.#orDamage(this.#unknown(copy, trail), copy)];
  }

  /** Nothing shows which messages a damaged file held, so it explains only what nothing else does. */
  #orDamage(found: Reason, { inQueue: { queue }, publishLog, seq, isRepeat }: LostCopy): Reason {
    if (found.cause !== 'unknown' || isRepeat) return found;
    if (!this.#damage.has(queue)) this.#damage.set(queue, damageReasons(this.record, queue));
    return this.#damage.get(queue)?.find(({ to }) => publishLog.sentAt(seq) <= to) ?? found;
  }

  /** What is known of the copy itself comes first, and then what is known of its queue. */
  #all(copy: LostCopy, trail: Trail, fate: Fate | undefined): Found {
    const here = trail.stops[0];
    const dropped = here.limits.length > 0 ? [...this.#dropped(here, copy, trail)] : [];
    if (copy.isRepeat) return dropped;
    const isEndOfLine = this.#deadLettersOf(here.queue, copy.publishLog).length === 0;
    const link = this.crossings.linkOf(copy);
    const all = [this.#takenUnacked(copy) ?? this.#neverArrived(copy)];
    if (link) all.push(...this.#onLink(link, copy, trail));
    if (isEndOfLine) all.push(...dropped);
    const struck = this.#struck(here.queue, copy);
    const isEarlier = ({ to }: LossHazard): boolean => !fate || to < fate.deletion.begin;
    all.push(...struck.filter(isEarlier), this.#raced(fate), ...struck.filter((each) => !isEarlier(each)));
    all.push(this.#whileUnsteady(copy), this.#gone(here.queue, copy));
    if (!isEndOfLine) all.push(...dropped);
    for (const stop of trail.stops) if (stop !== here) all.push(...this.#furtherOn(stop, copy, trail));
    all.push(this.#onItsWayOut(copy) ?? this.#whileRebinding(copy) ?? this.#unconfirmed(copy));
    return all;
  }

  #hazardsOf(queue: string): Pick<Hazards, 'all' | 'outages'> {
    if (!this.#hazards.has(queue)) {
      const { all, outages } = new Hazards(this.record, queue);
      // A queue that has been deleted is not down.
      const deletedAt = this.#deletionOf(queue)?.end ?? Number.POSITIVE_INFINITY;
      this.#hazards.set(queue, { all, outages: outages.filter(({ t }) => t < deletedAt) });
    }
    return this.#hazards.get(queue) as Pick<Hazards, 'all' | 'outages'>;
  }

  /** The queues that the broker has ever routed this publisher's dead letters to. */
  #deadLettersOf(queue: string, publishLog: PublishLog): readonly string[] {
    const known = this.#next.get(publishLog)?.get(queue);
    if (known) return known;
    const { routes } = this.record;
    const routingKey = publishLog.queues.includes(queue) ? routes.keyOf(publishLog.step.args, queue) : undefined;
    const { certain, possible } = routes.deadLettersOf(queue, routingKey, 0);
    const next = [...certain, ...possible];
    this.#next.set(publishLog, (this.#next.get(publishLog) ?? new Map()).set(queue, next));
    return next;
  }

  /** Whether a dead letter of this queue is gone if the next queue does not take it. */
  #mayDrop(queue: string): boolean {
    return !this.record.lossEvidence.atLeastOnce.has(queue);
  }

  #takenUnacked({ inQueue, seq }: LostCopy): Reason | undefined {
    if (!inQueue.flags.has(seq, AUTO_ACKED)) return undefined;
    return reason('auto-ack', 'delivered to a consumer with automatic acks, which did not finish them');
  }

  #neverArrived(copy: LostCopy): Reason | undefined {
    const { inQueue, publishLog, seq } = copy;
    const { queue } = inQueue;
    if (inQueue.deliveries.get(seq) > 0) return undefined;
    const feeder =
      inQueue.feeders.size > 0 ? [...inQueue.feeders.keys()].find((each) => each.discards(seq) > 0) : undefined;
    if (feeder?.flags.has(seq, UNROUTED))
      return reason('unroutable', `dead-lettered by ${feeder.queue}, whose dead-letter exchange does not lead here`);
    const rejectedAt = feeder && this.#mayDrop(feeder.queue) && feeder.rejectedAt.get(seq);
    const outage =
      rejectedAt && this.#hazardsOf(queue).outages.find(({ from, to }) => from <= rejectedAt && rejectedAt <= to);
    // One that was rejected just before the outage had time to come if a step purged the queue in between.
    if (outage && !this.#struck(queue, copy).some(({ to }) => to < outage.t))
      return reason(
        'dead-letter-dropped',
        `dead-lettered by ${feeder?.queue} after ${outage.what}, and not offered again`,
        outage.step,
      );
    if (feeder || !inQueue.isOrigin) return undefined;
    const { routes, timeline } = this.record;
    const sentAt = publishLog.sentAt(seq);
    const miss = routes.missAt(
      publishLog.step.args,
      queue,
      sentAt,
      timeline.cutOffSince(publishLog.nodeOf(seq), sentAt),
    );
    if (miss === 'no queue')
      return reason(
        'queue-gone',
        'sent when the queue did not exist; the broker confirms and drops such a publish unless it is mandatory and has no other queue',
      );
    return miss && reason('unroutable', 'never routed here, since no binding led to this queue when they were sent');
  }

  /** A deletion that the steps waited for is among the hazards. */
  #raced(fate: Fate | undefined): Reason | undefined {
    if (!fate || fate.isContradicted) return undefined;
    const { step, by } = fate.deletion;
    if (by === 'disconnection')
      return reason(
        'queue-gone',
        "went with the queue, which is exclusive, when its consumer's connection ended",
        step,
      );
    if (!this.record.step(step).background) return undefined;
    const when = `with the queue when step ${step} deleted it in the background`;
    return reason('queue-gone', fate.doubt ? `may have gone ${when}, though ${fate.doubt}` : `went ${when}`, step);
  }

  #whileUnsteady({ inQueue, publishLog, seq }: LostCopy): Reason | undefined {
    if (!inQueue.isOrigin || inQueue.deliveries.get(seq) > 0) return undefined;
    const step = this.record.routes.removerAt(publishLog.step.args, inQueue.queue, publishLog.sentAt(seq));
    if (step === undefined) return undefined;
    const why = `sent while step ${step} was removing their route in the background, by a publisher whose confirms do not show that they came here`;
    return reason('unroutable', why, step);
  }

  /** A route changes at one moment. So a message that came shows that it was there for all on one side of that message. */
  #whileRebinding({ inQueue, publishLog, seq }: LostCopy): Reason | undefined {
    const hasCome = (each: number): boolean => inQueue.deliveries.get(each) + inQueue.departures(each) > 0;
    if (!inQueue.isOrigin || hasCome(seq)) return undefined;
    const { routes, timeline } = this.record;
    const sentAt = publishLog.sentAt(seq);
    const change = routes.rebindingAt(publishLog.step.args, inQueue.queue, sentAt);
    // A node that is cut off goes on routing by the bindings that it had.
    if (!change || timeline.cutOffSince(publishLog.nodeOf(seq), sentAt) < sentAt) return undefined;
    const known = this.#arrivals.get(inQueue) ?? new Map<number, readonly [number, number]>();
    let [first, last] = known.get(change.from) ?? [Number.POSITIVE_INFINITY, -1];
    if (!known.has(change.from)) {
      for (let each = 0; each < publishLog.sentLength; each++) {
        const t = publishLog.sentAt(each);
        if (change.from <= t && t <= change.to && hasCome(each)) [first, last] = [Math.min(first, each), each];
      }
      this.#arrivals.set(inQueue, known.set(change.from, [first, last]));
    }
    if (change.isRemoval ? seq < last : seq > first) return undefined;
    const why = change.isRemoval
      ? 'sent while a step was removing the binding, and after the last message that came'
      : 'sent while a step was adding the binding, and before the first message that came';
    return reason('unroutable', why, timeline.causes.findLast(({ begin }) => begin <= change.from)?.step ?? null);
  }

  /** What happened to the queues at a link's two ends comes before the link itself. */
  *#onLink(link: ShovelLink | FederationLink, copy: LostCopy, trail: Trail): Found {
    const [here] = trail.stops;
    const far = trail.stops.find(({ queue }) => queue === link.to);
    const there = [
      ...(far ? this.#dropped(far, copy, trail) : []),
      ...this.#struck(link.to, copy),
      this.#gone(link.to, copy),
    ];
    if (far === here) yield* there;
    else {
      const lostAt = this.crossings.lossOfSite?.begin ?? Number.POSITIVE_INFINITY;
      yield* this.#struck(here.queue, copy).filter(({ to }) => to < lostAt);
      yield* this.#dropped(here, copy, trail);
      yield* after(`shovelled to ${link.to}`, there);
    }
    yield this.crossings.reasonOn(link, copy);
  }

  /** The hazards that would have taken the copy from the queue, the earliest first. */
  #struck(queue: string, { inQueue, publishLog, seq }: LostCopy): LossHazard[] {
    const { all } = this.#hazardsOf(queue);
    if (all.length === 0) return all;
    const rejections = [...inQueue.feeders.keys()].map(({ rejectedAt }) => rejectedAt.get(seq));
    const t = Math.max(publishLog.sentAt(seq), ...rejections);
    const mayBeUnacked =
      (inQueue.queue === queue && inQueue.deliveries.get(seq) > 0) ||
      this.record.queue(queue).hasUnseenConsumer ||
      this.record.areQueuesShared;
    return all
      .filter(({ from, to, takesOnly }) => from <= t && t <= to && !(takesOnly && publishLog.step.args.persistent))
      .map((hazard) => (hazard.takesUnacked && mayBeUnacked ? { ...hazard, quota: undefined } : hazard));
  }

  /** The step that deleted the queue after the lab last declared it. */
  #deletionOf(queue: string): Removal | undefined {
    if (!this.#deletions.has(queue)) {
      const since = this.record.queue(queue).declared?.t ?? 0;
      const removals = removalsFrom(this.record, queue);
      this.#deletions.set(
        queue,
        removals.findLast(({ how, begin }) => how === 'delete' && begin > since),
      );
    }
    return this.#deletions.get(queue);
  }

  #gone(queue: string, { inQueue, publishLog, seq }: LostCopy): Reason | undefined {
    const { drained, limits } = this.record.queue(queue);
    // The queue of a consumer is gone after every run, which explains nothing.
    if (drained?.state !== 'gone' || this.record.isOwned(queue)) return undefined;
    const deletion = this.#deletionOf(queue);
    if (deletion) {
      // What it took is among the hazards. A mandatory publish to the queue's own name should have come back.
      const { mandatory, exchange } = publishLog.step.args;
      const isOwedReturn = inQueue.isOrigin && inQueue.queue === queue && mandatory && exchange === undefined;
      if (isOwedReturn || publishLog.sentAt(seq) <= deletion.end) return undefined;
      return reason('queue-gone', `sent after ${deletion.what} had deleted the queue`, deletion.step);
    }
    const { exclusive, autoDelete, node } = this.record.labels.queue(queue);
    const [why] = [
      exclusive && 'which is exclusive, when its connection closed',
      autoDelete && 'which is auto-delete, when its last consumer left',
      limits.tightest.expiresMs !== undefined && `which expires after ${timeSpan(limits.tightest.expiresMs)} unused`,
    ].filter((each) => typeof each === 'string');
    if (why === undefined) return reason('unknown', 'went with the queue, for a reason that the lab cannot find');
    const cut =
      exclusive && this.record.timeline.causes.find(({ verb, nodes }) => verb === 'disconnect' && nodes.includes(node));
    return reason('queue-gone', `went with the queue, ${why}`, cut ? cut.step : null);
  }

  /** The limits of this stop after which the copy would be in no queue. */
  *#dropped({ queue, way, limits, isInCycle }: Stop, copy: LostCopy, { wasCleared }: Trail): Found {
    if (limits.length === 0) return;
    const { routes, labels } = this.record;
    const next = this.#deadLettersOf(queue, copy.publishLog);
    const isEndOfLine = next.length === 0;
    const comesRound = isInCycle && next.some((each) => way.some(({ from }) => from === each) || each === queue);
    if (!isEndOfLine && !comesRound) return;
    let end = ', and there is no dead-letter exchange';
    if (routes.deadLetteringOf(queue)?.exchange)
      end = ', and the dead-letter exchange leads to no queue of the scenario';
    if (!isEndOfLine) end = ', and RabbitMQ drops a dead letter that comes round to the same queue';
    // Nothing tells which of a stream's two limits removed a segment.
    if (labels.queue(queue).type === 'stream')
      end = limits[1]?.isShown && limits[0]?.isShown ? `, or ${limits[1].did}` : '';
    for (const { reason: kind, did, isShown, counted } of limits) {
      // With no count to go by, a step that is sure to have taken the copy comes before a limit that may have.
      if (counted ? isShown || way.length === 0 : isShown && !wasCleared)
        yield { cause: CAUSES[kind], why: `${did}${end}`, steps: [], quota: counted, isWeak: !isShown };
    }
  }

  /** What may have become of the copy in a queue that it reached unseen. */
  *#furtherOn(stop: Stop, copy: LostCopy, trail: Trail): Found {
    const { queue, way } = stop;
    const isTaken = ({ by, from, to }: Hop): boolean =>
      by === 'shovel' ||
      (this.#deadLettersOf(from, copy.publishLog).includes(to) &&
        trail.stops.some((each) => each.queue === from && each.limits.some(isBorneOut)));
    if (!way.every(isTaken)) return;
    const last = way.at(-1) as Hop;
    const prefix = `${last.by === 'shovel' ? 'shovelled' : 'dead-lettered by a limit'} to ${queue}`;
    yield* after(prefix, this.#dropped(stop, copy, trail));
    // Nothing shows that a shovel took it, so only a counted drop is evidence that it came here.
    if (way.some(({ by }) => by === 'shovel')) return;
    const sentAt = copy.publishLog.sentAt(copy.seq);
    const outage = this.#hazardsOf(queue).outages.find(({ to }) => sentAt <= to && this.#mayDrop(last.from));
    const there = after(prefix, [
      ...this.#struck(queue, copy),
      this.#gone(queue, copy),
      outage && reason('dead-letter-dropped', `not taken after ${outage.what}`, outage.step),
    ]);
    // No more can have come this way than the brokers counted leaving.
    const leaving = trail.stops[0].limits.filter(isBorneOut);
    for (const each of there) {
      if (each?.quota || leaving.length === 0) yield each;
      else for (const { counted } of leaving) yield each && { ...each, quota: counted };
    }
  }

  #onItsWayOut({ inQueue: { queue }, publishLog, seq }: LostCopy): Reason | undefined {
    const { routes, lossEvidence } = this.record;
    const shovel = routes.shovels.find(({ from, ackMode }) => from === queue && ackMode !== 'on-confirm');
    if (shovel && !this.record.scenario.shovels)
      return reason(
        'auto-ack',
        `taken by a shovel with the ack mode ${shovel.ackMode}, which does not wait for the next queue's confirm`,
      );
    const isCut = lossEvidence.autoAckCuts
      .get(queue)
      ?.some(({ t, takesAll }) => t >= publishLog.sentAt(seq) && (takesAll || !publishLog.step.args.persistent));
    if (!isCut && !lossEvidence.autoAckedUnseen.has(queue)) return undefined;
    return reason(
      'auto-ack',
      'sent to a consumer with automatic acks, whose connection broke before they were processed',
    );
  }

  /** The lab does not see the confirms of a `client` step's program, but the brokers count the publishes that ask for none. */
  #unconfirmed({ publishLog, seq }: LostCopy): Reason | undefined {
    if (publishLog.answer(seq) === 'confirmed') return undefined;
    const { publishLogs, lossEvidence, routes, steps } = this.record;
    const why = 'sent without confirms, so the broker never said that it had them';
    if (steps[publishLog.step.number - 1]?.verb !== 'client') return reason('unconfirmed', why);
    const others = publishLogs.filter((each) => each !== publishLog && !each.asksForConfirms);
    const isOnlySuspect = others.length === 0 && routes.shovels.length === 0;
    // A broker adds to its two counters a moment apart, so a few publishes can seem to have asked for none.
    return isOnlySuspect && (lossEvidence.withoutConfirms ?? 0) > FEW
      ? reason('unconfirmed', `${why}: the brokers counted publishes that asked for none`)
      : undefined;
  }

  #unknown(copy: LostCopy, { stops: [{ queue, limits }], hasUnusedLimit }: Trail): Reason {
    const isEndOfLine = this.#deadLettersOf(queue, copy.publishLog).length === 0;
    const isUncounted =
      hasUnusedLimit ||
      limits.some(({ isShown, counted }) => isShown && counted && (isEndOfLine || counted.most === 0));
    const link = this.crossings.linkOf(copy);
    const hasOneCopy = link && 'queueType' in link && link.queueType === 'classic';
    const mayBeRefused =
      copy.inQueue.deadLetters(copy.seq) > 0 &&
      this.record.lossEvidence.overflows.get(queue)?.startsWith('reject-publish');
    let why = mayBeRefused
      ? 'lost, probably because the queue refuses messages while it is full, and a dead letter that is refused is dropped'
      : 'lost for no reason that the lab can find';
    if (hasOneCopy) why += '; the link kept them in a classic queue, on one node of the first site';
    if (isUncounted && !mayBeRefused) why += '; the queue has a limit, but the brokers counted too few drops for that';
    if (this.record.queue(queue).hasUnseenConsumer) why += '; your consumer may have acked them and not finished them';
    return reason('unknown', why);
  }
}
