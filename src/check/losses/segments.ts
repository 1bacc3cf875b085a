// A stream's retention removes whole segments, and never the one that is being written. From osiris_log.
import type { RunRecord } from '../record.js';

/** A segment is closed when it has this many bytes, or this many chunks. */
export interface SegmentSize {
  readonly bytes: number;
  readonly chunks: number;
}

const DEFAULT: SegmentSize = { bytes: 500_000_000, chunks: 256_000 };

/**
 * The least that the stream's segments can be. A stream keeps the size that it was started with, whatever its policy
 * says later, so every size counts that a policy, a `ctl` step or the broker's configuration gives anywhere.
 */
export function segmentSize({ scenario, labels }: RunRecord, queue: string): SegmentSize {
  const written = JSON.stringify([labels.queue(queue).arguments, { ...scenario, queues: undefined }]);
  const least = (unit: keyof SegmentSize): number => {
    const given = written.matchAll(new RegExp(`segment.size.${unit}\\W*(\\d*)`, 'g'));
    return Math.min(DEFAULT[unit], ...[...given].map(([, number]) => Number(number)));
  };
  return { bytes: least('bytes'), chunks: least('chunks') };
}
