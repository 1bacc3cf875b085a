name: claim-lost-khepri
question: Does the first pod also stay apart under Khepri, when it returns without its claim?
description: >-
  The others still count it as a member of their metadata store, whose leader takes it back.
  A classic queue that lived on the lost volume has lost its messages.
when: { rabbitmq: ">=4.3" }
cluster:
  pods: { preStop: false }
queues:
  orders: { type: quorum, node: n2 }
  legacy: { type: classic, node: n1 }
steps:
  - publish: { to: [orders, legacy], count: 100, via: n2 }
  - deletePod: { node: n1, volume: new }
  - expect: { cluster: whole }
  - publish: { to: orders, count: 100, via: n1 }
outcome:
  orders: { confirmed: all, lost: none }
  legacy: { queue: any, lost: all }
