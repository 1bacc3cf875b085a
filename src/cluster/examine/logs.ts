// The brokers' logs, for a process that has not followed them since they booted.
import { stripVTControlCharacters } from 'node:util';
import { withDeadline } from '../../base/wait.js';
import { BrokerLog, type LogEntry } from '../../rabbitmq/broker-log.js';
import type { Machine } from '../../runtime/runtime.js';
import { timeOf } from '../log.js';

/** A reading begins at the time of the newest line so far, and so repeats fewer lines than this. */
const MOST_REPEATED = 5000;

/** Reads one broker's log from its boot the first time, and afterwards only what is new. */
export class LogReader {
  #log = new BrokerLog();
  #startedAt: number | undefined;
  #since = 0;
  #latest: string[] = [];
  #turn: Promise<unknown> = Promise.resolve();

  constructor(private readonly machine: Pick<Machine, 'inspect' | 'readLog'>) {}

  read(signal: AbortSignal, ms: number): Promise<LogEntry[]> {
    const reading = this.#turn.then(() => this.#catchUp(signal, ms));
    this.#turn = reading.catch(() => undefined);
    return reading;
  }

  async #catchUp(signal: AbortSignal, ms: number): Promise<LogEntry[]> {
    const { state, startedAt = 0 } = await this.machine.inspect();
    if (state === 'destroyed') return [];
    if (startedAt !== this.#startedAt)
      [this.#log, this.#startedAt, this.#since, this.#latest] = [new BrokerLog(), startedAt, startedAt, []];
    const repeats = new Map<string, number>();
    for (const line of this.#latest) repeats.set(line, (repeats.get(line) ?? 0) + 1);
    const stream = await this.machine.readLog({ since: this.#since, follow: false }, (coloured) => {
      const line = stripVTControlCharacters(coloured);
      const left = repeats.get(line) ?? 0;
      if (left > 0) return void repeats.set(line, left - 1);
      this.#log.take(line);
      if (this.#latest.push(line) > 2 * MOST_REPEATED) this.#latest.splice(0, MOST_REPEATED);
      this.#since = Math.max(this.#since, timeOf(line) || 0);
    });
    await withDeadline(stream.ended, { what: 'end of the log', ms, signal }).finally(() => stream.stop());
    return this.#log.entries;
  }
}
