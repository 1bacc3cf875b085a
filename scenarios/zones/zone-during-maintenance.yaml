name: zone-during-maintenance
question: Which zone can be lost while one node is down for maintenance?
description: >-
  With five members in 2-2-1 and n1 down, the zone of one can go, and the other zone of two cannot. Three members
  survive neither.
cluster:
  nodes: 5
  zones: { a: [n1, n2], b: [n3, n4], c: n5 }
queues:
  five: { type: quorum, node: n2, members: 5 }
  three: { type: quorum, node: n3, members: [n1, n3, n5] }
  legacy: { type: classic, node: n2 }
  events: { type: stream, node: n2, members: 5 }
steps:
  - publish: { to: [five, three, legacy, events], rate: 25 }
  - sleep: 1s
  - stop: n1
  - isolate: { zone: c }
  - expect: { available: [five, legacy, events], via: [n2, n3, n4], within: 30s }
  - expect: { unavailable: three, for: 2s }
  - heal
  - expect: { available: [five, three], within: 60s }
  - isolate: { zone: b }
  - expect: { unavailable: [five, three, events], for: 8s }
