name: consumers-carry-on
question: Do consumers carry on through a failover?
description: >-
  The consumers of one queue are on the surviving nodes and stay subscribed. The other queue's consumer is on the node
  that dies, and reconnects to the next. Both queues run empty while that node is still down.
  From 4.3 on the second would take a minute, as unacked-held shows.
when: { rabbitmq: "<4.3" }
queues:
  pinned: { type: quorum, node: n1 }
  roaming: { type: quorum, node: n1 }
steps:
  - consume: { from: pinned, via: [n2, n3] }
  - consume: { from: roaming, via: any }
  - publish: { to: [pinned, roaming], rate: 200 }
    as: publishers
  - sleep: 1s
  - kill: n1
  - expect: { newLeader: [pinned, roaming], within: 10s }
  - expect: { available: [pinned, roaming], within: 10s }
  - sleep: 1s
  - end: publishers
  - expect: { depth: [pinned, roaming], is: 0 }
outcome:
  pinned: { lost: none, order: kept }
  roaming: { lost: none, order: kept }
