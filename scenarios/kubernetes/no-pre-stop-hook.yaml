name: no-pre-stop-hook
question: What happens when a pod with no pre-stop hook is evicted while another node is down?
description: >-
  The operator's hook would wait for the other node to return, so this eviction would not end. Without one the broker
  stops at once, however long the grace period is, and the queue has no majority until the new pod serves.
cluster:
  pods: { preStop: false, gracePeriod: 24h, disruptionBudget: false }
queues:
  orders: { type: quorum, node: n3 }
steps:
  - publish: { to: orders, rate: 100, via: n3 }
  - sleep: 1s
  - stop: n2
  - expect: { available: orders, within: 10s }
  - evict: n1
  - expect: { available: orders, within: 60s }
  - start: n2
  - expect: { caughtUp: orders }
outcome:
  orders: { lost: none, order: kept, minStall: 4s }
