name: failure-detector
question: What does the failure detector's poll interval do to the stall?
description: >-
  This is frozen-leader with the detector polled every 500 ms instead of every 5 s. The price, which this does not
  show, is elections that a mere hiccup sets off.
cluster:
  config: { raft.adaptive_failure_detector.poll_interval: 500 }
queues:
  orders: { type: quorum, node: n1 }
  legacy: { type: classic, node: n1 }
  events: { type: stream, node: n1 }
steps:
  - publish: { to: [orders, legacy, events], rate: 100 }
  - sleep: 2s
  - pause: { leader: orders }
    as: frozen
  - expect: { newLeader: orders, within: 4s }
  - expect: { available: orders, within: 4s }
  - expect: { unavailable: legacy, for: 1s }
  - resume: frozen
  - expect: { available: [orders, legacy, events], within: 60s }
outcome:
  orders: { maxStall: 4s }
