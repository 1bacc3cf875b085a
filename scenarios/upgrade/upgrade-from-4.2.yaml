name: upgrade-from-4.2
question: Can a 4.2.5 cluster be upgraded to 4.3 node by node, under load, with nothing lost?
description: >-
  4.3 takes an upgrade from 4.2 alone. Feature flags are enabled before and after.
  The table gives the stall that each node's turn caused.
cluster: { rabbitmq: 4.2.5 }
queues:
  orders: { type: quorum, node: n1 }
  legacy: { type: classic, node: n1 }
  events: { type: stream, node: n1 }
steps:
  - ctl: { node: n1, run: [rabbitmqctl, enable_feature_flag, all] }
  - publish: { to: [orders, legacy, events], rate: 100 }
  - upgrade: { node: n1, to: 4.3 }
  - expect: { caughtUp: orders, within: 60s }
  - upgrade: { node: n2, to: 4.3 }
  - expect: { caughtUp: orders, within: 60s }
  - upgrade: { node: n3, to: 4.3 }
  - expect: { caughtUp: orders, within: 60s }
  - expect: { cluster: whole, rabbitmq: 4.3, metadataStore: khepri }
  - ctl: { node: n1, run: [rabbitmqctl, enable_feature_flag, all] }
  - expect: { available: [orders, legacy, events], within: 90s }
