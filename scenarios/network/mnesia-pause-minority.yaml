name: mnesia-pause-minority
question: Under Mnesia, what does pause_minority do to the clients of a node that is cut off?
description: >-
  The node shuts them out, classic queue and all, and rejoins by itself when the network heals.
cluster:
  metadataStore: mnesia
  config: { cluster_partition_handling: pause_minority, net_ticktime: 8 }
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
  - expect: { shutOut: [orders, legacy, events], via: n1, within: 60s }
  - heal
  - expect: { cluster: whole, within: 120s }
  - expect: { available: [orders, legacy, events], within: 120s }
