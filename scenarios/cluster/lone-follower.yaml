name: lone-follower
question: Does a follower that is left alone refuse to serve, as a lone leader does?
description: >-
  The leader of a quorum queue is killed, then its successor. The survivor has a consumer and takes publishes, and
  must neither confirm nor deliver one.
cluster: { nodes: 3 }
queues:
  orders: { type: quorum, node: n1 }
steps:
  - publish: { to: orders, rate: 200 }
  - consume: { from: orders }
  - expect: { available: orders }
  - sleep: 1s
  - kill: { leader: orders }
  - expect: { newLeader: orders, within: 10s }
  - expect: { available: orders, within: 10s }
  - kill: { leader: orders }
  - expect: { unavailable: orders, for: 3s }
  - start: down
  - expect: { available: orders, within: 60s }
outcome:
  orders: { lost: none }
