name: one-node-gone
question: How does a cluster get back to three nodes when one is gone for good?
description: >-
  The cluster forgets the node, an empty one takes its name, and the quorum queue and the stream grow onto it. The classic
  queue that lived there is gone.
queues:
  orders: { type: quorum, node: n3 }
  events: { type: stream, node: n3 }
  legacy: { type: classic, node: n3 }
steps:
  - publish: { to: [orders, events, legacy], count: 20, via: n1 }
  - destroy: n3
  - expect: { finding: member-down, queue: orders, node: n3 }
  - ctl: { node: n1, run: [rabbitmqctl, forget_cluster_node, rabbit@n3] }
  - recreate: { node: n3, volume: new }
  - ctl: { node: n1, run: [rabbitmq-queues, grow, rabbit@n3, all] }
  - ctl: { node: n1, run: [rabbitmq-streams, grow, rabbit@n3, all] }
  - expect: { cluster: whole }
  - expect: { members: [orders, events], are: 3 }
  - publish: { to: [orders, events], count: 20, via: n3 }
outcome:
  orders: { confirmed: all, lost: none }
  events: { confirmed: all, lost: none }
  legacy: { queue: gone, lost: all }
