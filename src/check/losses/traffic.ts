// The most that a queue can have held, by what was sent towards it and when.
import type { PublishLog } from '../publish-log.js';
import type { RunRecord } from '../record.js';

/** The most that a message's properties and framing add to its body and headers. */
const ENVELOPE_BYTES = 1000;

export interface Volume {
  readonly messages: number;
  readonly bytes: number;
}

/** How many of the sorted times are before `t`. */
function countBefore(times: Float64Array, t: number): number {
  let [low, high] = [0, times.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((times[middle] as number) < t) low = middle + 1;
    else high = middle;
  }
  return low;
}

class Sender {
  readonly sent: Float64Array;
  readonly confirmed: Float64Array;
  readonly bytes: number;
  readonly hasRetried: boolean;
  /** All its messages went over one connection, so they came to the queue in the order in which they were sent. */
  readonly isOrdered: boolean;

  constructor(
    readonly log: PublishLog,
    /** How many copies of each message can come to the queue. */
    readonly copies: number,
    isClassic: boolean,
  ) {
    const seqs = Array.from({ length: log.sentLength }, (_, seq) => seq).filter((seq) => log.wasSent(seq));
    const { size, body = '', headers = {}, protocol = 'amqp091' } = log.step.args;
    this.sent = Float64Array.from(seqs, (seq) => log.sentAt(seq)).sort();
    this.confirmed = Float64Array.from(seqs, (seq) => log.confirmedAt(seq)).sort();
    // A classic queue counts bodies alone. A stream counts more, as does a quorum queue on 4.3, and so may other protocols.
    const envelope =
      !isClassic || protocol !== 'amqp091' ? Buffer.byteLength(JSON.stringify(headers)) + ENVELOPE_BYTES : 0;
    this.bytes = size + Buffer.byteLength(body) + envelope;
    this.hasRetried = seqs.some((seq) => log.wasRetried(seq));
    this.isOrdered = !log.isExternal && seqs.every((seq) => log.connectionOf(seq) === log.connectionOf(seqs[0] ?? 0));
  }
}

export class Inflow {
  readonly #senders: Sender[];
  /** More may have come than the lab can count: a program's messages, retries, or repeats on the way from another queue. */
  readonly isOpenEnded: boolean;
  /** Publishers alone feed it, and none gives a priority, so what was confirmed earlier is nearer to its head. */
  readonly keepsOrder: boolean;

  constructor(record: RunRecord, queue: string) {
    const { routes, labels, publishLogs } = record;
    const leadsHere = (from: string): boolean => routes.downstreamOf(from).includes(queue);
    this.#senders = publishLogs.flatMap((log) => {
      const { args } = log.step;
      const origins = [...record.copiesOf(log).byOrigin.keys(), ...routes.originsOf(args, log.queues)];
      const copies = [...new Set([...origins, ...routes.reachOf(args, log.queues)])].filter(leadsHere).length;
      return copies > 0 ? [new Sender(log, copies, labels.queue(queue).type === 'classic')] : [];
    });
    const upstream = labels.queues.map(({ label }) => label).filter(leadsHere);
    const isLinked = upstream.some((each) => routes.isFedByShovel(each) || routes.isFederated(each));
    const fansOut = upstream.some((each) => routes.hopsFrom(each).filter(({ to }) => leadsHere(to)).length > 1);
    this.isOpenEnded =
      isLinked ||
      fansOut ||
      record.areQueuesShared ||
      this.#senders.some(({ log, hasRetried }) => log.isExternal || hasRetried);
    this.keepsOrder =
      !routes.isFed(queue) && !isLinked && this.#senders.every(({ log }) => log.step.args.priority === undefined);
  }

  /** All that was sent before `until`. */
  upTo(until: number): Volume {
    return this.#sum(({ sent }) => countBefore(sent, until));
  }

  /** The same, less what was surely in the queue before a message that was sent at `from`, by `own` if that is given. */
  between(from: number, until: number, own?: PublishLog): Volume {
    return this.#sum(
      ({ log, isOrdered, sent, confirmed }) =>
        countBefore(sent, until) - countBefore(log === own && isOrdered ? sent : confirmed, from),
    );
  }

  #sum(countOf: (sender: Sender) => number): Volume {
    let [messages, bytes] = [0, 0];
    for (const sender of this.#senders) {
      const count = countOf(sender) * sender.copies;
      messages += count;
      bytes += count * sender.bytes;
    }
    return { messages, bytes };
  }
}
