name: packet-loss
question: What does 10 % packet loss between nodes do to confirms?
description: >-
  They get much slower, and every one still comes.
queues:
  orders: { type: quorum, node: n1 }
  legacy: { type: classic, node: n1 }
  events: { type: stream, node: n1 }
steps:
  - publish: { to: [orders, legacy, events], rate: 100 }
    as: clean
  - sleep: 2s
  - end: clean
  - packetLoss: { node: all, percent: 10 }
  - publish: { to: [orders, legacy, events], rate: 100 }
    as: lossy
  - sleep: 8s
  - expect: { available: [orders, legacy, events], within: 30s }
  - end: lossy
  - heal
  - expect: { cluster: whole, within: 60s }
outcome:
  orders: { confirmed: all, from: { lossy: { medianLatency: { over: 20ms } } } }
  legacy: { confirmed: all }
  events: { confirmed: all }
