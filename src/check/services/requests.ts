import type { EventOf } from '../../history/events.js';
import type { Try } from './service-log.js';

export interface HttpRequest {
  readonly n: number;
  readonly sentAt: number;
  /** `waiting` if the run ended first. */
  outcome: 'waiting' | 'accepted' | 'failed';
  ms: number;
  /** Null if the call ended with no answer. */
  status?: number | null;
  /** Of a 2xx whose body has come. */
  answer?: { readonly status: number; readonly shape: number };
  /** The publishes that held its id. */
  readonly tries: Try[];
}

/** What a service's callers were told, and what it then published for them. */
export class RequestLog {
  readonly all: HttpRequest[] = [];
  /** When the latest request that got a 2xx was made. */
  lastAcceptedAt = Number.NEGATIVE_INFINITY;
  /** The latest error, in a few words. */
  lastError: string | undefined;

  requested({ n, t }: EventOf<'requested'>): void {
    if (n !== this.all.length) throw new Error(`request ${n} comes out of turn`);
    this.all.push({ n, sentAt: t, outcome: 'waiting', ms: 0, tries: [] });
  }

  #get(n: number): HttpRequest {
    const request = this.all[n];
    if (!request) throw new Error(`request ${n} was never made`);
    return request;
  }

  responded({ n, t, status, reason }: EventOf<'responded'>): void {
    const request = this.#get(n);
    request.outcome = status !== null && status >= 200 && status < 300 ? 'accepted' : 'failed';
    request.status = status;
    request.ms = t - request.sentAt;
    if (request.outcome === 'failed') this.lastError = reason ?? `status ${status}`;
    else this.lastAcceptedAt = Math.max(this.lastAcceptedAt, request.sentAt);
  }

  read({ n, status, shape }: EventOf<'answerRead'>): void {
    this.#get(n).answer = { status, shape };
  }

  published(n: number, attempt: Try): void {
    this.#get(n).tries.push(attempt);
  }

  /** If no id was ever seen in a message, the service does not pass them on in a form that the tap can find. */
  get areTraceable(): boolean {
    return this.all.some(({ tries }) => tries.length > 0);
  }
}
