import { isFrom } from './versions.js';

/** A queue that gets 60 small messages a second fills this in about 3 s. The default is 512 MiB. */
const WAL_BYTES = 131_072;
/** The default is 4,096. On 4.2 a queue that is read at once takes a snapshot each second, and few entries outlive that. */
const SEGMENT_ENTRIES = 16;

/**
 * From 4.3 on, quorum queues ignore Ra's own limit on the write-ahead log (get_config in rabbit_ra_systems), and no earlier
 * version boots with the key that replaces it. No key sets how often a queue takes a snapshot. It takes one sooner when
 * that frees a segment (should_snapshot in ra_log), or from 4.3 on when the write-ahead log is nearly full (do_snapshot
 * in rabbit_fifo).
 */
export function tinyLogSettings(rabbitmq: string): Record<string, number> {
  const wal = `${isFrom(rabbitmq, '4.3') ? 'quorum_queue' : 'raft'}.wal_max_size_bytes`;
  return { [wal]: WAL_BYTES, 'raft.segment_max_entries': SEGMENT_ENTRIES };
}
