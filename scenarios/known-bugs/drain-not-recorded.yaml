name: drain-not-recorded
question: Can a drain report success, and leave its node not marked as under maintenance?
description: >-
  Yes, under Khepri. The node has no majority, so the write of its mark times out, and the drain ignores that. The node
  turns its clients away while the cluster takes it for one in service. No upstream report was found, so
  docs/bugs/drain-not-recorded.md describes it. It shows on 4.2.5 and 4.3.6, and is not gone on any version that has
  been run. The scenario passes while the bug is there.
bug:
  seenOn: [4.2.5, 4.3.6]
cluster: { nodes: 2, rabbitmq: 4.2.5, metadataStore: khepri }
queues:
  orders: { type: classic, node: n2 }
steps:
  - publish: { to: orders, count: 10 }
  # With a majority the mark is recorded. This drain also leaves n1 as Khepri's leader, so n2 cannot log the next mark itself.
  - ctl: { node: n2, run: [rabbitmq-upgrade, drain] }
  - ctl:
      node: n1
      run: [rabbitmqctl, cluster_status]
      until: { lines: 1, are: "Node: rabbit@n2, status: marked for maintenance", within: 5s }
  - ctl: { node: n2, run: [rabbitmq-upgrade, revive] }
  - publish: { to: orders, rate: 10, via: n2 }
  - ctl: { node: n1, run: [rabbitmqctl, stop_app] }
  - ctl: { node: n2, run: [rabbitmq-upgrade, drain] }
  - ctl: { node: n1, run: [rabbitmqctl, start_app] }
  - expect: { shutOut: orders, via: n2 }
  - ctl:
      node: n1
      run: [rabbitmqctl, cluster_status]
      until: { lines: 1, are: "Node: rabbit@n2, status: not under maintenance", within: 1s }
  - ctl: { node: n2, run: [rabbitmq-upgrade, revive] }
outcome:
  orders: { lost: none }
