name: mixed-versions
question: Does a quorum queue fail over while its members run different versions?
description: >-
  One node has been upgraded when the leader is killed.
cluster: { rabbitmq: 3.13.7 }
queues:
  orders: { type: quorum, node: n1 }
  legacy: { type: classic, node: n1 }
  events: { type: stream, node: n1 }
steps:
  - ctl: { node: n1, run: [rabbitmqctl, enable_feature_flag, all] }
  - publish: { to: [orders, legacy, events], rate: 100 }
  - upgrade: { node: n3, to: 4.2.5 }
  - expect: { caughtUp: orders, within: 60s }
  - kill: n1 # still on 3.13.7, and the election shows that it led
  - expect: { newLeader: orders, within: 30s }
  - expect: { available: [orders, events], within: 30s }
