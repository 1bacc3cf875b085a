// What the lab can tell of a message or an answer without reading it, as statements that two of them can share.

import { listed } from '../../base/formatting.js';
import type { EventOf } from '../../history/events.js';
import { type Part, UNNUMBERED, wordingOf } from '../../history/shapes.js';
import type { Try } from './service-log.js';

/** A part with more values than this holds data, and does not tell kinds apart. */
const MOST_KINDS = 12;

/** Names whose values tell when, where and at which try something was sent. A fault changes those. */
const CIRCUMSTANCE =
  /\b(retry|retries|retried|attempts?|tries|redeliver\w*|(delivery|acquired) count|replay\w*|resent|deaths?|time|timestamp|date|at|ts|ms|seconds|elapsed|duration|latency|took|uptime|lag|seq|sequence|pid|host|hostname|node|instance|worker|process|origin|connection|session)\b/;
/** A tracing library adds these only while a request's context lasts. */
const TRACING =
  /^headers\..*((?<!stack.?|back)trace|span|baggage|b3|datadog|newrelic|diagnostic-id|activity-id)|\.(trace_?(id|parent|state|context)|span_?id)($|\.)/i;

export interface Trait {
  /** The part that it speaks of. */
  readonly name: string;
  readonly aspect: 'presence' | 'type' | 'value' | 'wording' | 'content' | 'change' | 'id';
  /** Completes "a message with ...". */
  readonly text: string;
  /** It is one of more values than the tap numbers. */
  readonly isUnnumbered: boolean;
  /** The tap did not look into this part, so it may hold all that seems gone. */
  readonly isUnread: boolean;
}

const TYPES: Readonly<Record<Part['type'], string>> = {
  text: 'a JSON or header text',
  number: 'a number',
  boolean: 'a boolean',
  null: 'nothing',
  list: 'a list',
  object: 'an object',
  unread: 'JSON of over 1 MiB',
  bytes: 'bytes that are not JSON',
};

export function wordsIn(name: string): string {
  return name
    .replace(/([a-z])([A-Z])/g, '$1 $2')
    .replace(/[^a-z]+/gi, ' ')
    .toLowerCase();
}

export function isCircumstance(name: string): boolean {
  return CIRCUMSTANCE.test(wordsIn(name.slice(name.lastIndexOf('.') + 1)));
}

/** Of the traits that a series of messages has had, those that can tell its kinds apart. */
export function kindsAmong(traits: Iterable<Trait>): Set<Trait> {
  const all = [...traits].filter(({ aspect }) => aspect !== 'content' && aspect !== 'change');
  const counts = new Map<string, number>();
  for (const { name, aspect, isUnnumbered } of all)
    counts.set(aspect + name, (counts.get(aspect + name) ?? 0) + (isUnnumbered ? Number.POSITIVE_INFINITY : 1));
  return new Set(all.filter(({ name, aspect }) => (counts.get(aspect + name) ?? 0) <= MOST_KINDS));
}

/** Equal traits are one object. */
export class Traits {
  readonly #all = new Map<string, Trait>();
  readonly #shapes = new Map<number, readonly Trait[]>();
  /** From then on the tap took no shapes. */
  fullAt = Number.POSITIVE_INFINITY;

  /** `varying` names the parts that the team has said may change, with all that is in them. */
  constructor(private readonly varying: readonly string[]) {}

  /** The history of an earlier release has none. */
  get hasShapes(): boolean {
    return this.#shapes.size > 0;
  }

  #trait(name: string, aspect: Trait['aspect'], text: string, which: string | number = ''): Trait[] {
    if (this.varying.some((each) => name.startsWith(each) && /^($|[.[])/.test(name.slice(each.length)))) return [];
    const key = `${name}\n${aspect}\n${which}`;
    const trait = this.#all.get(key) ?? {
      name,
      aspect,
      text,
      isUnnumbered: which === UNNUMBERED,
      isUnread: aspect === 'type' && which === 'unread',
    };
    this.#all.set(key, trait);
    return [trait];
  }

  #ofPart({ name, type, variant, wording, isEmpty, hasChanged }: Part): Trait[] {
    // The table of headers is there only for its entries, which may all be for tracing.
    if (name === 'headers' || TRACING.test(name)) return [];
    const present = this.#trait(name, 'presence', name);
    const typed = this.#trait(name, 'type', `${TYPES[type]} in ${name}`, type);
    // A time or a count may get its first value from a fault, but does not lose it to one.
    if (isCircumstance(name)) return type === 'null' ? present : [...present, ...typed];
    return [
      ...present,
      ...typed,
      ...(variant === undefined ? [] : this.#trait(name, 'value', `a certain value of ${name}`, variant)),
      ...(wording === undefined ? [] : this.#trait(name, 'wording', `certain words in ${name}`, wording)),
      ...(isEmpty ? [] : this.#trait(name, 'content', `${name} not empty or 0`)),
      ...(hasChanged ? this.#trait(name, 'change', `a new value of ${name}`) : []),
    ];
  }

  define({ n, parts, t }: EventOf<'shape'>): void {
    if (n === UNNUMBERED) this.fullAt = t;
    this.#shapes.set(n, [...new Set(parts.flatMap((part) => this.#ofPart(part)))]);
  }

  #ofShape(shape: number | undefined): readonly Trait[] {
    return this.#shapes.get(shape ?? UNNUMBERED) ?? [];
  }

  /** `hasIdInBody` is about the request or delivery that led to it. */
  ofMessage({ log, routingKey, shape }: Try, hasIdInBody = false): Trait[] {
    const { exchange } = log.first;
    const wording = wordingOf(routingKey);
    // A reply's routing key is its caller's address.
    const way = log.isIgnored
      ? []
      : [
          ...this.#trait('exchange', 'value', `the exchange ${JSON.stringify(exchange)}`, exchange),
          ...this.#trait('routing_key', 'value', `the routing key ${JSON.stringify(routingKey)}`, routingKey),
          ...(wording ? this.#trait('routing_key', 'wording', `"${wording}" in the routing key`, wording) : []),
        ];
    return [...way, ...this.#ofShape(shape), ...(hasIdInBody ? this.#trait('body', 'id', 'its id in the body') : [])];
  }

  /** Which parts it has, as one trait. A kind of message may differ from the others only in what it lacks. */
  layoutOf({ shape }: Try): Trait[] {
    const names = this.#ofShape(shape).flatMap(({ name, aspect }) => (aspect === 'presence' ? name : []));
    return this.#trait('layout', 'value', `no other parts than ${listed(names)}`, names.sort().join());
  }

  ofWholeAnswer(): Trait[] {
    return this.#trait('answer', 'value', 'a body that ended in time and within 1 MiB', 'whole');
  }

  ofAnswer(status: number, shape: number | undefined): Trait[] {
    return [...this.#trait('status', 'value', `the status ${status}`, status), ...this.#ofShape(shape)];
  }
}
