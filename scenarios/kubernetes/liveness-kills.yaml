name: liveness-kills
question: What does a liveness probe of the AMQP port do to a node that waits for its peers?
description: >-
  A node opens that port only when it has found its peers and recovered its queues. This one is sound, and would wait
  five minutes. Kubernetes ends it after one, and it has to begin its boot again.
cluster:
  nodes: 2
  pods: { liveness: 1m, preStop: false, gracePeriod: 5s }
queues:
  orders: { type: quorum }
steps:
  - publish: { to: orders, count: 100 }
  - stop: n1
  - stop: n2
  - start: n1
    bootFails: its liveness probe failed
  - start: all
outcome:
  orders: { confirmed: all, lost: none }
