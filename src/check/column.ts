type Values = Uint8Array | Uint32Array | Float32Array | Float64Array;

const PAGE_BITS = 10;
const PAGE = 1 << PAGE_BITS;
/** A page this far behind the newest is mostly settled: its publishes have been answered. */
const SETTLED_AFTER = 2;

/**
 * One number for each message of a publisher, by sequence number. It starts at zero. Most messages fare as their
 * neighbours do, so a page that holds one value throughout is kept as that value alone.
 */
export class Column {
  readonly #pages: (Values | number)[] = [];
  /** Goes round the older pages, which may have become even since they were last seen. */
  #revisited = 0;

  constructor(private readonly Storage: new (length: number) => Values) {}

  get(seq: number): number {
    const page = this.#pages[seq >>> PAGE_BITS] ?? 0;
    return typeof page === 'number' ? page : (page[seq & (PAGE - 1)] as number);
  }

  set(seq: number, value: number): void {
    const index = seq >>> PAGE_BITS;
    let page = this.#pages[index] ?? 0;
    if (typeof page === 'number') {
      if (page === value) return;
      if (index >= this.#pages.length) this.#growTo(index);
      page = new this.Storage(PAGE).fill(page);
      this.#pages[index] = page;
    }
    page[seq & (PAGE - 1)] = value;
  }

  #growTo(index: number): void {
    while (this.#pages.length <= index) this.#pages.push(0);
    this.#revisited = (this.#revisited + 2) % (index + 1);
    for (const old of [index - SETTLED_AFTER, this.#revisited, this.#revisited + 1]) {
      const page = old <= index - SETTLED_AFTER ? this.#pages[old] : undefined;
      if (typeof page === 'object' && isEven(page)) this.#pages[old] = page[0] as number;
    }
  }

  /** Returns the value before. */
  increment(seq: number): number {
    const before = this.get(seq);
    this.set(seq, before + 1);
    return before;
  }

  mark(seq: number, flag: number): void {
    this.set(seq, this.get(seq) | flag);
  }

  unmark(seq: number, flag: number): void {
    this.set(seq, this.get(seq) & ~flag);
  }

  has(seq: number, flag: number): boolean {
    return (this.get(seq) & flag) !== 0;
  }
}

/** It is even if it equals itself moved along by one value. */
function isEven({ buffer, BYTES_PER_ELEMENT: width }: Values): boolean {
  const bytes = Buffer.from(buffer);
  return bytes.compare(bytes, width, bytes.length, 0, bytes.length - width) === 0;
}
