import { crc32 } from 'node:zlib';
import { waitWhileMoving } from '../base/wait.js';
import type { ClientSession, ReceivedMessage } from '../clients/driver.js';
import type { Recorder } from '../history/events.js';
import { tracerId, tracerIn } from '../history/tracers.js';
import { milliseconds } from '../scenario/duration.js';
import type { Labels } from '../scenario/labels.js';
import { routeOfTracer, type Trace, type TraceRoute } from '../scenario/trace.js';

const QUIET_MS = 30_000;
/** Each property that an application may set, with a value that no default has. */
const PROPERTIES = {
  durable: true,
  contentType: 'application/x-tracer',
  contentEncoding: 'identity',
  priority: 1,
  replyTo: 'tracer-replies',
  timestamp: 1_700_000_000,
  type: 'tracer',
  appId: 'quorum-lab',
};
const HEADERS = { 'tracer-text': 'é', 'tracer-flag': true, 'tracer-list': [1, 'two'], 'x-tracer': 1.5 };

/** Sends the messages of `trace` steps, and tells whichever consumer gets one what to do with it. */
export class Tracers {
  readonly #rejecting = new Map<number, ReadonlySet<string>>();
  /**
   * Each is rejected once for each way in which it comes to a queue, so that a cycle of retries ends. The flag
   * `redelivered` cannot tell a repeat, since from 4.0 on a quorum queue's dead letter has it too.
   */
  readonly #seen = new Set<string>();

  constructor(
    private readonly history: Recorder,
    private readonly labels: Labels,
  ) {}

  /** Repeats are left out, so it stops growing even where a tracer goes round for ever. */
  get sightings(): number {
    return this.#seen.size;
  }

  async send(session: ClientSession, step: number, trace: Trace, signal: AbortSignal): Promise<void> {
    this.#rejecting.set(step, new Set(this.labels.select(...(trace.reject ?? [])).map(({ label }) => label)));
    const all = Array.from({ length: trace.routes.length * trace.count }, (_, n) => n);
    const unconfirmed = new Set(all);
    let answers = 0;
    for (const n of all) {
      const { exchange, routingKey, headers, expiration = '24h' } = routeOfTracer(trace, n) as TraceRoute;
      const envelope = {
        ...{ exchange, routingKey, messageId: tracerId(step, n), correlationId: `tracer ${n}`, mandatory: false },
        ...{ ...PROPERTIES, expiration: String(Math.round(milliseconds(expiration))) },
        headers: { ...HEADERS, ...headers },
      };
      if (!session.isOpen) break;
      session.publish(envelope, Buffer.from(`tracer ${n}`), (answer) => {
        answers++;
        if (answer === 'confirmed') unconfirmed.delete(n);
      });
    }
    const waiting = { progress: (): number => answers, quietMs: QUIET_MS, every: 5, signal };
    await waitWhileMoving(() => answers === all.length || !session.isOpen, waiting);
    const closed = !session.isOpen && { reason: await session.ended };
    this.history.record({ type: 'tracers', step, unconfirmed: [...unconfirmed], ...closed });
  }

  /** Returns false for a delivery that is no tracer. With `isLast`, nobody would read its dead letter. */
  take(
    { reader, queue, isLast }: { reader: number; queue: string; isLast: boolean },
    { id, body, metadata }: ReceivedMessage,
    settle: (reply: 'ack' | 'reject') => void,
  ): boolean {
    const tracer = metadata && tracerIn(id);
    const rejecting = tracer && this.#rejecting.get(tracer.step);
    if (!rejecting) return false;
    // It has times, and grows with each death.
    const { 'x-death': deaths, ...headers } = metadata.headers;
    const last = headers['x-last-death-queue'] ?? (Array.isArray(deaths) ? deaths[0]?.queue : undefined);
    const from = last === undefined ? null : String(last);
    const way = JSON.stringify([id, queue, from, metadata.routingKey]);
    settle(rejecting.has(queue) && !isLast && !this.#seen.has(way) ? 'reject' : 'ack');
    this.#seen.add(way);
    this.history.record({ type: 'traced', ...tracer, queue, reader, from, sum: crc32(body), ...metadata, headers });
    return true;
  }
}
