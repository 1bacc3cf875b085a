name: backup-volume
question: What does a copy of a stopped node's volume bring back?
description: >-
  The topology and the messages, on a node of the same name.
cluster: { nodes: 1 }
queues:
  classic: { type: classic }
  quorum: { type: quorum }
exchanges:
  events: { type: fanout }
bindings: &bindings
  - { exchange: events, queue: classic }
  - { exchange: events, queue: quorum }
steps:
  - publish: { to: [classic, quorum], exchange: events, count: 100 }
  - expect:
      exists: &everything { queues: [classic, quorum], exchanges: events, bindings: *bindings }
  - stop: n1
  - backup: { volume: n1 }
    as: copy
  - destroy: n1
  - restore: copy
  - start: n1
  - expect: { exists: *everything }
outcome:
  classic: { lost: none }
  quorum: { lost: none }
