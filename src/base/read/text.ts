import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import type { Place } from '../place.js';

/** A file that has been read already, such as standard input, or one that another holds. */
export interface SourceText {
  readonly file: string;
  readonly text: string;
  /** What the file that holds it calls it. */
  readonly name?: string;
  /** The place of all of it, if its lines are not those of a file. */
  readonly at?: Place | undefined;
  /** It was given as a rabbitmq.conf, so it is read as nothing else. */
  readonly isConf?: boolean;
  /** The encoding that its byte-order mark announced, if it had one. */
  readonly mark?: string;
}

export function markOf(bytes: Uint8Array): Pick<SourceText, 'mark'> {
  const mark = getBOMEncoding(bytes);
  return mark ? { mark } : {};
}
