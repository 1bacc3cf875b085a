import { crc32 } from 'node:zlib';
import type { EventOf } from './events.js';

/** The `sum` of an `end` event: the CRC-32 of every line before it, continued over how the run ended. */
export function sealOf(sumOfLines: number, { how }: Pick<EventOf<'end'>, 'how'>): number {
  return crc32(how, sumOfLines);
}
