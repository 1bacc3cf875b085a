name: rolling-restart
question: Can every node be restarted in turn under load, with nothing lost?
description: >-
  Each node catches up before the next one stops. The classic queue is away while its own node restarts.
queues:
  orders: { type: quorum }
  legacy: { type: classic, node: n2 }
steps:
  - publish: { to: [orders, legacy], rate: 200 }
  - consume: { from: [orders, legacy], via: any }
  - sleep: 1s
  - restart: n1
  - expect: { caughtUp: orders }
  - restart: n2
  - expect: { caughtUp: orders }
  - restart: n3
  - expect: { available: [orders, legacy], within: 60s }
outcome:
  orders: { lost: none, order: kept, maxStall: 10s }
  legacy: { lost: none }
