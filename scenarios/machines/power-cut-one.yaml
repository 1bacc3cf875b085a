name: power-cut-one
question: Which confirmed messages outlive a power cut of one node?
description: >-
  The stream's other replicas have them in their own page caches. The classic queue has no other copy.
when: { rabbitmq: ">=4.0" }
cluster:
  config: { net_ticktime: 8 }
queues:
  orders: { type: quorum, node: n1 }
  legacy: { type: classic, node: n1 }
  events: { type: stream, node: n1 }
steps:
  - publish: { to: [orders, legacy, events], rate: 100 }
  - sleep: 3s
  - powerCut: n1
  - expect: { available: [orders, events], within: 60s }
outcome:
  orders: { lost: none }
  legacy: { lost: some }
  events: { lost: none }
