name: stalled-disk
question: What happens when one node's disk takes no writes for a while, as a cloud volume can?
description: >-
  The node runs on and answers its peers, so nobody takes it for dead. A quorum queue whose follower is there goes on with
  the other two members.
queues:
  orders: { type: quorum, node: n1 }
steps:
  - publish: { to: orders, rate: 100, via: [n1, n2] }
  - sleep: 1s
  - stallDisk: n3
  - sleep: 3s
  - expect: { available: orders, within: 10s }
  - expect: { sameLeader: orders }
  - stallDisk: n2
  - sleep: 1s
  - expect: { unavailable: orders, via: n1 }
  - relieve: all
  - expect: { available: orders }
  - expect: { caughtUp: orders }
