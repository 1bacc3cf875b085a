name: grow-to-five
question: How does a cluster grow from three nodes to five?
description: >-
  The new nodes join by peer discovery, and get no member of any queue until they are told to. After that the quorum queue
  outlives two of the first three nodes.
queues:
  orders: { type: quorum, node: n1 }
  events: { type: stream, node: n1 }
steps:
  - publish: { to: [orders, events], count: 20 }
  - addNode: [n4, n5]
  - expect: { members: [orders, events], are: 3 }
  - ctl: { node: n1, run: [rabbitmq-queues, grow, rabbit@n4, all] }
  - ctl: { node: n1, run: [rabbitmq-streams, grow, rabbit@n4, all] }
  - ctl: { node: n1, run: [rabbitmq-queues, grow, rabbit@n5, all] }
  - ctl: { node: n1, run: [rabbitmq-streams, grow, rabbit@n5, all] }
  - expect: { members: [orders, events], are: 5 }
  - expect: { cluster: whole }
  - publish: { to: orders, rate: 10, via: n5 }
  - kill: [n1, n2]
  - expect: { available: orders }
outcome:
  orders: { lost: none }
  events: { confirmed: all, lost: none }
