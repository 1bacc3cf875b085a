name: many-queues
question: How long does it take 200 quorum queues to fail over at once?
description: >-
  All have their leader on the node that dies. The table gives the slowest queue's stall.
queues:
  orders: { type: quorum, node: n1, copies: 200 }
steps:
  - publish: { to: orders, rate: 2, via: n2 }
  - expect: { available: orders }
  - sleep: 1s
  - kill: n1
  - expect: { newLeader: orders, within: 60s }
  - expect: { available: orders, within: 60s }
  - start: n1
  - expect: { caughtUp: orders, within: 60s }
outcome:
  orders: { lost: none, order: kept }
