import { closeSync, fsyncSync, openSync, writeFileSync } from 'node:fs';
import { crc32 } from 'node:zlib';
import { EnvironmentError, messageOf } from '../base/errors.js';
import { concealed } from '../base/secrets/conceal.js';
import type { Event, EventData, EventOf, Recorder } from './events.js';
import { sealOf } from './seal.js';

const FLUSH_CHARACTERS = 1 << 16;
const FLUSH_MS = 100;
/** These hold no free text that their makers have not cleaned, and there are millions of them. */
const PER_MESSAGE = new Set<EventData['type']>([
  'sent',
  'confirmed',
  'written',
  'refused',
  'delivered',
  'claim',
  'wire',
  'requested',
  'answerRead',
  'shape',
]);

export interface Listeners {
  event(event: Event): void;
  /** The file takes no more. Called once. */
  failure(error: Error): void;
}

/**
 * Appends events as they happen, without their secrets: the listener hears just what the file holds. Writes are
 * synchronous, so a slow disk cannot pile them up in memory.
 */
export class HistoryWriter implements Recorder {
  readonly #file: string;
  readonly #listeners: Listeners;
  readonly #descriptor: number;
  readonly #timer = setInterval(() => this.#flush(), FLUSH_MS).unref();
  #origin: number | undefined;
  #unwritten = '';
  #sum = 0;
  #failed = false;
  #closed = false;

  constructor(file: string, listeners: Listeners) {
    this.#file = file;
    this.#listeners = listeners;
    this.#descriptor = openSync(file, 'wx');
  }

  /** Everything recorded has reached the file. */
  get isWhole(): boolean {
    return !this.#failed;
  }

  now(): number {
    this.#origin ??= performance.now();
    return Math.round((performance.now() - this.#origin) * 1000) / 1000;
  }

  record(data: EventData): void {
    if (this.#closed) return;
    const event = { t: this.now(), ...(PER_MESSAGE.has(data.type) ? data : concealed(data)) };
    this.#unwritten += `${JSON.stringify(event)}\n`;
    if (this.#unwritten.length >= FLUSH_CHARACTERS) this.#flush();
    this.#listeners.event(event);
  }

  /** Seals the history with its `end` event. */
  close(end: Pick<EventOf<'end'>, 'how' | 'reason'>): void {
    this.#flush();
    this.record({ type: 'end', ...end, sum: sealOf(this.#sum, end) });
    this.#flush(true);
    this.#closed = true;
    clearInterval(this.#timer);
    closeSync(this.#descriptor);
  }

  #flush(durably = false): void {
    const bytes = Buffer.from(this.#unwritten);
    this.#unwritten = '';
    if (this.#failed || (bytes.length === 0 && !durably)) return;
    try {
      writeFileSync(this.#descriptor, bytes);
      if (bytes.length > 0) this.#sum = crc32(bytes, this.#sum);
      if (durably) fsyncSync(this.#descriptor);
    } catch (error) {
      this.#failed = true;
      this.#listeners.failure(new EnvironmentError(`cannot write ${this.#file}: ${messageOf(error)}`));
    }
  }
}
