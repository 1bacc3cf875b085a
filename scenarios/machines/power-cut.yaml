name: power-cut
question: Which confirmed messages outlive a power cut of every node?
description: >-
  A quorum queue confirms after an fsync. A classic queue and a stream confirm what is still in the page cache, and
  lose all that the kernel had not yet written back: by default, up to the last 30 s.
when: { rabbitmq: ">=4.0" }
queues:
  orders: { type: quorum, node: n1 }
  legacy: { type: classic, node: n1 }
  events: { type: stream, node: n1 }
steps:
  - publish: { to: [orders, legacy, events], rate: 100 }
  - sleep: 3s
  - powerCut: all
outcome:
  orders: { lost: none }
  legacy: { lost: some }
  events: { lost: some }
