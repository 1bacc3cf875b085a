name: mirrored-partition
question: Does a mirrored classic queue lose confirmed messages in a partition that a quorum queue survives?
description: >-
  Yes. Each side gives the other up and confirms on its own. When the smaller side is restarted to end the split, what
  it confirmed is thrown away. The partition lasts until the stream has a new writer, since an earlier heal can cost
  the stream confirmed messages too.
cluster:
  rabbitmq: 3.13.7
  config: { cluster_partition_handling: ignore, net_ticktime: 8 }
queues:
  orders: { type: quorum, node: n1 }
  mirrored: { type: classic, node: n1 }
  events: { type: stream, node: n1 }
policies:
  - { name: mirror, pattern: ^mirrored$, definition: { ha-mode: all, ha-sync-mode: automatic } }
steps:
  - publish: { to: [orders, mirrored, events], rate: 100 }
  - sleep: 1s
  - isolate: n1
  - expect: { available: mirrored, within: 60s }
  - expect: { available: [orders, events], via: [n2, n3], within: 60s }
  - expect: { unavailable: [orders, events], via: n1, for: 3s }
  - heal
  - expect: { cluster: split, within: 60s }
  - kill: n1
  - start: n1
  - expect: { cluster: whole, within: 60s }
  - expect: { available: [orders, mirrored, events], within: 120s }
outcome:
  orders: { lost: none }
  mirrored: { lost: some, order: any }
  events: { lost: none }
