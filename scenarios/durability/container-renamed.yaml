name: container-renamed
question: What happens when a container comes back with its volume and another host name?
description: >-
  The data folder is named after the node. The messages are still on the volume, and the broker starts empty beside
  them. Docker gives each new container a new host name unless it is told otherwise.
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
  - recreate: { node: n1, volume: keep, hostname: stranger }
  - expect: { absent: *everything }
  - expect: { onDisk: quorum, in: "rabbit@n1/*" }
outcome:
  classic: { queue: gone, lost: all }
  quorum: { queue: gone, lost: all }
