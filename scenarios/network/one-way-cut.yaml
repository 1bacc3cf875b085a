name: one-way-cut
question: What happens when a leader can send to its peers and hears nothing back?
description: >-
  TCP needs both directions, so the links soon stall altogether and the peers elect a new leader.
queues:
  orders: { type: quorum, node: n1 }
  legacy: { type: classic, node: n1 }
  events: { type: stream, node: n1 }
steps:
  - publish: { to: [orders, legacy, events], rate: 100 }
  - sleep: 1s
  - cut: { from: [n2, n3], to: n1, oneWay: true }
  - expect: { newLeader: orders, within: 30s }
  - expect: { available: orders, via: [n2, n3], within: 30s }
  - expect: { unavailable: [orders, events], via: n1, for: 2s }
  - heal
  - expect: { cluster: whole, within: 60s }
  - expect: { available: [orders, legacy, events], within: 90s }
