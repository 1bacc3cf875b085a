name: clients-cut-off
question: How long does a client take to notice that its node has gone silent?
description: >-
  Nothing tells it. It goes on publishing into the void until it has missed two heartbeats, here of 3 s where the
  default is 60 s, and then moves to another node. The cluster notices nothing.
cluster:
  config: { heartbeat: 3 }
queues:
  orders: { type: quorum, node: n1 }
  legacy: { type: classic, node: n1 }
  events: { type: stream, node: n1 }
steps:
  - publish: { to: [orders, legacy, events], rate: 100, via: any }
  - sleep: 1s
  - cutClients: n1
  - expect: { unavailable: [orders, legacy, events], for: 2s }
  - expect: { available: [orders, legacy, events], within: 30s }
  - expect: { sameLeader: orders, for: 100ms }
  - heal
