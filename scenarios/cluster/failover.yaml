name: failover
question: Does a quorum queue outlive its leader, and stop rather than lose a message without a majority?
description: >-
  The leader of a quorum queue is killed, and with it the home of a classic queue. Then a follower is killed, which
  leaves the new leader alone.
cluster: { nodes: 3 }
queues:
  orders: { type: quorum, node: n1 }
  legacy: { type: classic, node: n1 }
steps:
  - publish: { to: [orders, legacy], rate: 200 }
  - expect: { available: [orders, legacy] }
  - sleep: 1s
  - kill: { leader: orders }
  - expect: { newLeader: orders, within: 10s }
  - expect: { available: orders, within: 10s }
  - expect: { unavailable: legacy, for: 1s }
  - consume: { from: orders }
  - kill: { follower: orders }
  - expect: { unavailable: [orders, legacy], for: 3s }
  - start: down
  - expect: { available: [orders, legacy], within: 60s }
outcome:
  orders: { lost: none }
  legacy: { lost: none }
