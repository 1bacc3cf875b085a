name: deep-backlog
question: How long does a node take to restart, and to catch up, behind a deep backlog?
description: >-
  A follower is away three times. It misses 10,000 messages of 1 kB, then 90,000 more, and at last restarts with all
  100,000 on its own disk. Each check gives the two times.
queues:
  orders: { type: quorum, node: n1 }
steps:
  - kill: n3
  - publish: { to: orders, count: 10000, size: 1000, via: n1 }
  - start: n3
  - expect: { caughtUp: orders, within: 2m }
  - kill: n3
  - publish: { to: orders, count: 90000, size: 1000, via: n1 }
  - start: n3
  - expect: { caughtUp: orders, within: 2m }
  - kill: n3
  - start: n3
  - expect: { caughtUp: orders, within: 2m }
outcome:
  orders: { confirmed: all, lost: none, order: kept }
