import rhea from 'rhea';
import type { ReceivedMessage } from '../driver.js';
import { comparable } from '../identity.js';

/** The fields of rhea's decoded message that the lab reads. */
export interface Decoded {
  readonly message_id?: unknown;
  readonly correlation_id?: unknown;
  readonly content_type?: string | undefined;
  readonly body?: { content?: unknown; multiple?: boolean } | Buffer;
}

function bodyOf(body: Decoded['body']): Buffer {
  if (Buffer.isBuffer(body)) return body;
  const parts = body?.multiple ? (body.content as unknown[]) : [body?.content ?? body ?? ''];
  const bytes = parts.map((part) => (Buffer.isBuffer(part) ? part : Buffer.from(String(part))));
  return bytes.length === 1 ? (bytes[0] as Buffer) : Buffer.concat(bytes);
}

export type Identified = Pick<ReceivedMessage, 'id' | 'correlationId' | 'body'>;

/** What tells an AMQP 1.0 message from others. A stream stores every message in that encoding. */
export function identify(message: Decoded): Identified {
  return {
    id: String(message.message_id ?? ''),
    correlationId: message.correlation_id?.toString(),
    body: comparable({ body: bodyOf(message.body), contentType: message.content_type }),
  };
}

export function identifyEncoded(encoded: Buffer): Identified {
  return identify(rhea.message.decode(encoded) as Decoded);
}
