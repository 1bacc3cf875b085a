name: mirrors-to-quorum
question: Does moving from a mirrored queue to a quorum queue before the upgrade keep it replicated?
description: >-
  The publishers are switched and the mirrored queue is run empty and deleted, on 3.13. After the upgrade the new
  queue survives its leader.
cluster: { rabbitmq: 3.13.7 }
queues:
  mirrored: { type: classic }
  orders: { type: quorum, atStart: false }
  events: { type: stream }
policies:
  - { name: mirror, pattern: ^mirrored$, definition: { ha-mode: all, ha-sync-mode: automatic } }
steps:
  - publish: { to: mirrored, rate: 100 }
    as: old-publisher
  - declare: { queue: orders }
  - publish: { to: [orders, events], rate: 100 }
  - end: old-publisher
  - consume: { from: mirrored }
    as: old-consumer
  - expect: { depth: mirrored, is: 0 }
  - end: old-consumer
  - delete: mirrored
  - ctl: { node: n1, run: [rabbitmqctl, clear_policy, mirror] }
  - ctl: { node: n1, run: [rabbitmqctl, enable_feature_flag, all] }
  - upgrade: { node: all, to: 4.2.5 }
  - expect: { caughtUp: orders, within: 60s }
  - kill: { leader: orders }
  - expect: { available: [orders, events], within: 30s }
outcome:
  mirrored: { queue: gone, lost: none }
  orders: { lost: none }
