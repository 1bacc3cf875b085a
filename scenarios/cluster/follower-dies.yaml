name: follower-dies
question: Does the death of a follower disturb a quorum queue?
description: >-
  The leader still has a majority, so there is no election and nothing is lost.
queues:
  orders: { type: quorum }
steps:
  - publish: { to: orders, rate: 200 }
  - sleep: 1s
  - kill: { follower: orders }
  - expect: { available: orders, within: 5s }
  - expect: { sameLeader: orders, for: 3s }
  - start: down
  - expect: { available: orders, within: 60s }
  - expect: { caughtUp: orders }
outcome:
  orders: { lost: none, order: kept }
