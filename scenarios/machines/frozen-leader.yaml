name: frozen-leader
question: How long does a quorum queue stall when its leader's machine freezes?
description: >-
  Nothing tells the peers. Their failure detector, polled every 5 s, has to miss the leader first. The stream and the
  classic queue wait for the node to thaw.
queues:
  orders: { type: quorum, node: n1 }
  legacy: { type: classic, node: n1 }
  events: { type: stream, node: n1 }
steps:
  - publish: { to: [orders, legacy, events], rate: 100 }
  - sleep: 2s
  - pause: { leader: orders }
    as: frozen
  - expect: { newLeader: orders, within: 30s }
  - expect: { available: orders, within: 30s }
  - expect: { unavailable: [legacy, events], for: 1s }
  - resume: frozen
  - expect: { available: [orders, legacy, events], within: 60s }
