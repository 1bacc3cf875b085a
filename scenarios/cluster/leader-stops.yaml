name: leader-stops
question: How long does a quorum queue stall when its leader is stopped gracefully?
description: >-
  A node that shuts down tells its peers, so the election begins at once.
queues:
  orders: { type: quorum }
steps:
  - publish: { to: orders, rate: 200 }
  - sleep: 1s
  - stop: { leader: orders }
  - expect: { newLeader: orders, within: 10s }
  - expect: { available: orders, within: 10s }
  - start: down
  - expect: { available: orders, within: 60s }
outcome:
  orders: { lost: none, order: kept, maxStall: 10s }
