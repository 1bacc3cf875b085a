name: container-volume-kept
question: Does a broker's data outlive a restart of its container, and a new container on the same volume?
description: >-
  Both, as long as the volume and the host name stay the same.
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
  - restart: n1
  - expect: { depth: [classic, quorum], is: 100 }
  - recreate: { node: n1, volume: keep }
  - expect: { exists: *everything }
outcome:
  classic: { lost: none }
  quorum: { lost: none }
