name: backup-definitions
question: What do exported definitions bring back?
description: >-
  The queues, exchanges and bindings, and not one message.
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
  - backup: { definitions: n1 }
    as: export
  - recreate: { node: n1, volume: new }
  - expect: { absent: *everything }
  - restore: export
  - expect: { exists: *everything }
outcome:
  classic: { queue: present, lost: all }
  quorum: { queue: present, lost: all }
