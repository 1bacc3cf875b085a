// The files in a node's data folder, as they are from 3.13 to 4.3.
import type { QueueType } from './queue-type.js';

interface FileSpec {
  /** Completes "has no ...". */
  readonly noun: string;
  /** Matches the path within the data folder. Perl reads it too. */
  readonly pattern: RegExp;
  /** A file of this many bytes holds no data yet. */
  readonly header: number;
  /** The type of queue whose data it holds. */
  readonly holds?: QueueType;
  /** It belongs to no one queue. */
  readonly isShared?: true;
  /** When there is such a file. */
  readonly hint: string;
}

const TABLE = {
  wal: {
    noun: 'write-ahead log',
    pattern: /^quorum\/[^/]+\/\d+\.wal$/,
    header: 5,
    holds: 'quorum',
    isShared: true,
    hint: 'it has what quorum queues wrote since the last boot or roll-over',
  },
  segment: {
    noun: 'segment',
    pattern: /^quorum\/[^/]+\/[^/]+\/\d+\.segment$/,
    header: 8,
    holds: 'quorum',
    hint: 'a quorum queue gets one when the write-ahead log is full, or at a boot',
  },
  snapshot: {
    noun: 'snapshot',
    pattern: /^quorum\/[^/]+\/[^/]+\/(snapshots|checkpoints|recovery_checkpoint)\/[^/]+\/snapshot\.dat$/,
    header: 5,
    holds: 'quorum',
    hint: 'a quorum queue takes one after much traffic, or at "rabbitmq-queues force_checkpoint"',
  },
  metadata: {
    noun: 'file of the metadata store',
    pattern: /^(coordination\/.+(\.wal|\.segment|\/snapshot\.dat)|\w+\.DC[DL]|schema\.DAT|LATEST\.LOG)$/,
    header: 8,
    isShared: true,
    hint: 'a node writes those at its first boot',
  },
  streamSegment: {
    noun: 'segment of a stream',
    pattern: /^stream\/[^/]+\/\d+\.segment$/,
    header: 8,
    holds: 'stream',
    hint: 'it needs a replica there that has messages',
  },
  classicQueue: {
    noun: 'file of a classic queue',
    pattern: /^msg_stores\/vhosts\/[^/]+\/queues\/[^/]+\/(\d+\.(qi|qs|idx)|journal\.jif)$/,
    header: 64,
    holds: 'classic',
    hint: 'it needs a classic queue there that has persistent messages',
  },
  messageStore: {
    noun: 'file of the message store',
    pattern: /^msg_stores\/vhosts\/[^/]+\/msg_store_persistent\/\d+\.rdq$/,
    header: 0,
    holds: 'classic',
    isShared: true,
    hint: 'classic queues keep their persistent messages of over 4 kB there',
  },
} as const satisfies Record<string, FileSpec>;

export type FileKind = keyof typeof TABLE;
export const DATA_FILES: Readonly<Record<FileKind, FileSpec>> = TABLE;
export const FILE_KINDS = Object.keys(TABLE) as [FileKind, ...FileKind[]];

export interface QueueName {
  readonly vhost: string;
  readonly name: string;
}

const graphemes = (text: string): string[] => [...new Intl.Segmenter().segment(text)].map(({ segment }) => segment);

/** A stream's folder has its vhost, its name and a time, with "_" for each character that base64url lacks. */
export function isFolderOfStream(folder: string, { vhost, name }: QueueName): boolean {
  const safe = graphemes(`${vhost}_${name}_`).map((each) => (/^[\w=-]$/.test(each) ? each : '_'));
  return folder.replace(/\d+$/, '') === `stream/${safe.join('')}`;
}
