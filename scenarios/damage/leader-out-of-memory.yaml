name: leader-out-of-memory
question: What does a quorum queue lose when the kernel kills its leader, whose log then also lacks its end?
description: >-
  The broker outgrows its container's limit under load. While it is down, its write-ahead log is cut off at a place that
  the seed chooses, so it comes back without entries that it had written. A consumer then reads from that node.
queues:
  orders: { type: quorum }
steps:
  - publish: { to: orders, rate: 100 }
  - sleep: 2s
  - outOfMemory: { leader: orders }
    as: victim
  - expect: { available: orders, via: { except: victim } }
  - corrupt: { node: victim, file: wal, how: truncate }
  - start: victim
  - expect: { cluster: whole }
  - consume: { from: orders, count: 200, via: victim }
outcome:
  orders: { lost: none }
