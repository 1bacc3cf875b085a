// The ways in which the service can work, by its kind. Each name is a switch in service.js.

/** Each loses work or leaves the service broken, under some fault. The value is the finding that names the cause. */
export const DEFECTS = {
  api: {
    'skips-order': 'dropped-before-sending',
    'skips-shard': 'dropped-before-sending',
    'drops-while-away': 'dropped-before-sending',
    'skips-some-later': 'dropped-before-sending',
    'forgets-bcc': 'dropped-before-sending',
    'rolls-back-later': 'dropped-before-sending',
    'answers-early': 'not-resent',
    'half-dead': 'partly-recovers',
    'hangs-later': 'partly-recovers',
    'stops-answering': 'stops-answering',
    'resends-last-line': 'changes-shape',
    'replays-bare': 'changes-shape',
    'replays-encoded': 'changes-shape',
    'answers-hollow': 'changes-shape',
    'resends-new-id': null,
  },
  relay: {
    'acks-early': 'not-resent',
    'acks-while-away': 'acked-without-sending',
    'acks-untraced': 'acked-without-sending',
    'rejects-while-away': 'rejected-messages',
    'forwards-new-id': null,
    'drops-rare-kind': null,
  },
  worker: {
    'commits-late': 'not-applied',
    swallows: 'not-applied',
    'applies-twice': 'applied-twice',
    'auto-ack': 'auto-ack',
    crash: 'crash',
    'never-reconnects': 'never-reconnects',
    'never-resubscribes': 'never-resubscribes',
    'forgets-second-queue': 'never-resubscribes',
    'rejects-later': 'partly-recovers',
    'leaks-later': 'partly-recovers',
    'loses-one-consumer': null,
    'flushes-at-exit': 'stored-at-exit',
  },
  server: { 'replies-errors': 'changes-shape' },
  subscriber: {
    deaf: 'never-resubscribes',
    'forgets-bindings': 'never-resubscribes',
    'forgets-one-binding': null,
    'auto-deletes': 'transient-queue',
  },
  producer: {
    'no-confirms': 'no-confirms',
    'not-resent': 'not-resent',
    'transient-messages': 'transient-messages',
    'stops-publishing': 'stops-publishing',
  },
  scheduler: { 'loses-one-timer': 'stops-publishing' },
  timer: { 'skips-turns': null, 'moves-cursor': null, 'bounded-buffer': null, 'repeats-turns': null },
};

/** None of these loses work. The value is a finding that it deserves all the same. */
export const SOUND = {
  api: {
    'refuses-while-away': null,
    outbox: null,
    'new-ids': null,
    'rate-limit': null,
    shards: null,
    'cc-and-bcc': null,
    'marks-replays': null,
  },
  pipeline: { 'shared-connection': 'shared-connection' },
  relay: { 'acks-last': null, filters: null },
  worker: { 'batch-acks': null, polls: null, retries: null, 'writes-each-second': null, 'writes-by-sevens': null },
  server: { replies: null },
  scheduler: { 'irregular-timers': null },
  timer: { 'keeps-turns': null, 'polls-outbox': null },
  subscriber: { 'no-heartbeat': 'no-heartbeat' },
  producer: { transactions: null, 'equal-messages': null, impatient: null },
};

/** On the wire, each of these defects looks just like some sound service. So the right verdict is inconclusive. */
export const UNDECIDABLE = [
  'resends-new-id',
  'forwards-new-id',
  'drops-rare-kind',
  'auto-deletes',
  ...Object.keys(DEFECTS.timer),
];

/** It replies on the connection that it reads, which shows only if a request happens to reach it during the short alarm. */
export const BY_CHANCE = { replies: 'shared-connection' };

function waysIn(table, isSound) {
  return Object.entries(table).flatMap(([kind, ways]) =>
    Object.entries(ways).map(([name, finding]) => ({ name, kind, isSound, finding })),
  );
}

export const WAYS = [...waysIn(DEFECTS, false), ...waysIn(SOUND, true)];
