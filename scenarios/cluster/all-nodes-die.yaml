name: all-nodes-die
question: Does a cluster come back whole after every node is killed at once?
description: >-
  The nodes are started together, because each waits for the others. The machines stay up, and so do their page caches.
queues:
  orders: { type: quorum }
  legacy: { type: classic }
  events: { type: stream }
steps:
  - publish: { to: [orders, legacy, events], rate: 200 }
  - sleep: 2s
  - kill: all
  - start: all
  - expect: { available: [orders, legacy, events], within: 120s }
outcome:
  orders: { lost: none, order: kept }
  legacy: { lost: none, order: kept }
  events: { lost: none }
