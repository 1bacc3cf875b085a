name: partial-partition
question: What happens when two nodes cannot see each other, and both see the third?
description: >-
  The leader still has a majority with the third node, so that node's clients carry on.
queues:
  orders: { type: quorum, node: n1 }
  legacy: { type: classic, node: n1 }
  events: { type: stream, node: n1 }
steps:
  - publish: { to: [orders, legacy, events], rate: 100 }
  - sleep: 1s
  - cut: { from: n1, to: n2 }
  - sleep: 10s
  - expect: { available: [orders, legacy, events], via: n3, within: 30s }
  - expect: { unavailable: legacy, via: n2, for: 1s }
  - heal
  - expect: { cluster: whole, within: 60s }
  - expect: { available: [orders, legacy, events], within: 90s }
