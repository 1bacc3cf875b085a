// Calls a service's HTTP endpoint as its users would, with an id in each request.
import { randomUUID } from 'node:crypto';
import { type IncomingMessage, request } from 'node:http';
import { connect } from 'node:net';
import { codeOf, messageOf } from '../base/errors.js';
import { LARGEST_JSON, type Shapes } from '../clients/shapes.js';
import type { Recorder } from '../history/events.js';
import { milliseconds } from '../scenario/duration.js';
import { LOOPBACK } from '../scenario/endpoint.js';
import type { Args } from '../scenario/steps.js';
import { ID, withId } from '../scenario/variables.js';

const MOST_WAITING = 1000;
const DIGITS = 12;
const PROXY_MS = 200;

type Http = NonNullable<Args<'service'>['http']>;

export class HttpCaller {
  /** Each id is a UUID whose last digits count the requests. */
  readonly #prefix = randomUUID().slice(0, -DIGITS);
  readonly #waiting = new Set<AbortController>();
  #next = 0;
  /** The port of this machine's loopback to call in place of the URL's. */
  port: number | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly http: Http,
    private readonly client: number,
    private readonly history: Recorder,
    private readonly shapes: Shapes,
  ) {}

  get waiting(): number {
    return this.#waiting.size;
  }

  /** The requests whose ids are in these bytes. */
  readonly foundIn = (bytes: Buffer): number[] => {
    const found: number[] = [];
    for (let at = bytes.indexOf(this.#prefix); at >= 0; at = bytes.indexOf(this.#prefix, at)) {
      at += this.#prefix.length;
      const digits = bytes.toString('latin1', at, at + DIGITS);
      if (/^\d{12}$/.test(digits) && Number(digits) < this.#next) found.push(Number(digits));
    }
    return found;
  };

  get #address(): { host: string; port: number } {
    const { hostname, port } = new URL(this.http.url);
    if (this.port !== undefined) return { host: LOOPBACK, port: this.port };
    return { host: hostname.replace(/[[\]]/g, ''), port: Number(port || 80) };
  }

  /** Whether anything takes connections at the endpoint. An engine's proxy takes them for nobody too, and drops them. */
  isListening(): Promise<boolean> {
    const socket = connect({ ...this.#address, timeout: 1000 });
    return new Promise<boolean>((resolve) => {
      socket.on('connect', () => setTimeout(resolve, this.port === undefined ? 0 : PROXY_MS, true));
      for (const event of ['error', 'timeout', 'end']) socket.resume().on(event, () => resolve(false));
    }).finally(() => socket.destroy());
  }

  /** Requests go out on schedule, whether or not the earlier ones were answered. */
  start(): void {
    this.#timer ??= setInterval(() => this.waiting < MOST_WAITING && this.#send(), 1000 / this.http.rate);
  }

  stop(): void {
    clearInterval(this.#timer);
    this.#timer = undefined;
  }

  abort(): void {
    this.stop();
    for (const call of this.#waiting) call.abort();
  }

  /** An answer counts from its status on. A body that is too long, or does not end in time, has no shape. */
  #read(n: number, status: number, response: IncomingMessage): void {
    const chunks: Buffer[] = [];
    let size = 0;
    const timer = setTimeout(() => response.destroy(), milliseconds(this.http.timeout)).unref();
    response.socket.unref();
    response.on('error', () => {}).on('close', () => clearTimeout(timer));
    response.on('data', (chunk: Buffer) => {
      size += chunk.length;
      if (size > LARGEST_JSON) response.destroy();
      else chunks.push(chunk);
    });
    response.on('end', () => {
      const shape = this.shapes.of({}, 'answer', Buffer.concat(chunks));
      this.history.record({ type: 'answerRead', client: this.client, n, status, shape });
    });
  }

  /** Plain node:http with no shared agent, which follows no redirect and no proxy setting. */
  #send(): void {
    const { client, history } = this;
    const { url, method, timeout, body = method === 'GET' ? '' : `{"id":"${ID}"}` } = this.http;
    const n = this.#next++;
    const id = this.#prefix + String(n).padStart(DIGITS, '0');
    const given = Object.entries({ 'content-type': 'application/json', 'x-request-id': ID, ...this.http.headers });
    const headers = Object.fromEntries(given.map(([name, value]) => [name, withId(value, id)]));
    const call = new AbortController();
    const timer = setTimeout(() => call.abort(), milliseconds(timeout));
    const settle = (outcome: { status: number } | { status: null; reason: string }): void => {
      clearTimeout(timer);
      if (this.#waiting.delete(call)) history.record({ type: 'responded', client, n, ...outcome });
    };
    this.#waiting.add(call);
    history.record({ type: 'requested', client, n });
    const { host: hostname, port } = this.#address;
    const options = { hostname, port, method, headers: { host: new URL(url).host, ...headers } };
    request(withId(url, id), { ...options, agent: false, signal: call.signal }, (response) => {
      const status = response.statusCode ?? 0;
      settle({ status });
      if (status >= 200 && status < 300) this.#read(n, status, response);
      else response.destroy();
    })
      .on('error', (error) =>
        settle({ status: null, reason: call.signal.aborted ? 'no answer' : (codeOf(error) ?? messageOf(error)) }),
      )
      .end(withId(body, id));
  }
}
