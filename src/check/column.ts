type Values = Uint8Array | Uint16Array | Uint32Array | Float32Array | Float64Array;

/** One number for each message of a publisher, by sequence number. It grows as needed, and starts at zero. */
export class Column {
  #values: Values;

  constructor(private readonly Storage: new (length: number) => Values) {
    this.#values = new Storage(64);
  }

  get(seq: number): number {
    return this.#values[seq] ?? 0;
  }

  set(seq: number, value: number): void {
    if (seq >= this.#values.length) {
      const larger = new this.Storage(Math.max(seq + 1, Math.ceil(this.#values.length * 1.5)));
      larger.set(this.#values);
      this.#values = larger;
    }
    this.#values[seq] = value;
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

  has(seq: number, flag: number): boolean {
    return (this.get(seq) & flag) !== 0;
  }
}
