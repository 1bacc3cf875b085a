name: zone-latency
question: What do one far zone and two far zones do to confirm latency?
description: >-
  A replicated queue confirms when a majority has the message. With one far zone the near pair is a majority. With
  two, every confirm waits for a round trip. The clients are beside the leader.
cluster:
  zones: { home: n1, b: n2, c: n3 }
queues:
  orders: { type: quorum, node: n1 }
  legacy: { type: classic, node: n1 }
  events: { type: stream, node: n1 }
steps:
  - publish: { to: [orders, legacy, events], rate: 50, via: n1 }
    as: all-near
  - sleep: 3s
  - end: all-near
  - delay: { from: { zone: c }, to: { zone: [home, b] }, by: 25ms }
  - publish: { to: [orders, legacy, events], rate: 50, via: n1 }
    as: one-far
  - sleep: 3s
  - end: one-far
  - delay: { from: { zone: b }, to: { zone: home }, by: 25ms }
  - publish: { to: [orders, legacy, events], rate: 50, via: n1 }
    as: two-far
  - sleep: 3s
  - end: two-far
  - expect: { sameLeader: orders, for: 100ms }
outcome:
  orders:
    from:
      all-near: { medianLatency: { under: 48ms } }
      one-far: { medianLatency: { under: 48ms } }
      two-far: { medianLatency: { over: 48ms } }
  legacy: { medianLatency: { under: 48ms } }
  events:
    from:
      one-far: { medianLatency: { under: 48ms } }
      two-far: { medianLatency: { over: 48ms } }
