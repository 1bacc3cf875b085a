name: container-volume-lost
question: What is left when a container is re-created without its volume?
description: >-
  Nothing: durable queues, exchanges and bindings go with the messages.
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
  - recreate: { node: n1, volume: new }
  - expect: { absent: *everything }
outcome:
  classic: { queue: gone, lost: all }
  quorum: { queue: gone, lost: all }
