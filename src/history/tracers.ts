// The marked messages of a `trace` step. They are no publisher's, and count in no queue's account.

const PREFIX = 'quorum-lab-tracer:';

export function tracerId(step: number, n: number): string {
  return `${PREFIX}${step}.${n}`;
}

export function tracerIn(id: string): { step: number; n: number } | undefined {
  const [, step, n] = (id.startsWith(PREFIX) && /^(\d+)\.(\d+)$/.exec(id.slice(PREFIX.length))) || [];
  return n === undefined ? undefined : { step: Number(step), n: Number(n) };
}

/** All that a delivery says of its message, but for the id and the body. */
export interface Metadata {
  readonly exchange: string;
  readonly routingKey: string;
  readonly properties: Readonly<Record<string, unknown>>;
  readonly headers: Readonly<Record<string, unknown>>;
}

export interface Sighting extends Metadata {
  /** That of the `trace`. */
  readonly step: number;
  readonly n: number;
  readonly queue: string;
  /** The consumer's number. */
  readonly reader: number;
  /** The name of the queue in which it last died. */
  readonly from: string | null;
  readonly sum: number;
}
