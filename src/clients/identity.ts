// How the lab knows a message that it did not make, without keeping its body.
import { createHash, randomBytes, randomInt } from 'node:crypto';
import { crc32 } from 'node:zlib';
import { knownIn, UNMISTAKABLE } from '../base/secrets/hide.js';
import { ID_DIGITS } from '../history/events.js';
import { BY_CONTENT } from '../history/wire.js';

export interface Content {
  readonly body: Buffer;
  readonly contentType?: string | undefined;
  readonly contentEncoding?: string | undefined;
}

/**
 * rabbitmq-client decodes plain text and JSON before the lab's consumers get them. So a body is always compared as it
 * is after that.
 */
export function comparable({ body, contentType, contentEncoding }: Content): Buffer {
  if (contentEncoding) return body;
  if (contentType === 'text/plain') return Buffer.from(body.toString());
  try {
    return contentType === 'application/json' ? Buffer.from(JSON.stringify(JSON.parse(body.toString()))) : body;
  } catch {
    return body;
  }
}

const ID_LENGTH = ID_DIGITS.prefix + ID_DIGITS.seq;
const LONG_NUMBER = new RegExp(`\\d{${ID_LENGTH},}`, 'g');

/** Its digests are salted with bytes that are never saved, so that a body cannot be guessed from a history. */
export class Identities {
  readonly #salt = randomBytes(16);
  readonly #prefixes = new Set<string>();

  /** For ids that a service's store has not seen in an earlier run. None begins with a 1, as a timestamp does. */
  newPrefix(): string {
    const prefix = String(randomInt(2 * 10 ** (ID_DIGITS.prefix - 1), 10 ** ID_DIGITS.prefix));
    if (this.#prefixes.has(prefix)) return this.newPrefix();
    this.#prefixes.add(prefix);
    return prefix;
  }

  /** The ids in these bytes that begin with one of those prefixes. */
  readonly foundIn = (bytes: Buffer): string[] => {
    const found: string[] = [];
    for (const digits of this.#prefixes.size === 0 ? [] : (bytes.toString('latin1').match(LONG_NUMBER) ?? []))
      for (let at = 0; at + ID_LENGTH <= digits.length; at++)
        if (this.#prefixes.has(digits.slice(at, at + ID_DIGITS.prefix))) found.push(digits.slice(at, at + ID_LENGTH));
    return found;
  };

  /** The `message_id`, or else a digest of the `correlation_id` and the comparable body. */
  of(messageId: string | undefined, correlationId: string | undefined, body: () => Buffer): string {
    if (!messageId) return BY_CONTENT + this.#digest(correlationId ?? '', body());
    return knownIn(messageId, UNMISTAKABLE).length === 0 ? messageId : `hidden:${this.#digest(messageId, '')}`;
  }

  sumOf(body: Buffer): number {
    return crc32(body, this.#salt.readUInt32BE());
  }

  #digest(text: string, body: Buffer | string): string {
    return createHash('sha256')
      .update(this.#salt)
      .update(`${text.length} ${text}`)
      .update(body)
      .digest('hex')
      .slice(0, 20);
  }
}
