// Takes the shapes of what one service sends. The values that it compares stay in memory.
import { crc32 } from 'node:zlib';
import { knownIn } from '../base/secrets/hide.js';
import { MOST_PARTS, type Part, UNNUMBERED, wordingOf } from '../history/shapes.js';

export const LARGEST_JSON = 2 ** 20;
const MOST = { parts: 200, depth: 8, elements: 20, children: 250, names: 20_000, variants: 32 };
/** Of a longer text, only this much is searched for words and times. */
const HEAD = 128;
const PLAIN_NAME = /^[\p{L}_$@][\p{L}_$.-]{0,39}(\d{1,3}[\p{L}_.-]{0,20})?$/u;
const TIME = /\d{4}[-/]\d\d[-/]\d\d|\d\d?:\d\d|(?<!\d)1\d{9}(\d{3})*(?!\d)/;
/** The id of a request or of a fed message. Without it, `ID-1` and `ID-2` are the same two values in each case. */
const LAB_ID = /[\da-f]{8}(-[\da-f]{4}){3}-0000\d{8}|[2-9]\d{14}/g;
const JSON_START = /^\s*[{["]/;

type Value = string | number | boolean;

function numbered(known: Map<Value, number>, value: Value): number {
  if (known.size < MOST.variants && !known.has(value)) known.set(value, known.size);
  return known.get(value) ?? UNNUMBERED;
}

function parsed(body: Buffer): unknown {
  try {
    return body.length <= LARGEST_JSON ? JSON.parse(body.toString()) : undefined;
  } catch {
    return undefined;
  }
}

/** What has come under one name. */
class Place {
  readonly children = new Map<string, Place>();
  readonly variants = new Map<Value, number>();
  readonly wordings = new Map<Value, number>();
  last: Value | undefined;

  constructor(
    readonly name: string,
    readonly number: number,
  ) {}
}

export class Shapes {
  readonly #root = new Place('', 0);
  readonly #numbers = new Map<string, number>();
  #places = 1;
  #isFull = false;
  /** Of the shape that is being taken. */
  #parts: Part[] = [];
  #key = '';
  readonly #seen = new Set<Place>();

  /** `announce` hears of a shape before its number is first returned. The parts in `varying` are not read. */
  constructor(
    private readonly announce: (n: number, parts: Part[]) => void,
    private readonly varying: readonly string[] = [],
    private room = MOST_PARTS,
  ) {}

  /** A property that is undefined is absent. `sum` is a checksum of the body, if one has been taken already. */
  of(properties: Readonly<Record<string, unknown>>, bodyName: string, body: Buffer, sum?: number): number {
    if (this.#isFull) return UNNUMBERED;
    this.#parts = [];
    this.#key = '';
    this.#seen.clear();
    for (const name in properties)
      if (properties[name] !== undefined) this.#take(this.#child(this.#root, name), properties[name], 0);
    const [place, head] = [this.#child(this.#root, bodyName), body.toString('latin1', 0, HEAD)];
    const json = JSON_START.test(head) ? parsed(body) : undefined;
    if (json !== undefined) this.#take(place, json, 0);
    else if (body.length > LARGEST_JSON && JSON_START.test(head)) this.#add(place, 'unread', false);
    else if (body.length === 0) this.#add(place, 'null', false);
    else this.#add(place, 'bytes', false, body.length > HEAD ? (sum ?? crc32(body)) : head, head);

    return this.#numbers.get(this.#key) ?? this.#numberNew();
  }

  #numberNew(): number {
    this.room -= this.#parts.length;
    this.#isFull = this.room < 0;
    const n = this.#isFull ? UNNUMBERED : this.#numbers.size;
    this.#numbers.set(this.#key, n);
    this.announce(n, this.#isFull ? [] : this.#parts);
    return n;
  }

  #child(parent: Place, given: string): Place {
    const known = parent.children.get(given);
    if (known) return known;
    const hasRoom = parent.children.size < MOST.children && this.#places < MOST.names;
    const isPlain = parent === this.#root || (hasRoom && PLAIN_NAME.test(given) && knownIn(given).length === 0);
    if (!isPlain && given !== '*' && given !== '[]') return this.#child(parent, '*');
    const place = new Place(`${parent.name}${parent.name && given !== '[]' ? '.' : ''}${given}`, this.#places++);
    parent.children.set(given, place);
    return place;
  }

  #take(place: Place, value: unknown, depth: number): void {
    // The entries of a long list share their names, and must leave room for the names that come after them.
    const used = this.#seen.has(place) ? this.#parts.length : this.#seen.size;
    if ((used >= MOST.parts && depth > 0) || this.varying.includes(place.name)) return;
    if (typeof value === 'string') {
      const head = value.slice(0, HEAD);
      this.#add(place, 'text', value === '', value.length > HEAD ? crc32(value) : value, head);
    } else if (typeof value === 'number') this.#add(place, 'number', value === 0, value, String(Math.trunc(value)));
    else if (typeof value === 'boolean') this.#add(place, 'boolean', false, value);
    else if (value === null || typeof value !== 'object') this.#add(place, 'null', false);
    else {
      const isList = Array.isArray(value);
      const entries = isList
        ? value.slice(0, MOST.elements).map((each): [string, unknown] => ['[]', each])
        : Object.entries(value);
      this.#add(place, isList ? 'list' : 'object', entries.length === 0);
      // What is plain comes first, so that a wide object does not use up the parts.
      entries.sort(([, a], [, b]) => Number(typeof a === 'object') - Number(typeof b === 'object'));
      for (const [name, each] of depth < MOST.depth ? entries : [])
        this.#take(this.#child(place, name), each, depth + 1);
    }
  }

  #add(place: Place, type: Part['type'], isEmpty: boolean, value?: Value, text = ''): void {
    if (this.varying.includes(place.name)) return;
    this.#seen.add(place);
    const part: Part = { name: place.name, type };
    if (isEmpty) part.isEmpty = true;
    const plain = typeof value === 'string' ? value.replace(LAB_ID, '\0') : undefined;
    if (value !== undefined && !TIME.test(plain ?? text)) {
      part.variant = numbered(place.variants, plain ?? value);
      if (value !== place.last) part.hasChanged = true;
      place.last = value;
    }
    const wording = type === 'number' ? '' : wordingOf(text);
    if (wording) part.wording = numbered(place.wordings, wording);
    this.#parts.push(part);
    this.#key += `${place.number}${type}${part.variant ?? ''},${part.wording ?? ''}${isEmpty ? 'e' : ''}${part.hasChanged ? 'c' : ''};`;
  }
}
