name: three-way-split
question: What is served when a cluster splits into groups and none has a majority?
description: >-
  No side confirms anything for the quorum queue or the stream. They serve again after the heal, with nothing lost.
queues:
  orders: { type: quorum, node: n1 }
  legacy: { type: classic, node: n1 }
  events: { type: stream, node: n1 }
steps:
  - publish: { to: [orders, legacy, events], rate: 100 }
  - sleep: 1s
  - partition: [[n1], [n2], [n3]]
  - expect: { unavailable: [orders, events], for: 10s }
  - expect: { available: legacy, via: n1 }
  - heal
  - expect: { cluster: whole, within: 60s }
  - expect: { available: [orders, legacy, events], within: 90s }
