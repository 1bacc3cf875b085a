name: processes-die
question: Do a quorum queue and a stream outlive the death of single processes on their leader's node?
description: >-
  Under load, the queue's member, the writer of the log, the segment writer, the stream's writer and the stream
  coordinator are killed in turn. Their supervisors start them again. The pauses keep each supervisor below the number of
  restarts at which it gives up.
queues:
  orders: { type: quorum }
  events: { type: stream }
steps:
  - publish: { to: [orders, events], rate: 100 }
  - consume: { from: orders }
  - sleep: 1s
  - killProcess: { node: { leader: orders }, process: member, queue: orders }
  - expect: { available: orders }
  - killProcess: { node: { leader: orders }, process: wal }
  - expect: { available: orders }
  - killProcess: { node: { leader: events }, process: member, queue: events }
  - expect: { available: events }
  - killProcess: { node: { leader: events }, process: streamCoordinator }
  - expect: { available: events }
  - sleep: 5s
  - killProcess: { node: { leader: orders }, process: segmentWriter }
  - expect: { available: orders }
outcome:
  orders: { lost: none }
  events: { lost: none }
