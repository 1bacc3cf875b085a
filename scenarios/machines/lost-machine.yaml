name: lost-machine
question: How much longer is the stall when a machine vanishes than when its broker crashes?
description: >-
  The machine goes silent and then its broker dies, so that no peer and no client gets a reset.
queues:
  orders: { type: quorum, node: n1 }
  legacy: { type: classic, node: n1 }
  events: { type: stream, node: n1 }
steps:
  - publish: { to: [orders, legacy, events], rate: 100 }
  - sleep: 1s
  - loseMachine: { leader: orders }
  - expect: { newLeader: orders, within: 30s }
  - expect: { available: orders, within: 30s }
  - expect: { unavailable: legacy, for: 1s }
  - start: down
  - expect: { available: [orders, legacy, events], within: 120s }
