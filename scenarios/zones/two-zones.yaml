name: two-zones
question: Can a cluster in two zones survive the loss of either?
description: >-
  No. One zone holds the majority, and without that zone nothing replicated is served.
cluster:
  zones: { large: [n1, n2], small: n3 }
queues:
  orders: { type: quorum, node: n1 }
  legacy: { type: classic, node: n1 }
  events: { type: stream, node: n1 }
steps:
  - publish: { to: [orders, legacy, events], rate: 60 }
  - sleep: 1s
  - loseMachine: { zone: small }
  - expect: { available: [orders, legacy, events], within: 30s }
  - start: down
  - expect: { available: [orders, legacy, events], within: 90s }
  - loseMachine: { zone: large }
  - expect: { unavailable: [orders, legacy, events], for: 8s }
