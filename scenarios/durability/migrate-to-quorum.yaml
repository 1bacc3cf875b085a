name: migrate-to-quorum
question: Can a classic queue be replaced by a quorum queue under traffic, with nothing lost?
description: >-
  Declare the new queue and consume from it, switch the publishers, let the old queue run empty, and delete it.
cluster: { nodes: 1 }
queues:
  orders: { type: classic }
  orders-v2: { type: quorum, atStart: false }
steps:
  - publish: { to: orders, count: 2000 }
  - publish: { to: orders, rate: 200 }
    as: old-publisher
  - sleep: 500ms
  - declare: { queue: orders-v2 }
  - consume: { from: orders-v2 }
  - publish: { to: orders-v2, rate: 200 }
  - expect: { available: [orders, orders-v2] }
  - end: old-publisher
  - consume: { from: orders }
    as: old-consumer
  - expect: { depth: orders, is: 0 }
  - end: old-consumer
  - delete: orders
  - sleep: 500ms
outcome:
  orders: { queue: gone, lost: none, refused: none, duplicated: none }
  orders-v2: { lost: none, refused: none, duplicated: none }
