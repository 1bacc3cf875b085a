import { EnvironmentError, messageOf } from '../base/errors.js';
import { withDeadline } from '../base/wait.js';
import type { SessionOptions } from './driver.js';

const CONNECT_MS = 10_000;
const CLOSE_MS = 5000;
/** RabbitMQ's own default for AMQP 0-9-1, so that every protocol notices silence alike. */
export const HEARTBEAT_SECONDS = 60;

/** How a session of AMQP 1.0, MQTT or the stream protocol begins and ends. */
export abstract class BaseSession {
  readonly ended: Promise<string>;
  closed: 'channel' | 'connection' | undefined;
  isOwnError = false;
  /** None of these protocols tells a client that it is blocked, or returns a message that asked for no answer. */
  onBlocked = (): void => {};
  onReturned = (): void => {};
  #reason: string | undefined;
  #isClosing = false;
  #end!: (reason: string) => void;

  constructor(
    public node: string,
    protected readonly options: SessionOptions,
  ) {
    this.ended = new Promise((resolve) => {
      this.#end = resolve;
    });
  }

  /** Ends the connection at once, and whatever timers it has. */
  protected abstract cut(): void;
  protected abstract sayGoodbye(): Promise<unknown>;

  get isOpen(): boolean {
    return this.#reason === undefined && !this.#isClosing;
  }

  /** The libraries leave a request waiting for ever if its connection ends. One that timed out may still happen. */
  protected async answerTo<T>(what: string, work: Promise<T>, ms = CONNECT_MS): Promise<T> {
    const ending = this.ended.then((reason) => Promise.reject(new EnvironmentError(reason)));
    try {
      return await withDeadline(Promise.race([work, ending]), { what, ms, signal: this.options.signal });
    } catch (error) {
      this.destroy(messageOf(error));
      this.options.signal?.throwIfAborted();
      throw new EnvironmentError(`${this.node}: ${this.#reason}`);
    }
  }

  /** The broker has ended a link or the connection, and said why. */
  protected refused(what: 'channel' | 'connection', reason: string): void {
    if (this.isOpen) this.closed = what;
    this.destroy(reason);
  }

  /** The client could not decode what came, or failed in another way of its own. */
  protected broke(reason: string): void {
    if (this.isOpen) this.isOwnError = true;
    this.destroy(reason);
  }

  async close(): Promise<void> {
    if (this.isOpen) {
      this.#isClosing = true;
      const goodbye = Promise.race([this.sayGoodbye(), this.ended]);
      await withDeadline(goodbye, { what: 'goodbye', ms: CLOSE_MS }).catch(() => undefined);
    }
    this.destroy('closed by the lab');
  }

  destroy(reason: string): void {
    if (this.#reason !== undefined) return;
    this.#reason = this.#isClosing ? 'closed by the lab' : reason;
    this.cut();
    this.#end(this.#reason);
  }
}
