name: replace-node
question: How is a node that lost its disk replaced, and what is lost with it?
description: >-
  Forget the node, boot an empty one under its name, and grow the quorum queues onto it. It is then good enough to
  carry the queue through the next death. A classic queue that lived on the lost disk is gone.
queues:
  orders: { type: quorum }
  legacy: { type: classic, node: n3 }
steps:
  - publish: { to: legacy, count: 100 }
  - publish: { to: orders, rate: 200 }
  - sleep: 1s
  - destroy: n3
  - ctl: { node: n1, run: [rabbitmqctl, forget_cluster_node, rabbit@n3] }
  - expect: { members: orders, are: 2 }
  - recreate: { node: n3, volume: new }
  - ctl: { node: n1, run: [rabbitmq-queues, grow, rabbit@n3, all, --membership, voter] }
  - expect: { members: orders, are: 3 }
  - expect: { caughtUp: orders }
  - kill: n1
  - expect: { available: orders, within: 10s }
outcome:
  orders: { lost: none, order: kept }
  legacy: { queue: gone, lost: all }
