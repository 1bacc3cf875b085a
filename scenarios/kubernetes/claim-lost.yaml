name: claim-lost
question: What happens when the first pod returns without its claim?
description: >-
  From 4.1 on, the operator's peer discovery has every empty node join the first pod, and the first pod join nobody. So
  it comes back as a second cluster, passes its readiness probe, and takes clients. The others must forget it before it
  can join them. Its classic queue is lost with the volume.
when: { rabbitmq: ">=4.1" }
cluster:
  metadataStore: mnesia
  pods: { preStop: false }
queues:
  orders: { type: quorum, node: n2 }
  legacy: { type: classic, node: n1 }
steps:
  - publish: { to: [orders, legacy], count: 100, via: n2 }
  - deletePod: { node: n1, volume: new }
  - expect: { finding: split-cluster, node: n1, for: 10s, within: 60s }
  - ctl: { node: n2, run: [rabbitmqctl, -n, rabbit@n1, stop_app] }
  - ctl: { node: n2, run: [rabbitmqctl, -n, rabbit@n2, forget_cluster_node, rabbit@n1] }
  - ctl: { node: n2, run: [rabbitmqctl, -n, rabbit@n1, reset] }
  - ctl: { node: n2, run: [rabbitmqctl, -n, rabbit@n1, join_cluster, rabbit@n2] }
  - ctl: { node: n2, run: [rabbitmqctl, -n, rabbit@n1, start_app] }
  - ctl: { node: n2, run: [rabbitmq-queues, grow, rabbit@n1, all] }
  - expect: { cluster: whole }
  - expect: { members: orders, are: 3 }
  - publish: { to: orders, count: 100, via: n1 }
outcome:
  orders: { confirmed: all, lost: none }
  legacy: { queue: gone, lost: all }
