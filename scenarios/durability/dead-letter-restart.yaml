name: dead-letter-restart
question: Do dead letters outlive a restart?
description: >-
  Only persistent ones in a durable queue: a dead letter keeps its delivery mode, and its new queue's rules apply.
cluster:
  nodes: 1
  config: { deprecated_features.permit.transient_nonexcl_queues: true }
queues:
  work-a: { type: classic, deadLetter: dead-durable }
  work-b: { type: classic, deadLetter: dead-transient }
  work-c: { type: classic, deadLetter: dead-not-durable }
  dead-durable: { type: classic }
  dead-transient: { type: classic }
  dead-not-durable: { type: classic, durable: false }
steps:
  - publish: { to: [work-a, work-c], count: 100 }
  - publish: { to: work-b, count: 100, persistent: false }
  - consume: { from: [work-a, work-b, work-c], reply: reject, count: 100 }
  - expect: { depth: [dead-durable, dead-transient, dead-not-durable], is: 100 }
  - restart: n1
outcome:
  dead-durable: { lost: none }
  dead-transient: { lost: all }
  dead-not-durable: { queue: gone, lost: all }
