import { Queue } from './queue.js';

const DEFAULT_SEGMENT_BYTES = 500_000_000;
/** A body of the default size, with its properties and the header of its chunk. */
const CHUNK_BYTES = 400;

/**
 * A stream, as osiris keeps it. Retention is applied when a segment is opened. It removes whole segments, the oldest
 * first, and never the newest. Only the final drain reads, so nothing is ever `ready`.
 */
export class Stream extends Queue {
  #segments = [[]];

  constructor(broker, label, written) {
    super(broker, label, written);
    const {
      'x-max-age': age,
      'x-max-length-bytes': maxBytes,
      'x-stream-max-segment-size-bytes': size,
    } = written.arguments;
    this.maxBytes = maxBytes;
    this.ttl = age && Number.parseInt(age, 10) * 1000;
    this.segmentBytes = size ?? DEFAULT_SEGMENT_BYTES;
  }

  get held() {
    return this.#segments.flat().filter(({ copy, end }) => copy && end === undefined);
  }

  enqueue(letter) {
    this.#append(this.broker.begin(this.label, letter));
    this.work();
  }

  #append(stay) {
    const { now } = this.broker.clock;
    const segments = this.#segments;
    const isFull = segments.at(-1).length * CHUNK_BYTES >= this.segmentBytes;
    if (isFull) segments.push([]);
    segments.at(-1).push(Object.assign(stay, { arrivedAt: now }));
    const remove = (end) => {
      for (const each of segments.shift()) each.end ??= end;
    };
    while (isFull && segments.length > 1 && segments.flat().length * CHUNK_BYTES > this.maxBytes) remove('maxlen');
    while (isFull && segments.length > 1 && segments[0].at(-1).arrivedAt < now - this.ttl) remove('expired');
  }

  /** The final drain appends a marker, and reads from the first offset. */
  subscribe(connection, _options, receive) {
    this.#append({});
    this.subscriptions.push({ connection, receive, unacked: new Set() });
    this.work();
  }

  work() {
    const [reader] = this.subscriptions;
    for (const stay of reader ? this.held : []) {
      stay.end = 'acked';
      reader.connection.toClient(() => reader.receive(stay, false, () => {}));
    }
  }

  lose(end, isHit = () => true) {
    this.broker.sweep(this, end);
    for (const stay of this.held.filter(isHit)) stay.end = end;
  }
}
