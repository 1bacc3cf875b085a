name: mirrors-after-upgrade
question: What becomes of a mirrored classic queue in an upgrade to 4.x?
description: >-
  With the mirroring policy still set, the first 4.2.5 node refuses to boot beside its 3.13 peers
  (failed_to_deny_deprecated_features), so the policy is cleared first. The queue keeps its messages and is no longer
  replicated: afterwards it goes down with its node.
cluster: { rabbitmq: 3.13.7 }
queues:
  orders: { type: quorum, node: n1 }
  mirrored: { type: classic, node: n3 }
  events: { type: stream, node: n1 }
policies:
  - { name: mirror, pattern: ^mirrored$, definition: { ha-mode: all, ha-sync-mode: automatic } }
steps:
  - ctl: { node: n1, run: [rabbitmqctl, enable_feature_flag, all] }
  - publish: { to: [orders, mirrored, events], rate: 100 }
  - ctl: { node: n1, run: [rabbitmqctl, clear_policy, mirror] }
  - upgrade: { node: all, to: 4.2.5 }
  - expect: { available: [orders, mirrored, events], within: 90s }
  - kill: { leader: mirrored }
  - expect: { available: [orders, events], within: 30s }
  - expect: { unavailable: mirrored, for: 2s }
