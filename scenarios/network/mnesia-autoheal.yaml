name: mnesia-autoheal
question: Under Mnesia, what does autoheal do when a partition ends?
description: >-
  Both sides run on until the network heals. Then the cluster must become whole with nobody's help, for which autoheal
  restarts one side.
cluster:
  metadataStore: mnesia
  config: { cluster_partition_handling: autoheal, net_ticktime: 8 }
queues:
  orders: { type: quorum, node: n1 }
  legacy: { type: classic, node: n1 }
  events: { type: stream, node: n1 }
steps:
  - publish: { to: [orders, legacy, events], rate: 100 }
  - sleep: 1s
  - isolate: n1
  - expect: { newLeader: orders, within: 30s }
  - expect: { available: [orders, events], via: [n2, n3], within: 60s }
  - expect: { unavailable: [orders, events], via: n1, for: 5s }
  - heal
  - expect: { cluster: whole, within: 120s }
  - expect: { available: [orders, legacy, events], within: 120s }
