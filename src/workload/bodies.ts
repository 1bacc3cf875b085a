import { seeded } from '../base/random.js';

const ALPHABET = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/';
const FILLER_BYTES = 65_536;

/** Makes each message's body from the seed and its id: plain text, so that it can be found on disk and read by eye. */
export class Bodies {
  readonly #filler: Buffer;

  constructor(seed: number) {
    const random = seeded(seed, 1);
    this.#filler = Buffer.from(Array.from({ length: FILLER_BYTES }, () => ALPHABET.charCodeAt(random(0, 63))));
  }

  /** How the body of this message, and of no other, begins. */
  static headOf(id: string): string {
    return `quorum-lab:${id}:`;
  }

  /** Empty for a body that the lab did not make. */
  static idIn(body: Buffer): string {
    return /^quorum-lab:([\d.]+):/.exec(body.toString('latin1', 0, 40))?.[1] ?? '';
  }

  of(id: string, size: number): Buffer {
    const body = Buffer.allocUnsafe(size).fill(this.#filler);
    body.write(Bodies.headOf(id), 'latin1');
    return body;
  }
}
